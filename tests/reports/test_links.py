"""Walks the demo's links, as each kind of person."""

import json
import re
from collections import Counter, deque
from dataclasses import dataclass
from functools import cache, cached_property
from urllib.parse import parse_qs, urljoin, urlsplit

from bs4 import BeautifulSoup
from django.urls import resolve
from plotly.graph_objects import Figure

from hpcportal.demo import site as demo
from jobs.models import Cluster, User
from reports.notes.counts import prepare_note_counts
from reports.periods import DEFAULT_PRESET, Period, today

PAGES_OF_A_KIND = 2
ROWS_OF_A_TABLE = 2
# The name that a figure goes by here, for each heading that a page gives it.
FIGURES = {
    "Runs": "runs",
    "Runs ended": "runs",
    "Failed": "failed",
    "Core-hours": "core-hours",
    "GPU-hours": "GPU-hours",
    "CPU": "CPU",
    "CPU efficiency": "CPU",
    "Memory": "memory",
    "Memory efficiency": "memory",
    "GPU": "GPU",
    "GPU efficiency": "GPU",
    "SU": "charge",
    "Charged": "charge",
    "Charged, SU": "charge",
    "Charge, in service units": "charge",
    "Avoidable": "avoidable",
    "Saved": "saved",
}
# From which page to which, and the figure. The walk must have compared at least these.
MUST_COMPARE = {
    ("overview", "workloads", "avoidable"),
    ("overview", "workloads", "saved"),
    ("overview", "workload", "avoidable"),
    ("cluster", "person", "CPU"),
    ("cluster", "group", "CPU"),
    ("cluster", "group", "GPU"),
    ("groups", "group", "charge"),
    ("group", "group", "core-hours"),
    ("group", "jobs", "runs"),
    ("group", "workload", "avoidable"),
    ("group-notes", "jobs", "runs"),
    ("usage", "group", "core-hours"),
    ("year", "cluster", "core-hours"),
    ("year", "group", "charge"),
    ("workloads", "workload", "runs"),
    ("nodes", "node", "failed"),
    ("node", "jobs", "runs"),
}


@dataclass(frozen=True)
class Claim:
    """A figure that stands beside a link."""

    href: str
    figure: str
    amount: str | None


def first_number(element):
    found = re.match(r"[a-z ]*(-?[<\d][\d,.]*%?)", element.get_text(" ", strip=True))
    return found and found.group(1)


class Page:
    def __init__(self, client, url):
        response = client.get(url, follow=True)
        assert response.status_code == 200, url
        self.url = response.wsgi_request.get_full_path()
        self.name = resolve(response.wsgi_request.path).url_name
        content = response.getvalue()
        assert content, url
        is_html = response["Content-Type"].startswith("text/html")
        self.html = BeautifulSoup(content if is_html else "", "html.parser")

    def links(self):
        hrefs = [link["href"] for link in self.html.select("a[href^='/'], a[href^='?']")]
        return [urljoin(self.url, href) for href in hrefs if not href.startswith("/admin")]

    def charts(self):
        charts = self.html.select(".chart")
        return {chart.figcaption.text: json.loads(chart.script.string) for chart in charts}

    @cached_property
    def totals(self):
        """The figures that the page gives for its whole subject."""
        totals = {
            FIGURES.get(term.get_text(strip=True)): first_number(term.find_next("dd"))
            for term in self.html.select(".stats dt")
        }
        for count in self.html.select("[data-figure=runs]"):
            totals["runs"] = first_number(count)
        return totals

    def claims(self):
        for card in self.html.select("a.saving"):
            yield Claim(card["href"], "avoidable", first_number(card))
        for link in self.html.select(".stats dd > a"):
            heading = link.find_previous("dt").get_text(strip=True)
            yield Claim(link["href"], FIGURES.get(heading), first_number(link))
        for table in self.html.select("table"):
            yield from claims_in_table(table)


def claims_in_table(table):
    headings = [heading.get_text(strip=True) for heading in table.select("thead th")]
    for link in table.select("tbody td:first-child > a")[:ROWS_OF_A_TABLE]:
        for heading, cell in zip(headings, link.find_parent("tr").select("td"), strict=False):
            yield Claim(link["href"], FIGURES.get(heading), first_number(cell))


def kind_of(url):
    parts = urlsplit(url)
    query = parse_qs(parts.query)
    choices = [query.get(field, [""])[0] for field in ("report", "format")]
    return resolve(parts.path).url_name, *choices


class Walk:
    def __init__(self, client, username):
        client.force_login(User.objects.get(username=username))
        self.open = cache(lambda url: Page(client, url))

    def pages(self):
        waiting = deque(["/"])
        seen = {"/"}
        kinds = Counter()
        while waiting:
            page = self.open(waiting.popleft())
            yield page
            for url in page.links():
                if url not in seen and kinds[kind_of(url)] < PAGES_OF_A_KIND:
                    seen.add(url)
                    kinds[kind_of(url)] += 1
                    waiting.append(url)

    def comparisons(self, page):
        """Yield each claim with the page that it links to, where that gives the same figure."""
        for claim in page.claims():
            if claim.figure and claim.amount:
                target = self.open(urljoin(page.url, claim.href))
                if claim.figure in target.totals:
                    yield claim, target


def test_every_link_leads_somewhere_and_every_figure_equals_what_it_links_to(db, client):
    demo.build(days=10)
    # Until the periodic work has counted them, a busy group's notes are of its latest runs only.
    for cluster in Cluster.objects.all():
        prepare_note_counts(cluster, Period.named(DEFAULT_PRESET, today([cluster])))
    compared = set()
    disagreements = []
    charts = {}

    for username in ("wren", "heron", "admin"):
        walk = Walk(client, username)
        for page in walk.pages():
            charts |= page.charts()
            for claim, target in walk.comparisons(page):
                compared.add((page.name, target.name, claim.figure))
                if claim.amount != target.totals[claim.figure]:
                    disagreements.append((page.url, claim, target.totals[claim.figure]))

    assert disagreements == [], "\n".join(map(str, disagreements))
    assert MUST_COMPARE - compared == set()
    assert len(charts) > 10
    for chart in charts.values():
        # Plotly refuses a property that it does not know.
        assert Figure(chart).data
