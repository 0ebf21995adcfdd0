"""Fifty different people reading at once, with no pause between their pages."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import data
from tests.benchmarks.data import file_of
from tests.benchmarks.measuring import databases, getter, new_site, say, seconds_for

READERS = 50
ROUNDS = 2


def fetches_of(site, person):
    client = site.browser()
    client.cookies["hpcportal_session"] = person["session"]
    # A proxy opens a connection for each request.
    client.headers["Connection"] = "close"
    return [getter(client, page) for page in person["pages"]] * ROUNDS


def seconds_for_each(fetches):
    return [seconds_for(fetch) for fetch in fetches]


def readers():
    for database, new_url in databases():
        site = new_site("readers", new_url())
        site.run("ingest", file_of(data.history, 200_000))
        site.run("poll")
        people = site.call_named("tests.benchmarks.inside:sign_in_the_busiest", READERS)
        with site.serving(), ThreadPoolExecutor(READERS) as pool:
            fetches = [fetches_of(site, person) for person in people]
            began = time.perf_counter()
            seconds = [each for reader in pool.map(seconds_for_each, fetches) for each in reader]
            rate = len(seconds) / (time.perf_counter() - began)
        say(f"{database}: {rate:.1f} pages a second; median {median(seconds):.1f} s")
