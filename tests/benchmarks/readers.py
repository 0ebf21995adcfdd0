"""Researchers' own pages against release 1.1's: one at a time, and fifty people at once."""

from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import data
from tests.benchmarks.data import file_of
from tests.benchmarks.measuring import (
    databases,
    getter,
    milliseconds,
    new_site,
    release_1_1,
    say,
    seconds_for,
)

JOBS = 30_000
READERS = 50
ROUNDS = 3
# Every tenth of the readers also reads alone.
ALONE = slice(None, None, 10)
OWN_PAGES = ("overview", "job list", "job report", "queue")


def readers():
    for database, new_url in databases():
        say(f"-- {database}: {JOBS:,} jobs, against release 1.1")
        today = _loaded(new_site("readers", new_url()))
        before = _loaded(new_site("readers-before", new_url(), source=release_1_1()))
        with today.serving(), before.serving():
            people = _signed_in(today)
            people_before = _signed_in(before)
            _one_at_a_time(people[ALONE], people_before[ALONE])
            _all_at_once(people, people_before)


def _loaded(site):
    site.run("ingest", file_of(data.history, JOBS))
    site.run("poll")
    return site


def _signed_in(site):
    """Return, for each reader, a function that fetches each of their pages."""
    code = f"from tests.benchmarks import people; people.print_the_busiest({READERS})"
    people = []
    for person in site.python(code):
        client = site.browser()
        client.cookies["hpcportal_session"] = person["session"]
        # A proxy opens a connection for each request.
        client.headers["Connection"] = "close"
        # A redirect to the sign-in page would be timed as if it were the page.
        client.follow_redirects = False
        people.append({name: getter(client, url) for name, url in person["pages"].items()})
    return people


def _one_at_a_time(people, people_before):
    for page in OWN_PAGES:
        pairs = [
            milliseconds(person[page], before[page], repeats=5)
            for person, before in zip(people, people_before, strict=True)
        ]
        today_ms = median(today for today, _ in pairs)
        speed = median(before / today for today, before in pairs)
        say(f"{page:12} {today_ms:4.0f} ms, {speed:.2f}x as fast (target 1.7)")


def _all_at_once(people, people_before):
    pairs = [(_pages_per_second(people), _pages_per_second(people_before)) for _ in range(ROUNDS)]
    rate = median(today for today, _ in pairs)
    speed = median(today / before for today, before in pairs)
    say(f"{READERS} at once   {rate:.1f} pages a second, {speed:.2f}x as many (target 2)")


def _pages_per_second(people):
    with ThreadPoolExecutor(READERS) as pool:
        seconds = seconds_for(lambda: list(pool.map(_read_every_page, people)))
    return sum(map(len, people)) / seconds


def _read_every_page(person):
    for fetch in person.values():
        fetch()
