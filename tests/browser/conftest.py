from contextlib import ExitStack

import pytest

from tests.support.browser import chromium, watched_page
from tests.support.site import Site

EXTREMES = """
import sys; sys.path.insert(0, ".")
from jobs.models import Cluster
from tests.support.data import NOW, run, store, summary
WIDE = summary(*[0.9] * 470, *[0] * 30, gpus=[50] * 20)
store(
    Cluster.objects.get(name="alder"),
    run("1", name="W" * 200, start=NOW - 7300, comment="x" * 300, cpu=0.25),
    run("2", nodes=500, cores=2000, gib=8000, gpus=20, node_list="c[001-500]", jobstats_json=WIDE),
    run("3", name="<img src=x onerror=alert(1)>", cpu=None, peak_gib=None, gpus=1, time_limit_seconds=None),
    *(run(f"4_{task}", name="huge-array", cores=1, gib=1, peak_gib=0.8, seconds=400) for task in range(10_000)),
)
"""


@pytest.fixture(scope="package")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture(scope="package")
def demo(browser, tmp_path_factory):
    """The demo, with some extreme jobs added to it."""
    site = Site(tmp_path_factory.mktemp("demo"))
    with site.serving("demo"):
        Site(site.folder / "demo").python(EXTREMES)
        yield site


@pytest.fixture
def look_around(browser, demo):
    def as_role(role, **options):
        page = pages.enter_context(watched_page(browser, base_url=demo.url, **options))
        page.goto("/")
        page.get_by_role("button", name=role).click()
        return page

    with ExitStack() as pages:
        yield as_role
