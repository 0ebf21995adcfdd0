"""The job list: its filters, order, pages and totals, on the page, the API and the command."""

import json

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from hpcportal.models import ApiToken
from jobs.models import Job, User
from reports.job.ordering import SORTS, Sort
from tests.support.data import DAY, HOUR, NOW, run, store, summary

SNAKEMAKE_RUN = "0b7c1f2e-5a55-4c52-9d1e-3f0a6c1d2e4f"
FILTERS = [
    ("user", "ibis", ["2"]),
    ("account", "bio", ["2"]),
    ("queue", "gpu", ["3"]),
    ("state", "FAILED", ["2"]),
    ("state", "failed", ["2"]),
    ("outcome", "fail", ["2", "5_1"]),
    ("outcome", "exceeded_time_limit", ["5_1"]),
    ("name", "%", ["3"]),
    ("name", "ALIGN", ["4"]),
    ("rule", "gpu_starved", ["3"]),
    ("job", "1", ["1"]),
    ("node", "c07", ["1", "2"]),
    ("array", "5", ["5_1"]),
    ("workload", "snakemake:align", ["4"]),
    ("inefficient", True, ["3"]),
    ("failed", True, ["2", "5_1"]),
    ("ended", True, ["1", "2", "3", "4", "5_1"]),
]


@pytest.fixture
def mixed_runs(cluster):
    store(
        cluster,
        run("1", node_list="c[06-08]"),
        run("2", "FAILED", user="ibis", account="bio", node_list="c07"),
        run("3", name="100%", queue="gpu-exec", gpus=1, jobstats_json=summary(0.9, gpus=[5])),
        run("4", name=SNAKEMAKE_RUN, comment="rule_align_wildcards_s1"),
        run("5_1", "TIMEOUT"),
        run("6", "RUNNING"),
    )


@pytest.fixture
def api(admin_user, client):
    headers = {"Authorization": f"Bearer {ApiToken.issue(admin_user)}"}
    return lambda **query: client.get("/api/v1/jobs", query, headers=headers).json()


def job_list(client, **query):
    return client.get("/jobs/", query).context["list"]


def ids(client, **query):
    return [row.job.job_id for row in job_list(client, **query).rows]


@pytest.mark.parametrize(("name", "value", "expected"), FILTERS)
def test_a_filter_means_the_same_on_the_page_the_api_and_the_command(
    mixed_runs, admin_client, api, command, name, value, expected
):
    flag = f"--{name}" if value is True else f"--{name}={value}"

    on_page = ids(admin_client, **{name: value})
    from_api = [item["job_id"] for item in api(**{name: value})["items"]]
    from_command = [row["job_id"] for row in json.loads(command("jobs", flag, "--format=json"))]

    assert sorted(on_page) == sorted(from_api) == sorted(from_command) == expected


def test_the_last_day_of_a_period_is_included(cluster, admin_client):
    store(cluster, run("1"), run("2", start=1577880000))

    assert ids(admin_client, start="2020-01-01", last="2020-01-01") == ["2"]


def test_a_run_that_ended_after_the_period_did_not_end_in_it(cluster, admin_client):
    store(cluster, run("1", start=NOW - 3 * DAY), run("2", start=NOW - 3 * DAY, seconds=2 * DAY))

    assert ids(admin_client, end="2026-11-16", ended=1) == ["1"]


def test_the_default_period_is_the_last_30_days(cluster, admin_client):
    store(cluster, run("1", start=NOW - 90 * DAY), run("2"))

    assert ids(admin_client) == ["2"]


def test_the_default_period_widens_when_it_is_empty(cluster, admin_client):
    store(cluster, run("1", start=NOW - 90 * DAY))

    page = admin_client.get("/jobs/")

    assert [row.job.job_id for row in page.context["list"].rows] == ["1"]
    assert "none in the last 30 days" in page.text


def test_a_snakemake_task_is_shown_by_its_step(mixed_runs, admin_client):
    [row] = job_list(admin_client, job="4").rows

    assert row.title == "align"


def test_the_totals_cover_every_page(cluster, admin_client):
    store(cluster, run("99", "FAILED"), *(run(str(number)) for number in range(59)))

    totals = job_list(admin_client).totals

    assert totals.runs == 60
    assert totals.failed == 1
    assert totals.charge_micro_su == 60 * 4 * 2 * 10**6


def test_one_run_is_not_called_runs(cluster, admin_client):
    store(cluster, run())

    assert ">1</b> run<" in admin_client.get("/jobs/").text


@pytest.mark.parametrize("sort", [sign + name for name in SORTS for sign in ("", "-")])
def test_paging_gives_every_run_once_in_order_with_unknown_last(cluster, api, sort):
    for number in range(11):
        cpu = [None, 0.1, 1 / 3][number % 3]
        peak_gib = [None, 1][number % 2]
        store(cluster, run(str(number), seconds=600 + number % 3, cpu=cpu, peak_gib=peak_gib))
    order = Sort.parse(sort)
    key_of = dict(Job.objects.values_list("job_id", SORTS[order.name]))

    seen = []
    page = {"next": ""}
    while page["next"] is not None:
        page = api(sort=sort, limit=2, after=page["next"])
        seen += [item["job_id"] for item in page["items"]]

    known = sorted((key for key in key_of.values() if key is not None), reverse=order.descending)
    unknown = [key for key in key_of.values() if key is None]
    assert sorted(seen) == sorted(key_of)
    assert [key_of[job_id] for job_id in seen] == known + unknown


def queries_for(client, url):
    with CaptureQueriesContext(connection) as queries:
        assert client.get(url).status_code == 200
    return len(queries)


@pytest.mark.parametrize(
    ("url", "expected"), [("/", 27), ("/jobs/", 21), ("/jobs/alpha/1/", 25), ("/queue/", 13)]
)
@pytest.mark.parametrize("size", [3, 60])
def test_the_number_of_queries_does_not_grow_with_the_runs(cluster, client, url, expected, size):
    for number in range(size):
        start = NOW - DAY - number * HOUR
        store(
            cluster,
            run("1", start=start, cpu=0.25),
            run(f"{100 + number}_1", start=start),
            run(f"{100 + number}_2", start=start),
        )
    client.force_login(User.objects.create(username="wren"))

    assert queries_for(client, url) == expected
