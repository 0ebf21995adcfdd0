"""Many people reading at once."""

import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from tests.benchmarks import data
from tests.benchmarks.data import file_of
from tests.benchmarks.measuring import databases, getter, new_site, say, seconds_for

READERS = 50


def readers():
    for database, new_url in databases():
        site = new_site("readers", new_url())
        site.run("ingest", file_of(data.history, 100_000))
        site.run("poll")
        with site.serving(), ThreadPoolExecutor(READERS) as pool:
            client = site.browser("user0000")
            fetches = [getter(client, url) for url in ("/", "/jobs/", "/usage/")] * 150
            began = time.perf_counter()
            seconds = list(pool.map(seconds_for, fetches))
            rate = len(fetches) / (time.perf_counter() - began)
        say(f"{database}: {rate:.1f} pages a second; median {median(seconds):.1f} s")
