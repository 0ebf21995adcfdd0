from contextlib import ExitStack

import pytest
import time_machine
from playwright.sync_api import expect

from hpcportal.demo.site import build
from jobs.models import Cluster
from tests.support.browser import chromium, watched_page
from tests.support.data import NOW, run, store, summary
from tests.support.site import Site

expect.set_options(timeout=30_000)


def add_extreme_jobs():
    start = NOW - 7300
    wide = summary(*[0.9] * 470, *[0] * 30, gpus=[50] * 20)
    many_nodes = {"nodes": 500, "cores": 2000, "gib": 8000, "node_list": "w[001-500]"}
    unmeasured = {"cpu": None, "peak_gib": None, "time_limit_seconds": None}
    task = {"name": "huge-array", "cores": 1, "gib": 1, "peak_gib": 0.8, "seconds": 400}
    store(
        Cluster.objects.get(name="alder"),
        run("1", start=start, name="W" * 200, comment="x" * 300, cpu=0.25),
        run("2", start=start, gpus=20, jobstats_json=wide, **many_nodes),
        run("3", start=start, name="<img src=x onerror=alert(1)>", gpus=1, **unmeasured),
        *(run(f"4_{number}", start=start, **task) for number in range(1200)),
    )


def build_demo():
    # The sample jobs are drawn by the hour and the weekday, so only a still clock repeats them.
    with time_machine.travel(NOW, tick=False):
        build()
        add_extreme_jobs()


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def demo(browser, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("demo"))
    # The demo command serves a fresh sample site that it finds. These are its mail settings.
    sample = Site(site.folder / "demo", EMAIL_URL="dummymail://", EMAIL_DOMAIN="example.org")
    sample.call(build_demo)
    site.set_clock(NOW)
    with site.serving("demo"):
        yield site


@pytest.fixture
def look_around(browser, demo):
    """Open the demo as "a researcher", "a PI" or "an admin"."""

    def as_role(role, **options):
        page = pages.enter_context(watched_page(browser, base_url=demo.url, **options))
        page.goto("/")
        page.get_by_role("button", name=role).click()
        page.locator("a.me").wait_for()
        return page

    with ExitStack() as pages:
        yield as_role
