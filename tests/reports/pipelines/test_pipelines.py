"""Recognising pipeline runs, and what is shown of them."""

import random

import pytest

from jobs.models import Cluster, Job, PipelineStep, User
from jobs.models.job import has_failed_for_good
from jobs.storing.upkeep import rebuild
from reports.job import step_folds
from reports.periods import Period
from tests.reports.pipelines.tasks import page_of, task
from tests.support.data import DATA, DAY, HOUR, NOW, rollups, run, store
from tests.support.queries import count_queries

SNAKEMAKE_RUN = DATA / "pipelines/snakemake.sacct"


def test_a_real_snakemake_run_has_its_rules_and_not_its_head_job(command, pipelines):
    command("ingest", SNAKEMAKE_RUN, "--cluster", "lab", "--timezone", "UTC")
    [row] = pipelines()
    jobs = {step["name"]: step["jobs"] for step in row["steps"]}
    assert jobs == {"align": 10, "group qc_qc_a_qc_b": 1, "index_ref": 2, "merge": 1}
    assert Job.objects.get(job_id="97").kind == "controller"


def test_one_config_covers_the_steps_that_can_be_named(command, pipelines):
    command("ingest", SNAKEMAKE_RUN, "--cluster", "lab", "--timezone", "UTC")
    [row] = pipelines()
    assert row["config"].splitlines()[1:] == [
        "retries: 3",
        "set-threads:",
        "  align: 1",
        "set-resources:",
        "  align:",
        "    cpus_per_task: 1",
        "    mem_mb: max(attempt * 500, (attempt - 1) * 4000)",
        "  index_ref:",
        "    mem_mb: attempt * 1200",
        "  merge:",
        "    mem_mb: max(attempt * 500, (attempt - 1) * 800)",
    ]


def test_a_run_whose_steps_have_no_names_is_shown_without_a_config(cluster, pipelines):
    run_id = "e4d76cbe-e9fa-4905-ae3d-bf2cac530b6d"
    store(cluster, *(run(str(n), name=run_id, cpu=0.1) for n in range(3)))
    [row] = pipelines()
    [step] = row["steps"]
    assert step.items() >= {"name": None, "jobs": 3, "failed": 0, "service_units": 24}.items()
    assert row["config"] is None


@pytest.mark.parametrize(
    ("name", "step"),
    [("nf-bwa_mem_(s 1)", "bwa_mem"), ("nf-multiqc", "multiqc"), ("nf-A_B_(1)", "A_B")],
)
def test_a_nextflow_name_may_be_in_lower_case_or_have_no_tag(cluster, pipelines, name, step):
    store(cluster, task(1, name=name))
    [row] = pipelines()
    assert row["steps"][0]["name"] == step


@pytest.mark.parametrize(
    ("name", "step"),
    [
        ("RNASEQ:ALIGN_(s1)", "RNASEQ:ALIGN"),
        ("bwa_mem (s1) - 3fa9c2d1", "bwa_mem"),
        ("RNASEQ:MULTIQC - 3f/a9c2d1", "RNASEQ:MULTIQC"),
        ("RNASEQ_ALIGN__S1_", None),
        ("e3fa9c2d1", None),
    ],
)
def test_a_nextflow_task_that_its_site_renames_is_known_by_its_folder(
    cluster, pipelines, name, step
):
    store(cluster, task(1, name=name), run("2", name=name, work_dir="/scratch/rna"))
    [row] = pipelines()
    assert [(each["name"], each["jobs"]) for each in row["steps"]] == [(step, 1)]


def test_cromwells_calls_are_one_run(cluster, pipelines):
    folder = "/runs/wf/0a1b2c3d-e9fa-4905-ae3d-bf2cac530b6d/call-{}"
    calls = [
        run(call, name=f"cromwell_0a1b2c3d_{call}", work_dir=folder.format(call)) for call in "AB"
    ]
    store(cluster, *calls)
    [row] = pipelines()
    assert row["directory"] == "/runs/wf"
    assert [step["name"] for step in row["steps"]] == ["A", "B"]


def test_two_runs_at_once_in_different_folders_are_two(cluster, pipelines):
    store(cluster, task(1), task(2, work="/scratch/dna/work"))
    assert {row["directory"] for row in pipelines()} == {"/scratch/rna/work", "/scratch/dna/work"}


def test_two_runs_a_week_apart_are_two_and_the_latest_is_first(cluster, pipelines):
    store(cluster, task(1, start=NOW - 8 * DAY), task(2), task(3))
    assert [row["jobs"] for row in pipelines()] == [2, 1]


def test_another_person_cannot_join_a_run_by_copying_its_name(cluster, pipelines):
    store(cluster, task(1), task(2, user="mallow"))
    assert [row["jobs"] for row in pipelines()] == [1, 1]


