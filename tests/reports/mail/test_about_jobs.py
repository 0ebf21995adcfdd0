"""The mail that a person gets about their own jobs."""

import pytest

from jobs.models import Cluster, ClusterLogin, PendingJob, User
from jobs.sources.summary import GpuUse, LastHour, Summary
from reports.mail.recipients import choose
from reports.models import NoteRule
from reports.models.mail import MailSettings
from tests.reports.mail.runs import wasteful
from tests.reports.pipelines.tasks import attempts, killed_at, task
from tests.support.data import DAY, HOUR, NOW, load_queue, run, store
from tests.support.mail import text_of

pytestmark = pytest.mark.usefixtures("cluster")


def test_avoidable_charge_is_mailed_with_the_lines_to_change(cluster, due):
    store(cluster, *wasteful())
    [mail] = due("avoidable")
    assert mail["to"] == "wren@example.org"
    assert "    #SBATCH " in mail["text"]


def test_avoidable_charge_is_mailed_at_most_weekly(cluster, smtp, command, due, clock):
    store(cluster, *wasteful())
    command("notify")
    store(cluster, *wasteful(first_id=100, start=NOW + 4 * DAY))
    clock.shift(6 * DAY)
    assert due("avoidable") == []
    clock.shift(DAY + HOUR)
    assert len(due("avoidable")) == 1


@pytest.mark.parametrize(
    "differences",
    [
        {"start": NOW - 9 * DAY},
        {"cpu": 0.98, "peak_gib": 15},
        {"cpu": None, "peak_gib": None},
        {"accounted_cpu_doubt": "one node of several", "accounted_memory_doubt": "the same"},
    ],
    ids=["old", "large but efficient", "not measured", "doubtful"],
)
def test_no_mail_about_runs_that_are(cluster, due, differences):
    store(cluster, *wasteful(**differences))
    assert due("avoidable") == []


@pytest.mark.parametrize(
    "site_settings",
    [
        {"avoidable_service_units": 100_000},
        {"exempt_logins": "ana, wren"},
        {"exempt_accounts": "astro"},
        {"exempt_queues": "cpu"},
    ],
    ids=str,
)
def test_the_sites_settings_hold_mail_back(cluster, due, site_settings):
    MailSettings.objects.create(**site_settings)
    store(cluster, *wasteful())
    assert due("avoidable") == []


def test_one_mail_covers_a_persons_logins_on_every_cluster(cluster, due):
    beta = Cluster.objects.create(name="beta", timezone="UTC", sends_alerts=True)
    ClusterLogin.objects.create(user=User.objects.create(username="wren"), cluster=beta, login="u7")
    store(cluster, *wasteful())
    store(beta, *wasteful(user="u7"))
    [mail] = due("avoidable")
    assert mail["cluster"] == "alpha, beta"


def test_a_login_that_was_given_away_is_not_mailed_to_its_namesake(cluster, due):
    ana = User.objects.create(username="ana")
    ClusterLogin.objects.create(user=ana, cluster=cluster, login="wren")
    store(cluster, *wasteful())
    assert [mail["to"] for mail in due("avoidable")] == ["ana@example.org"]


def test_a_jobs_name_cannot_start_a_line(cluster, due):
    store(cluster, *wasteful(name="x\nUnsubscribe here"))
    [mail] = due("avoidable")
    assert "\nUnsubscribe" not in mail["text"]


def running(job_id, idle_gpus):
    measured = Summary(
        nodes=[],
        gpus=[GpuUse("n0", "0", 50, 0, 1)],
        partial_seconds=2 * HOUR,
        last_hour=LastHour(idle_nodes=0, idle_gpus=idle_gpus),
    )
    return run(job_id, "RUNNING", NOW - 2 * HOUR, gpus=1, prometheus_json=measured.to_json())


def test_an_idle_job_is_mailed_once(cluster, smtp, command):
    store(cluster, running("7", idle_gpus=1), running("8", idle_gpus=0))
    command("notify")
    command("notify")
    assert smtp.subjects == ["alpha: Your job 7 (relax) has 1 idle GPU"]
    assert "scancel 7" in text_of(smtp.received[0])


