"""What is prepared: a usual round against a whole one, and a survey that a page waits for."""

from datetime import UTC, datetime, timedelta
from statistics import median

from tests.benchmarks import data
from tests.benchmarks.data import file_of
from tests.benchmarks.measuring import databases, getter, milliseconds, new_site, say, seconds_for


def preparing():
    for database, new_url in databases():
        say(f"-- {database}: a month of 300,000 jobs for the rounds, and 100,000 for the nodes")
        _rounds(_loaded(300_000, new_url()))
        _first_node_list(_loaded(100_000, new_url()))


def _loaded(jobs, database_url):
    site = new_site(f"month-{jobs}", database_url)
    site.run("ingest", file_of(data.month, jobs))
    return site


def _rounds(site):
    rounds = site.call_named("tests.benchmarks.inside:rounds_of_preparing")
    whole, usual = rounds["whole"], rounds["usual"]
    say(f"a whole round   {whole['cpu_seconds']:5.1f} CPU s, {whole['workloads']:,} workloads")
    say(
        f"a usual round   {usual['cpu_seconds']:5.1f} CPU s, {usual['workloads']:,} workloads: "
        f"{usual['cpu_seconds'] / whole['cpu_seconds']:.2f} of the whole (target 0.1)"
    )


def _first_node_list(site):
    site.run("poll")
    today = datetime.now(UTC).date()
    with site.serving():
        client = site.browser("admin", "--admin")
        [list_ms] = milliseconds(getter(client, "/jobs/"))
        urls = [f"/nodes/alpha/?start={today - timedelta(days=days)}" for days in (40, 41, 42)]
        first_ms = 1000 * median(seconds_for(getter(client, url)) for url in urls)
    say(f"node list, first view of a period {first_ms:6.0f} ms, {first_ms / list_ms:.0f}x the list")
