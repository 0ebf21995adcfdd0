"""An array or a pipeline run as one row of the list."""

import pytest

from jobs.models import PendingJob, User
from reports.job.listing import PAGE_SIZE
from reports.periods import Period
from reports.query.sums import Sums
from tests.support.data import DAY, HOUR, NOW, run, store

SNAKEMAKE_RUN = "0b7c1f2e-5a55-4c52-9d1e-3f0a6c1d2e4f"


def rows(client, **query):
    return client.get("/jobs/", query).context["list"].rows


def only_row(client):
    [row] = rows(client)
    return row


def add_waiting_tasks(cluster):
    PendingJob.objects.create(
        cluster=cluster,
        job_id="7_[3-9]",
        base_id="7",
        user="wren",
        account="astro",
        queue="cpu",
        reason="Priority",
        submit=NOW - DAY - 60,
        is_best=True,
        is_best_in_queue=True,
    )


def test_an_array_is_one_row_with_its_counts_and_charge(cluster, admin_client):
    store(cluster, run("7_1", "FAILED"), run("7_2"), run("7_3"))

    fold = only_row(admin_client).fold

    assert fold.tasks == 3
    assert fold.failed == 1
    assert fold.charge_micro_su == 3 * 4 * 2 * 10**6


def test_a_pipeline_run_is_one_row(cluster, admin_client):
    store(
        cluster,
        run("1", name=SNAKEMAKE_RUN, comment="rule_align"),
        run("2", name=SNAKEMAKE_RUN, comment="rule_call"),
    )

    row = only_row(admin_client)

    assert row.title == "Snakemake pipeline"
    assert row.fold.tasks == 2
    assert admin_client.get(row.pipeline_url).status_code == 200


def test_each_task_can_be_asked_for(cluster, admin_client):
    store(cluster, run("7_1"), run("7_2"))

    assert [row.job.job_id for row in rows(admin_client, unfold=1)] == ["7_2", "7_1"]


def test_a_meter_is_weighted_by_core_time(cluster, admin_client):
    store(cluster, run("7_1", cpu=1.0, seconds=3 * HOUR), run("7_2", cpu=0.2, seconds=HOUR))

    assert only_row(admin_client).meters.cpu.value == pytest.approx(0.8)


def test_a_meter_equals_the_usage_pages_figure_where_a_task_was_suspended(cluster, admin_client):
    suspended = run("7_2", peak_gib=4, seconds=3 * HOUR, elapsed_seconds=HOUR)
    suspended.suspended_seconds = 2 * HOUR
    store(cluster, run("7_1", peak_gib=16, seconds=HOUR), suspended)

    assert only_row(admin_client).meters.memory.value == 7 / 16
    assert Sums(cluster, Period()).total().memory_efficiency == 7 / 16


def test_a_meter_leaves_out_unknown_and_doubtful_tasks(cluster, admin_client):
    doubtful = run("7_3", cpu=0.1, accounted_cpu_doubt="killed_step")
    store(cluster, run("7_1", cpu=0.9), run("7_2", cpu=None), doubtful)

    assert only_row(admin_client).meters.cpu.value == pytest.approx(0.9)


def test_a_fold_is_not_called_low_where_none_of_its_tasks_is(cluster, admin_client):
    store(cluster, run("7_1", "FAILED", peak_gib=0.1), run("7_2", "FAILED", peak_gib=0.1))

    assert only_row(admin_client).meters.memory.flag == ""


def test_it_ends_when_its_last_task_does(cluster, admin_client):
    store(cluster, run("7_1", seconds=HOUR), run("7_2", seconds=5 * HOUR), run("7_3", seconds=HOUR))

    assert only_row(admin_client).fold.until == NOW - DAY + 5 * HOUR


def test_it_has_not_ended_while_a_task_runs(cluster, admin_client):
    store(cluster, run("7_1"), run("7_2", "RUNNING"))

    page = admin_client.get("/jobs/")

    assert not page.context["list"].rows[0].has_ended
    assert "1 running" in page.text


def test_it_has_not_ended_while_tasks_wait(cluster, admin_client):
    store(cluster, run("7_1"), run("7_2"))
    add_waiting_tasks(cluster)

    assert not only_row(admin_client).has_ended


def test_a_requeued_task_counts_once_and_by_its_last_run(cluster, admin_client):
    store(cluster, run("7_1", "REQUEUED", start=NOW - 2 * DAY), run("7_1"), run("7_2"))

    fold = only_row(admin_client).fold

    assert fold.tasks == 2
    assert fold.failed == 0


def test_an_array_that_is_partly_waiting_leads_to_the_tasks_that_started(cluster, admin_client):
    store(cluster, run("7_1"), run("7_2"))
    add_waiting_tasks(cluster)

    page = admin_client.get("/jobs/alpha/7/", follow=True)

    assert [row.job.job_id for row in page.context["list"].rows] == ["7_2", "7_1"]
    assert [entry.job.job_id for entry in page.context["list"].waiting.shown] == ["7_[3-9]"]


def test_a_fold_holds_only_the_tasks_that_the_viewer_may_see(cluster, client, command):
    store(cluster, run("7_1"), run("7_2"), run("7_3", account="bio"))
    command("user", "heron", "--lead", "astro")
    client.force_login(User.objects.get(username="heron"))

    assert only_row(client).fold.tasks == 2


@pytest.mark.parametrize("sort", ["-time", "time", "-charge", "cpu"])
def test_paging_gives_every_fold_and_every_run_once(cluster, admin_client, sort):
    for number in range(PAGE_SIZE + 10):
        start = NOW - DAY - number * HOUR
        store(
            cluster,
            run(str(1000 + number), start=start, cores=number + 1),
            run(f"{number + 1}_1", start=start, cpu=None),
            run(f"{number + 1}_2", start=start - 30 * HOUR * (number % 3), cpu=None),
        )

    seen = []
    after = ""
    while after is not None:
        page = admin_client.get("/jobs/", {"sort": sort, "after": after}).context["list"]
        seen += [row.job.array_id or row.job.job_id for row in page.rows]
        after = page.next_cursor

    assert len(seen) == len(set(seen)) == 2 * (PAGE_SIZE + 10)