def test_an_idle_array_is_mailed_once(cluster, smtp, command):
    store(cluster, running("7_1", idle_gpus=1), running("7_2", idle_gpus=1))
    command("notify")
    store(cluster, running("7_3", idle_gpus=1))
    command("notify")
    assert len(smtp.received) == 1


@pytest.fixture
def oom_is_mailed():
    NoteRule.objects.update(is_mailed=False)
    NoteRule.objects.filter(slug="oom").update(is_mailed=True)


def test_marked_notes_are_gathered_in_one_mail(cluster, due, oom_is_mailed):
    store(cluster, run("1", "OUT_OF_MEMORY"), run("2", "OUT_OF_MEMORY"), run("3", "TIMEOUT"))
    [mail] = due("notes")
    assert mail["subject"].startswith("alpha: Notes on 2 jobs of yours")


def test_after_the_cool_down_only_new_notes_are_mailed(
    cluster, smtp, command, due, clock, oom_is_mailed
):
    store(cluster, run("1", "OUT_OF_MEMORY"))
    command("notify")
    store(cluster, run("2", "OUT_OF_MEMORY", start=NOW - 3 * HOUR))
    assert due("notes") == []
    clock.shift(3 * DAY + HOUR)
    [mail] = due("notes")
    assert "Notes on 1 job" in mail["subject"]
    assert "Job 2 (relax)" in mail["text"]


@pytest.fixture
def asked(clock):
    choose("wren", "ended", is_wanted=True)
    clock.shift(DAY)


def test_an_ending_is_mailed_only_to_those_who_asked_before_it(cluster, due, asked):
    store(cluster, run("1", start=NOW), run("2", start=NOW, user="ana"), run("3", start=NOW - DAY))
    [mail] = due("ended")
    assert mail["subject"] == "alpha: Your job 1 (relax) has ended: completed"


def test_an_array_is_one_mail_when_its_last_task_ends(cluster, smtp, command, asked):
    store(cluster, run("5_1", "FAILED", start=NOW), run("5_2", "RUNNING", start=NOW, seconds=60))
    command("notify")
    store(cluster, run("5_2", start=NOW))
    command("notify")
    command("notify")
    assert smtp.subjects == ["alpha: Your array 5 (relax) has ended: 1 of 2 tasks failed"]


def test_an_array_with_waiting_tasks_has_not_ended(cluster, due, asked):
    load_queue(cluster, "22.05")
    waiting = PendingJob.objects.first()
    store(cluster, run(f"{waiting.base_id}_1", start=NOW))
    assert due("ended") == []


def test_a_requeued_job_has_not_ended(cluster, due, asked):
    store(cluster, run("1", "REQUEUED", start=NOW))
    assert due("ended") == []


def test_a_heterogeneous_job_is_one_mail(cluster, due, asked):
    store(cluster, run("6+0", start=NOW), run("6+1", start=NOW))
    [mail] = due("ended")
    assert mail["subject"] == "alpha: Your job 6 (relax) has ended: all 2 tasks completed"


def test_a_task_that_succeeded_on_retry_is_not_mailed_as_failed(cluster, due, asked):
    store(
        cluster, *attempts(task, 1, "s1", killed_at(8) | {"start": NOW - 3 * HOUR}, {"start": NOW})
    )
    [mail] = due("ended")
    assert mail["subject"].endswith("all 1 task completed")


def test_a_pipeline_run_is_one_mail(cluster, due, asked):
    tasks = [
        run(
            str(number),
            start=NOW,
            name=f"nf-ALIGN_({number})",
            work_dir=f"/p/work/a{number}/{'b' * 30}",
        )
        for number in range(3)
    ]
    store(cluster, *tasks)
    [mail] = due("ended")
    assert mail["subject"] == "alpha: Your Nextflow pipeline has ended: all 3 tasks completed"
