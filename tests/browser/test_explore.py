"""A head of research computing asks a question, and the answer is checked by plain arithmetic."""

import csv
from collections import Counter
from datetime import datetime, timedelta
from itertools import pairwise
from random import Random
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.support.browser import settle, watched_page
from tests.support.data import NOW
from tests.support.site import Site

# Its clocks change in April and October.
ZONE = ZoneInfo("Australia/Sydney")
MONTH_STARTS = [datetime(2026, month, 1, tzinfo=ZONE) for month in range(3, 12)]
TREE = "Account|User|ParentName\nphysics||root\nastro||physics\nplasma||physics\nbio||root\n"
LABELS = "account,department\nphysics,Physics\nbio,Biology\n"
DEPARTMENTS = {"astro": "Physics", "plasma": "Physics", "bio": "Biology", "guests": "No label"}


class SampleJob(NamedTuple):
    account: str
    nodes: int
    gpus: int
    start: int
    end: int


def sample_jobs():
    random = Random(1)
    first = int(MONTH_STARTS[0].timestamp())
    for _ in range(600):
        nodes = random.choice([1, 4, 5, 12])
        start = first + random.randrange(230 * 86400)
        end = start + random.randrange(int(timedelta(days=9).total_seconds()))
        gpus = nodes * random.choice([0, 1, 4])
        yield SampleJob(random.choice(list(DEPARTMENTS)), nodes, gpus, start, end)


def as_sacct(jobs):
    lines = ["JobID|User|Account|State|Submit|Start|End|AllocTRES"]
    for number, job in enumerate(jobs, 1):
        times = f"{job.start}|{job.start}|{job.end}"
        tres = f"cpu={job.nodes * 8},gres/gpu={job.gpus},node={job.nodes}"
        lines.append(f"{number}|wren|{job.account}|COMPLETED|{times}|{tres}")
    return "\n".join(lines) + "\n"


def gpu_hours_of_large_jobs(jobs):
    hours = Counter()
    for month, next_month in pairwise(MONTH_STARTS):
        for job in jobs:
            seconds = min(job.end, next_month.timestamp()) - max(job.start, month.timestamp())
            if job.nodes > 4 and job.gpus and seconds > 0:
                hours[DEPARTMENTS[job.account], month] += job.gpus * seconds / 3600
    return hours


@pytest.fixture
def site(tmp_path):
    site = Site(tmp_path / "site")
    site.set_clock(NOW)
    for text in (as_sacct(sample_jobs()), TREE):
        site.run("ingest", "-", "--cluster", "alpha", "--timezone", ZONE.key, input=text)
    site.run("labels", "-", input=LABELS)
    with site.serving():
        yield site


def choose(page, menu, words):
    with page.expect_navigation():
        page.get_by_label(menu, exact=True).select_option(label=words)


def download(page, control):
    with page.expect_download() as downloading:
        control.click()
    return downloading.value.path()


def test_gpu_hours_by_department_by_month_for_jobs_of_over_four_nodes(browser, site):
    jobs = list(sample_jobs())
    expected = gpu_hours_of_large_jobs(jobs)
    with watched_page(browser) as page:
        page.goto(site.link("boss", "--support"))
        page.get_by_role("button").click()
        page.get_by_role("link", name="Cluster", exact=True).click()
        page.get_by_role("link", name="Explore").click()
        page.get_by_role("link", name="Which department used the most").click()
        choose(page, "Measure 1", "GPU-hours")
        choose(page, "Size", "Over 4 nodes")
        settle(page)

        expect(page.locator("h1")).to_have_text("GPU-hours by department and month")
        headings = page.locator(".answer thead th").all_inner_texts()[1:-2]
        months = [heading.removesuffix("in part").strip() for heading in headings]
        shown = {}
        for line in page.locator(".answer tbody tr").all():
            department, *cells = line.locator("th, td").all_inner_texts()
            shown |= {(department, month): cell for month, cell in zip(months, cells, strict=False)}
        assert shown == {
            (department, f"{month:%b %Y}"): f"{hours:,.0f}"
            for (department, month), hours in expected.items()
        }
        expect(page.locator(".plot .legend")).to_contain_text("Biology")

        saved = download(page, page.get_by_role("link", name="CSV")).read_text("utf-8-sig")
        exported = {
            (row["department"] or "No label", row["month"]): float(row["gpu_hours"])
            for row in csv.DictReader(saved.splitlines())
        }
        exact = {(name, f"{month:%Y-%m}"): hours for (name, month), hours in expected.items()}
        assert exported == pytest.approx(exact, abs=1e-5)

        picture = download(page, page.get_by_role("button", name="Picture")).read_bytes()
        assert picture.startswith(b"\x89PNG")

        page.get_by_role("row", name="Biology").get_by_role("cell").first.get_by_role(
            "link"
        ).click()
        april = MONTH_STARTS[1].timestamp()
        in_march = [j for j in jobs if j.account == "bio" and j.nodes > 4 and j.start < april]
        expect(page.locator("[data-figure=runs]")).to_have_text(str(len(in_march)))
