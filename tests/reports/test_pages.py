"""What holds for many pages at once."""

import csv
import re

import pytest
from bs4 import BeautifulSoup
from django.apps import apps
from django.contrib import admin

from hpcportal.demo import site as demo
from jobs.models import Cluster, Job, Lead, Poll, User
from jobs.polling import schedule
from reports.display import charts
from tests.support.data import DAY, NOW, run, store, stored


@pytest.mark.parametrize(
    ("url", "column", "value"),
    [
        ("/jobs/", "name", '\'=cmd("é"),\nx'),
        ("/usage/", "user", "'@a"),
        ("/groups/alpha/+b/", "name", "'@a"),
    ],
)
def test_csv_keeps_a_formula_as_text(cluster, admin_client, url, column, value):
    store(cluster, run(name='=cmd("é"),\nx', user="@a", account="+b"))

    text = admin_client.get(url, {"format": "csv"}).getvalue().decode("utf-8-sig")

    *_, last_row = csv.DictReader(text.splitlines(keepends=True))
    assert last_row[column] == value


def test_a_name_in_a_chart_stays_text():
    chart = charts.by_category("?", "SU", "Who", ["<a href='x'>"], {"<b>": [1]})

    [trace] = chart.traces
    assert trace["name"] == "&lt;b&gt;"
    assert trace["y"] == ["&lt;a href='x'&gt;"]


@pytest.mark.parametrize(
    ("url", "explanation"),
    [
        ("/usage/?start=soon", "a date such as"),
        ("/jobs/?name=%00", "NUL character"),
        ("/usage/?tres=x", "choose from cpu"),
        ("/usage/?start=2026-02-01&end=2026-01-01", "after the start"),
        ("/clusters/alpha/?start=0001-01-01", "between 1971 and 2200"),
        ("/groups/alpha/root/?sort=pk", "choose from name"),
        ("/year/?year=12", "between 1972 and 2199"),
        ("/year/?format=csv&table=x", "choose from clusters"),
    ],
)
def test_a_bad_address_is_explained(cluster, admin_client, url, explanation):
    response = admin_client.get(url)

    assert response.status_code == 400
    assert explanation in response.text


def test_two_days_from_the_period_menu_may_come_in_either_order(cluster, admin_client):
    page = admin_client.get("/usage/?start=2026-02-10&last=2026-02-01")

    assert page.context["period"].dates == "1 Feb 2026 to 10 Feb 2026"


def test_dates_may_carry_an_offset(cluster, admin_client):
    store(cluster, run())

    page = admin_client.get("/groups/alpha/astro/?start=2020-01-01T00:00:00Z&end=2040-01-01")

    assert page.context["group"].totals.runs == 1


PAGES_WITH_A_PERIOD = [
    "/",
    "/people/wren/",
    "/groups/",
    "/groups/alpha/astro/",
    "/clusters/alpha/",
    "/usage/",
    "/usage/?report=utilization",
    "/outcomes/",
    "/demand/alpha/",
]


@pytest.mark.parametrize(
    "edges",
    [
        "start=1971-01-01&end=1971-01-02",
        "start=2199-12-31",
        "start=1971-01-01&end=2200-01-01",
        "end=1971-01-01T00:00:01",
        "start=2026-11-17T12:30:00%2B14:00&end=2026-11-17T23:00",
    ],
)
def test_every_page_takes_an_extreme_period(cluster, admin_client, edges):
    store(cluster, run())

    for url in PAGES_WITH_A_PERIOD:
        separator = "&" if "?" in url else "?"
        assert admin_client.get(url + separator + edges).status_code == 200, url


@pytest.mark.parametrize("url", [*PAGES_WITH_A_PERIOD, "/jobs/", "/queue/", "/cost/", "/year/"])
def test_every_page_warns_when_polling_has_stalled(cluster, admin_client, url):
    Cluster.objects.update(polls_slurm=True)
    last_success = NOW - 3 * DAY
    Poll.objects.create(
        cluster=cluster, source="jobs", interval_seconds=120, succeeded_at=last_success
    )

    assert "has stalled; its jobs were last read 3 d ago" in admin_client.get(url).text


def links(response, selector):
    return BeautifulSoup(response.text, "html.parser").select(selector)


@pytest.mark.parametrize("cluster_names", [[], ["alpha"]])
def test_an_empty_site_has_no_dead_page(admin_client, cluster_names):
    for name in cluster_names:
        Cluster.objects.create(name=name, timezone="UTC")

    for entry in links(admin_client.get("/"), "nav[aria-label=Main] a"):
        page = admin_client.get(entry["href"], follow=True)
        assert page.status_code == 200, entry
        for tab in links(page, "nav[aria-label=Section] a"):
            assert admin_client.get(tab["href"], follow=True).status_code == 200, tab


def test_a_researcher_has_six_entries_to_choose_from(cluster, client):
    client.force_login(User.objects.create(username="wren"))

    entries = [link.text for link in links(client.get("/"), "nav[aria-label=Main] a")]

    assert entries == ["Overview", "Jobs", "Queue", "Cost", "Groups", "Cluster"]


QUERIES = {
    ("wren", "/"): 32,
    ("wren", "/groups/alpha/astro/"): 33,
    ("wren", "/usage/"): 15,
    ("admin", "/"): 31,
    ("admin", "/groups/"): 9,
    ("admin", "/groups/alpha/root/"): 29,
    ("admin", "/clusters/alpha/"): 25,
    ("admin", "/clusters/alpha/?start=2026-11-10T05:00&end=2026-11-17T13:30"): 28,
    ("admin", "/usage/?report=utilization"): 9,
    ("admin", "/outcomes/"): 8,
    ("admin", "/demand/alpha/"): 14,
    ("admin", "/year/"): 14,
}


@pytest.mark.parametrize("people", [10, 60])
@pytest.mark.parametrize(("username", "url"), QUERIES)
def test_query_counts_do_not_grow_with_the_rows(
    cluster, client, admin_user, django_assert_num_queries, people, username, url
):
    store(cluster, *(run(f"1{n}", cpu=0.25) for n in range(people)))
    store(cluster, *(run(f"2{n}", cpu=0.25, user=f"user{n}") for n in range(people)))
    wren = User.objects.create(username="wren")
    Lead.objects.create(user=wren, account=cluster.accounts.get(name="astro"))
    client.force_login(User.objects.get(username=username))
    # The first look at the polls makes their rows.
    schedule.all_polls()

    with django_assert_num_queries(QUERIES[username, url]):
        assert client.get(url).status_code == 200


def test_every_admin_page_opens(db, client):
    demo.build(days=3)
    client.force_login(User.objects.get(username="admin"))

    for model in filter(admin.site.is_registered, apps.get_models()):
        url = f"/admin/{model._meta.app_label}/{model._meta.model_name}/"
        first_row = [f"{url}{row.pk}/change/" for row in model.objects.all()[:1]]
        for page in [url, f"{url}?q=1", *first_row]:
            assert client.get(page, follow=True).status_code == 200, page


def test_a_job_cannot_be_changed_in_the_admin(cluster, admin_client):
    job = stored(cluster)

    response = admin_client.post(f"/admin/jobs/job/{job.pk}/change/", {"name": "x"})

    assert response.status_code == 403
    assert Job.objects.get().name == job.name


def test_the_admin_cannot_change_what_a_cluster_runs_or_reads(cluster, admin_client):
    page = admin_client.get(f"/admin/jobs/cluster/{cluster.pk}/change/")

    fields = page.context["adminform"].form.fields
    assert [name for name in fields if re.search("ssh|slurm|path|prometheus", name)] == []
