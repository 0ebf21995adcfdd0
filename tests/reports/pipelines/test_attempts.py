"""Tasks and their attempts are counted apart."""

import random

import pytest
from django.db.models import Q

from jobs.models import Job
from jobs.storing.upkeep import rebuild
from reports.job.folds import FAMILIES
from tests.reports.pipelines.tasks import BEGUN, RUN_ID, attempts, killed_at, page_of, rule, task
from tests.support.data import DATA, HOUR, rollups, run, store

FAILED = {"state": "FAILED"}


def counts(row):
    return {key: row[key] for key in ("jobs", "failed", "tasks", "lost_tasks")}


def verdict(client, row):
    return page_of(client, row).context["report"].verdict


@pytest.mark.parametrize("make", [task, rule])
def test_a_task_that_succeeded_on_retry_is_not_lost(cluster, pipelines, admin_client, make):
    store(cluster, make(1), *attempts(make, 10, "s2", killed_at(8), {}))
    [row] = pipelines()
    assert counts(row) == {"jobs": 3, "failed": 1, "tasks": 2, "lost_tasks": 0}
    assert counts(row["steps"][0]) == counts(row)
    assert verdict(admin_client, row).startswith("Every task completed.")
    assert "task failed" not in admin_client.get("/pipelines/").text


def test_the_job_list_counts_a_retried_task_once_and_as_no_failure(cluster):
    store(cluster, task(1), *attempts(task, 10, "s2", killed_at(8), {}))
    [fold] = FAMILIES[0].all_folds(Q()).values()
    assert (fold.tasks, fold.failed) == (2, 0)


def test_a_lost_task_is_named_first_and_before_those_cancelled_for_it(
    cluster, pipelines, admin_client
):
    lost = attempts(task, 10, "huge (lane 1)", killed_at(8), killed_at(16), killed_at(24))
    store(cluster, *lost, *(task(n, state="CANCELLED", cpu=0.01) for n in (1, 2)))
    [row] = pipelines()
    assert counts(row) == {"jobs": 5, "failed": 5, "tasks": 3, "lost_tasks": 3}
    expected = "3 tasks were lost: ALIGN (huge (lane 1)), ALIGN (1) and 1 more."
    assert verdict(admin_client, row) == expected


def test_a_task_is_not_called_lost_while_its_run_goes_on(cluster, pipelines, admin_client):
    store(cluster, task(1, **FAILED), task(2, state="RUNNING"))
    [row] = pipelines()
    assert verdict(admin_client, row) == "1 task failed, with no other attempt so far: ALIGN (1)."


def test_another_part_of_a_sample_is_not_taken_for_a_retry(cluster, pipelines):
    parts = [task(1, tag="s1"), task(2, tag="s1", **FAILED)]
    store(cluster, *parts, task(3, tag="s1", start=BEGUN + 3 * HOUR))
    assert counts(pipelines()[0]) == {"jobs": 3, "failed": 1, "tasks": 3, "lost_tasks": None}


def test_among_parts_of_a_sample_a_retry_is_known_by_its_larger_request(cluster, pipelines):
    parts = [task(1, tag="s1", **killed_at(8)), task(2, tag="s1", **killed_at(8))]
    store(cluster, *parts, task(3, tag="s1", gib=16, start=BEGUN + 3 * HOUR))
    assert pipelines()[0]["tasks"] == 2
    assert Job.objects.filter(was_retried=True).count() == 1


@pytest.mark.parametrize(
    "failed", [run("1", name=RUN_ID, **FAILED), task(1, job_id="7_3", **FAILED)]
)
def test_a_failure_whose_sample_is_not_recorded_is_neither_lost_nor_fine(
    cluster, pipelines, admin_client, failed
):
    store(cluster, failed)
    [row] = pipelines()
    assert row["lost_tasks"] is None
    assert verdict(admin_client, row).startswith("1 job failed, and the records do not show")


def test_a_requeued_job_is_one_attempt(cluster, pipelines):
    store(cluster, task(1, state="NODE_FAIL"), task(1, start=BEGUN + 3 * HOUR))
    assert counts(pipelines()[0]) == {"jobs": 1, "failed": 0, "tasks": 1, "lost_tasks": 0}


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_loading_makes_no_difference_and_equals_a_rebuild(cluster, pipelines, seed):
    jobs = attempts(task, 10, "a", FAILED, FAILED, {}) + attempts(task, 20, "b", FAILED, FAILED)
    random.Random(seed).shuffle(jobs)
    for job in jobs:
        store(cluster, job)
    stored = rollups()
    rebuild(cluster)
    assert counts(pipelines()[0]) == {"jobs": 5, "failed": 4, "tasks": 2, "lost_tasks": 1}
    assert rollups() == stored


def test_a_real_snakemake_run_lost_nothing_though_a_job_was_killed(command, pipelines):
    command("ingest", DATA / "pipelines/snakemake.sacct", "--cluster", "lab", "--timezone", "UTC")
    assert counts(pipelines()[0]) == {"jobs": 14, "failed": 1, "tasks": 13, "lost_tasks": 0}


def test_a_real_cromwell_run_shows_its_retry_but_not_how_its_commands_ended(
    command, pipelines, admin_client
):
    command("ingest", DATA / "pipelines/cromwell.sacct", "--cluster", "lab", "--timezone", "UTC")
    [row] = pipelines()
    assert counts(row) == {"jobs": 9, "failed": 0, "tasks": 8, "lost_tasks": None}
    assert "only Cromwell can say" in page_of(admin_client, row).text
