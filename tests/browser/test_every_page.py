"""Follows links until it has seen a page of each kind, so a new page is checked without a word."""

from collections import deque
from urllib.parse import urlsplit

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.urls import resolve

from tests.support.browser import LAPTOP, PHONE, settle

# No link leads straight to these, or they look unlike the other pages of their kind.
HARD_CASES = [
    "/jobs/alder/1/",
    "/jobs/alder/2/",
    "/jobs/alder/3/",
    "/queue/?everyone=1",
    "/usage/?report=utilization",
    "/explore/?by=department,month&show=core_hours",
    "/explore/?by=program&show=cpu_efficiency,runs",
    "/sign-in/",
]
EVERYONES_PAGES = {
    "overview",
    "jobs",
    "job",
    "workloads",
    "workload",
    "pipelines",
    "queue",
    "cost",
    "group",
    "statements",
    "cluster",
    "explore",
    "usage",
    "outcomes",
    "demand",
    "year",
    "account",
}
STAFF_PAGES = {"person", "pipeline", "idle", "nodes", "node", "follow-up", "statement", "status"}
NOT_OUR_LAYOUT = ("/admin/", "/api/", "/client/")


def kind_of(url):
    return resolve(urlsplit(url).path).url_name


def links_on(page):
    links = page.locator("a[href^='/']:not([href*='format=csv'])")
    hrefs = links.evaluate_all("links => links.map(link => link.getAttribute('href'))")
    return [href for href in hrefs if not href.startswith(NOT_OUR_LAYOUT)]


def faults_of(page):
    violations = Axe().run(page).response["violations"]
    faults = [
        f"{page.url}: {violation['id']}: {violation['nodes'][0]['html']}"
        for violation in violations
        if violation["impact"] in ("serious", "critical")
    ]
    width = page.evaluate("document.documentElement.scrollWidth")
    if width > page.viewport_size["width"]:
        faults.append(f"{page.url}: it is {width} px wide")
    return faults


def visit_each_kind(page, first_urls):
    waiting = deque(first_urls)
    kinds = {kind_of(url) for url in first_urls}
    while waiting:
        url = waiting.popleft()
        assert page.goto(url).ok, url
        settle(page)
        yield kind_of(page.url)
        for link in links_on(page):
            if kind_of(link) not in kinds:
                kinds.add(kind_of(link))
                waiting.append(link)


@pytest.mark.parametrize(
    ("role", "viewport", "scheme"),
    [("an admin", LAPTOP, "light"), ("an admin", PHONE, "dark"), ("a researcher", PHONE, "light")],
    ids=["admin, laptop, light", "admin, phone, dark", "researcher, phone, light"],
)
def test_every_page_fits_and_is_accessible(look_around, role, viewport, scheme):
    page = look_around(role, viewport=viewport, color_scheme=scheme)
    first_urls = ["/"]
    expected_kinds = EVERYONES_PAGES
    if role == "an admin":
        page.goto("/queue/?everyone=1")
        waiting_job = page.get_by_role("link", name="Why?").first.get_attribute("href")
        first_urls += [waiting_job, *HARD_CASES]
        expected_kinds = EVERYONES_PAGES | STAFF_PAGES
    visited = set()
    faults = []

    for kind in visit_each_kind(page, first_urls):
        visited.add(kind)
        faults += faults_of(page)

    assert faults == [], "\n".join(faults)
    assert expected_kinds - visited == set()
