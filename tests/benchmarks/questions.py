"""Questions about a year of runs: ready ones against the job list, and others against bare SQL."""

from datetime import UTC, datetime, timedelta
from urllib.parse import urlencode

from tests.benchmarks import data
from tests.benchmarks.measuring import databases, getter, milliseconds, say
from tests.benchmarks.pages import MOST_OF_THE_LIST, loaded

MOST_OF_BARE_SQL = 1.5

_TODAY = datetime.now(UTC).date()
_YEAR = {"start": str(_TODAY - timedelta(days=365)), "end": str(_TODAY)}


def questions(runs=1_000_000):
    for database, new_url in databases():
        say(f"-- {database}: {runs:,} runs in a year, as an admin")
        site = loaded(data.year, runs, new_url())
        _ready_questions(site)
        timings = site.call_named("tests.benchmarks.bare_sql:time_questions", *_YEAR.values())
        for name, (asked_ms, bare_ms) in timings.items():
            _say_ratio(name, asked_ms, bare_ms, "bare SQL", MOST_OF_BARE_SQL)


def _ready_questions(site):
    ready = site.call_named("tests.benchmarks.inside:ready_questions")
    with site.serving():
        client = site.browser("admin", "--admin")
        job_list = getter(client, "/jobs/")
        for words, parameters in ready.items():
            page = getter(client, f"/explore/?{urlencode(parameters | _YEAR)}")
            page_ms, list_ms = milliseconds(page, job_list, repeats=5)
            _say_ratio(words, page_ms, list_ms, "the list", MOST_OF_THE_LIST)


def _say_ratio(name, taken_ms, other_ms, other, most):
    ratio = taken_ms / other_ms
    say(f"{name:52} {taken_ms:6.0f} ms {ratio:5.1f}x {other}  {'missed' if ratio > most else ''}")