@pytest.mark.parametrize("seed", range(5))
def test_the_order_of_loading_makes_no_difference(cluster, pipelines, seed):
    starts = [NOW - day * DAY + step * 4 * HOUR for day in (3, 10) for step in range(5)]
    tasks = [task(n, start=start) for n, start in enumerate(starts)]
    store(cluster, *tasks)
    shuffled = Cluster.objects.create(name="beta", timezone="UTC")
    random.Random(seed).shuffle(tasks)
    for each in tasks:
        store(shuffled, each)
    in_order = pipelines("--cluster", "alpha")
    assert [row["jobs"] for row in in_order] == [5, 5]
    assert [row | {"cluster": "alpha"} for row in pipelines("--cluster", "beta")] == in_order


def test_what_is_stored_as_tasks_end_equals_a_rebuild(cluster):
    store(cluster, task(1, state="RUNNING", seconds=HOUR), task(2, state="RUNNING", seconds=HOUR))
    store(cluster, task(1), task(2, state="FAILED"), task(3, process="SORT"))
    stored = rollups()
    rebuild(cluster)
    assert PipelineStep.objects.count() == 2
    assert rollups() == stored


def test_a_run_that_is_going_has_no_end_and_a_page_that_says_so(cluster, pipelines, admin_client):
    store(cluster, task(1, cpu=0.25), task(2, state="RUNNING", cpu=None))
    [row] = pipelines()
    assert row["end"] is None
    verdict = page_of(admin_client, row).context["report"].verdict
    assert verdict == "No task is lost so far. 50% of the charge so far was avoidable."


def test_a_failed_task_is_shown_with_its_cause_and_its_log(cluster, pipelines, admin_client):
    store(cluster, task(1), task(2, state="OUT_OF_MEMORY"))
    [row] = pipelines()
    [failure] = page_of(admin_client, row).context["report"].failures
    assert "memory" in failure.cause.lower()
    assert failure.log == f"/scratch/rna/work/ab/{2:030x}/.command.log"


def test_a_run_is_compared_with_the_last_one_of_the_same_steps(cluster, pipelines, admin_client):
    store(cluster, task(1, start=NOW - 9 * DAY), task(2, "CALL", start=NOW - 5 * DAY), task(3))
    latest, _, same = pipelines()
    assert page_of(admin_client, latest).context["report"].previous.pipeline == same["pipeline"]


def test_the_page_takes_as_many_queries_for_many_steps_as_for_one(cluster, pipelines, admin_client):
    store(cluster, task(0, cpu=0.25))
    url = "/pipelines/alpha/{pipeline}/".format(**pipelines()[0])
    for_one = count_queries(admin_client, url)
    store(cluster, *(task(n, process="STEP" + "X" * n) for n in range(1, 30)))
    assert count_queries(admin_client, url) == for_one


def test_a_failed_tasks_later_runs_are_not_searched_for_by_time(db):
    """That made loading quadratic on SQLite."""
    plan = Job.objects.filter(has_failed_for_good()).explain()
    assert "until>?" not in plan


@pytest.fixture
def large_run(cluster, monkeypatch, command, pipelines):
    """Three tasks, where two are many. The idle one is charged to another account."""
    monkeypatch.setattr(step_folds, "MANY_RUNS", 2)
    store(cluster, task(1, cpu=0.9), task(2, cpu=0.9), task(3, cpu=0.3, account="other"))
    command("poll")
    [row] = pipelines()
    return row


def cpu_meter_on(page):
    [line] = page.context["report"].steps
    return line.meters.cpu.value


def test_a_very_large_runs_meters_are_prepared_and_say_so(large_run, admin_client):
    page = page_of(admin_client, large_run)

    assert cpu_meter_on(page) == pytest.approx(0.7)
    assert "Prepared just now" in page.text


def test_a_lead_is_shown_no_meter_that_rests_on_hidden_tasks(large_run, cluster, command, client):
    command("user", "pi", "--lead", "astro", "--cluster", cluster.name)
    client.force_login(User.objects.get(username="pi"), "django.contrib.auth.backends.ModelBackend")

    assert cpu_meter_on(page_of(client, large_run)) == pytest.approx(0.9)


def test_a_task_that_was_lost_since_the_failures_were_prepared_is_named(
    large_run, cluster, admin_client
):
    def failures():
        report = page_of(admin_client, large_run).context["report"]
        return [failure.job.job_id for failure in report.failures]

    store(cluster, task(4, state="FAILED"))
    step_folds.prepare_step_folds(cluster, Period())
    assert failures() == ["4"]

    store(cluster, task(5, state="FAILED"))
    assert failures() == ["4", "5"]


def test_a_step_that_began_since_the_meters_were_prepared_is_shown(
    large_run, cluster, admin_client
):
    store(cluster, task(4, process="MERGE"))

    assert len(page_of(admin_client, large_run).context["report"].steps) == 2
