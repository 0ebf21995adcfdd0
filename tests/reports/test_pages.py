import csv
import html
import json
import re

import pytest
from django.apps import apps
from django.contrib import admin
from django.db import connection
from django.test.utils import CaptureQueriesContext
from plotly.graph_objects import Figure

from hpcportal.demo import site as demo
from jobs.models import Cluster, Job, Poll, User
from reports.display import charts
from tests.support.data import DAY, NOW, run, store


def test_csv_streams_and_keeps_a_formula_as_text(cluster, admin_client):
    store(cluster, run(name='=cmd("é"),\nx', user="@a", account="+b"))
    for url, column, value in (
        ("/jobs/", "name", '\'=cmd("é"),\nx'),
        ("/usage/", "user", "'@a"),
        ("/groups/alpha/+b/", "name", "'@a"),
    ):
        text = b"".join(admin_client.get(url, {"format": "csv"}).streaming_content).decode(
            "utf-8-sig"
        )
        assert list(csv.DictReader(text.splitlines(keepends=True)))[-1][column] == value


@pytest.mark.parametrize(
    "url",
    [
        "/jobs/?sort=x",
        "/jobs/?state=NOPE",
        "/jobs/?after=1e999_1",
        "/jobs/?start=soon",
        "/jobs/?name=%00",
        "/usage/?tres=x",
        "/usage/?start=2026-02-01&end=2026-01-01",
        "/clusters/alpha/?start=0001-01-01",
        "/groups/alpha/root/?sort=pk",
    ],
)
def test_a_bad_address_is_explained(cluster, admin_client, url):
    assert admin_client.get(url).status_code == 400


def test_dates_may_carry_an_offset(cluster, admin_client):
    store(cluster, run())
    assert (
        admin_client.get("/groups/alpha/astro/?start=2020-01-01T00:00:00Z&end=2040-01-01")
        .context["group"]
        .totals["runs"]
        == 1
    )


def test_every_page_warns_when_polling_has_stalled(cluster, admin_client):
    Cluster.objects.update(polls_slurm=True)
    Poll.objects.create(
        cluster=cluster, source="jobs", interval_seconds=120, succeeded_at=NOW - 3 * DAY
    )
    assert "has stalled; its jobs were last read 3 d ago" in admin_client.get("/usage/").text


@pytest.mark.parametrize("has_cluster", [False, True])
@pytest.mark.parametrize(
    "url",
    [
        "/",
        "/jobs/",
        "/queue/",
        "/cost/",
        "/groups/",
        "/usage/",
        "/usage/?report=utilization",
        "/outcomes/",
        "/clusters/",
        "/status/",
    ],
)
def test_an_empty_site_has_no_dead_page(admin_client, url, has_cluster):
    if has_cluster:
        Cluster.objects.create(name="alpha", timezone="UTC")
    assert admin_client.get(url, follow=True).status_code == 200


QUERIES = {
    "/": 26,
    "/groups/alpha/astro/": 29,
    "/clusters/alpha/": 12,
    "/usage/": 14,
    "/queue/": 14,
    "/cost/": 21,
    "/outcomes/": 7,
}


@pytest.mark.parametrize("url", QUERIES)
def test_query_counts_do_not_grow_with_the_rows(cluster, client, command, url):
    def count(runs):
        store(
            cluster,
            *(run(str(n), cpu=0.25, user="wren" if n % 2 else f"u{n}") for n in range(runs)),
        )
        command("user", "wren", "--lead", "astro")
        client.force_login(User.objects.get(username="wren"))
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        return len(queries)

    assert count(30) == count(200) == QUERIES[url]


def test_a_name_in_a_chart_stays_text():
    chart = charts.by_category("?", "SU", "Who", ["<a href='x'>"], {"<b>": [1]})
    assert (chart.traces[0]["name"], chart.traces[0]["y"]) == ("&lt;b&gt;", ["&lt;a href='x'&gt;"])


def test_every_link_in_the_demo_leads_somewhere_and_every_chart_is_valid(db, client):
    demo.build(days=20)
    for name in ("wren", "heron", "admin"):
        client.force_login(User.objects.get(username=name))
        waiting, kinds, figures = (
            ["/", "/jobs/birch/91003/", "/jobs/hazel/5003/"][: 3 if name == "admin" else 1],
            {},
            0,
        )
        while waiting:
            url = waiting.pop()
            response = client.get(url, follow=True)
            assert response.status_code == 200, url
            if response.streaming:
                assert b"".join(response.streaming_content).count(b"\n") > 0
                continue
            for figure in re.findall(
                r'role="img"[^>]*><script type="application/json">(.*?)</script>', response.text
            ):
                figures += bool(Figure(json.loads(figure)).data)
            for link in map(
                html.unescape, re.findall(r'<a [^>]*href="([/?][^"]*)"', response.text)
            ):
                link = response.wsgi_request.path + link if link.startswith("?") else link
                # A few of each kind are enough.
                kind = (
                    re.sub(r"\d+|\?.*", "", link),
                    frozenset(re.findall(r"report=[\w-]+|format|cluster=\w+", link)),
                )
                if (
                    not link.startswith("/admin")
                    and len(kinds.setdefault(kind, set()) | {link}) == len(kinds[kind]) + 1 <= 2
                ):
                    kinds[kind].add(link)
                    waiting.append(link)
        assert figures > 10


def test_every_admin_page_opens_and_facts_are_read_only(db, admin_client):
    demo.build(days=3)
    admin_client.force_login(User.objects.get(username="admin"))
    assert admin_client.get("/admin/").status_code == 200
    for model in filter(admin.site.is_registered, apps.get_models()):
        url = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        for page in [
            url,
            f"{url}?q=1",
            *(f"{url}{row.pk}/change/" for row in model.objects.all()[:1]),
        ]:
            assert admin_client.get(page).status_code == 200, page
    assert (
        admin_client.post(
            f"/admin/jobs/job/{Job.objects.first().pk}/change/", {"name": "x"}
        ).status_code
        == 403
    )
    form = (
        admin_client.get(f"/admin/jobs/cluster/{Cluster.objects.first().pk}/change/")
        .context["adminform"]
        .form
    )
    assert not [name for name in form.fields if re.search("ssh|slurm|path|prometheus", name)]
