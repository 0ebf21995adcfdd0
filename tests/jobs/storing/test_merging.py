"""Two records of one run make one row, whichever is stored first."""

from dataclasses import replace

import pytest
from django.db.models import Sum

from jobs.figures.run_figures import Figures
from jobs.models import DailyUsage, Job
from jobs.sources.records import RUN_COLUMNS, Run
from jobs.units import GIB
from tests.support.data import DAY, HOUR, NOW, read, run, store, stored

HEADER = "JobID|State|Submit|Start|End|AllocCPUS|NTasks|MaxRSS"


@pytest.fixture(params=["as given", "reversed"])
def store_both(request, cluster):
    """Store two loads, in each order."""

    def store_loads(first, second):
        loads = [first, second] if request.param == "as given" else [second, first]
        for records in loads:
            store(cluster, *records)

    return store_loads


def sacct(*rows):
    return read("\n".join([HEADER, *rows]))


def core_seconds():
    return DailyUsage.objects.aggregate(total=Sum("core_seconds"))["total"]


def test_the_table_mirrors_the_records():
    columns = {field.name for field in Job._meta.fields}
    of_pipelines = {"pipeline_run", "first_attempt_id", "was_retried"}
    assert columns == {"id", "cluster", *of_pipelines, *RUN_COLUMNS, *Figures._fields}


def test_a_run_keeps_its_primary_key_as_it_changes(cluster):
    running = stored(cluster, state="RUNNING", seconds=HOUR)
    assert stored(cluster).pk == running.pk


def test_an_older_dump_never_undoes_an_ended_run(cluster):
    store(cluster, run())
    older = run(state="RUNNING", seconds=HOUR, cpu=None, peak_gib=None, time_limit_seconds=60)
    assert store(cluster, older).unchanged == 1
    assert Job.objects.get().state == "COMPLETED"


def test_a_last_state_that_arrives_before_its_end_invents_no_end(store_both):
    """While slurmdbd catches up after an outage, Elapsed counts up to the moment of asking."""
    start = "JobID|State|Submit|Start|End|Elapsed|AllocCPUS\n34|COMPLETED|1739178000|1739178000|"
    store_both(read(start + "Unknown|00:00:08|1"), read(start + "1739178001|00:00:01|1"))
    assert Job.objects.get().end == 1739178001
    assert core_seconds() == 1


def test_a_running_job_counts_up_to_its_last_confirmation(store_both):
    store_both([run(state="RUNNING", seconds=2 * HOUR)], [run(state="RUNNING", seconds=HOUR)])
    assert core_seconds() == 4 * 2 * HOUR


@pytest.mark.parametrize(
    "memory", [{}, {"accounted_memory_bytes": 2**40, "accounted_memory_basis": "largest_task"}]
)
def test_a_narrower_dump_blanks_nothing_and_roughens_nothing(cluster, memory):
    whole = run(suspended_seconds=HOUR, elapsed_seconds=HOUR)
    store(cluster, whole)
    bare = Run(job_id="1", submit=whole.submit, state="COMPLETED", until=whole.until)
    narrow = replace(bare, start=whole.start, end=whole.end, elapsed_seconds=2 * HOUR, **memory)
    assert store(cluster, narrow).unchanged == 1


def test_the_record_with_more_steps_gives_the_figures(store_both):
    early = run(cpu=0.001, step_count=1, accounted_cpu_doubt="one_node")
    store_both([early], [run(step_count=2)])
    job = Job.objects.get()
    assert job.cpu_efficiency == 0.9
    assert not job.cpu_doubt


def test_a_name_wins_over_the_uid_of_whoever_cancelled(store_both):
    store_both([run(cancelled_by="uid 7")], [run(cancelled_by="wren")])
    assert Job.objects.get().cancelled_by == "wren"


def test_a_dump_cut_to_a_window_does_not_shorten_a_run(store_both):
    whole = sacct("1|COMPLETED|1739170000|1739170800|1739181600|4||")
    cut = sacct("1|COMPLETED|1739170000|1739178000|1739181600|4||")
    store_both(whole, cut)
    assert Job.objects.get().elapsed_seconds == 3 * HOUR


def test_a_dump_without_the_count_of_tasks_does_not_lower_a_peak(store_both):
    row = "|COMPLETED|1739178000|1739178000|1739181600|4|"
    store_both(sacct(f"1{row}|", f"1.0{row}4|3G"), sacct(f"1{row}|", f"1.0{row}|3G"))
    job = Job.objects.get()
    assert job.memory_used_bytes == 12 * GIB
    assert not job.memory_doubt


def first_run(state, seconds):
    return run(state=state, seconds=seconds, start=NOW - 2 * DAY, cpu=None)


def test_a_later_start_closes_a_run_whose_end_was_never_seen(store_both):
    store_both([first_run("RUNNING", 600)], [run()])
    job = Job.objects.earliest("start")
    assert job.state == "REQUEUED"
    assert job.end is None


@pytest.mark.parametrize(
    ("seen_as", "state"), [("RUNNING", "REQUEUED"), ("NODE_FAIL", "NODE_FAIL")]
)
def test_a_run_that_was_closed_so_still_follows_its_records(cluster, seen_as, state):
    store(cluster, first_run("RUNNING", 600), run())
    store(cluster, first_run(seen_as, 700))
    job = Job.objects.earliest("start")
    assert job.state == state
    assert job.elapsed_seconds == 700


def test_more_runs_of_one_id_leave_the_earlier_ones_alone(cluster):
    runs = [run("42", start=NOW - DAY + minute * 60, seconds=10) for minute in range(300)]
    store(cluster, *runs[:200])
    assert str(store(cluster, *runs[100:])).startswith("100 new, 0 changed, 100 unchanged")
