from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.figures.run_figures import Figures
from jobs.models import Cluster, DailyUsage, Job
from jobs.sources.records import RUN_COLUMNS, Run
from jobs.sources.summary import NodeUse, Summary
from jobs.storing import upkeep
from tests.support.data import DAY, HOUR, NOW, read, rollups, run, store, stored, summary

CLOCKS_GO_BACK = 1762063200


def test_the_table_mirrors_the_records():
    assert [field.name for field in Job._meta.fields] == [
        "id",
        "cluster",
        *RUN_COLUMNS,
        *Figures._fields,
        "pipeline_run",
    ]


def test_an_older_dump_never_undoes_an_ended_run(cluster):
    store(cluster, run())
    counts = store(
        cluster, run(state="RUNNING", seconds=HOUR, cpu=None, peak_gib=None, time_limit_seconds=60)
    )
    job = Job.objects.get()
    assert (counts.unchanged, job.state, job.elapsed_seconds, job.cpu_efficiency) == (
        1,
        "COMPLETED",
        2 * HOUR,
        0.9,
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_last_state_that_arrives_before_its_end_invents_no_end(cluster, order):
    """sacct shows this while slurmdbd catches up after an outage; Elapsed then counts up to the moment of asking."""
    header = "JobID|State|Submit|Start|End|Elapsed|AllocCPUS\n34|COMPLETED|1798214452|1798214452|"
    early, whole = (
        read(header + rest)[0] for rest in ("Unknown|00:00:08|1", "1798214453|00:00:01|1")
    )
    assert early.end is None
    for record in [early, whole][::order]:
        store(cluster, record)
    assert Job.objects.values_list("end", "elapsed_seconds").get() == (1798214453, 1)
    assert sum(DailyUsage.objects.values_list("core_seconds", flat=True)) == 1


def test_a_running_job_counts_up_to_its_last_confirmation(cluster):
    for seconds in (2 * HOUR, HOUR):
        store(cluster, run(state="RUNNING", seconds=seconds))
    assert sum(DailyUsage.objects.values_list("core_seconds", flat=True)) == 4 * 2 * HOUR


def test_a_narrower_dump_blanks_nothing_and_roughens_nothing(cluster):
    whole = run(suspended_seconds=HOUR, elapsed_seconds=HOUR)
    store(cluster, whole)
    bare = Run(
        "1",
        whole.submit,
        "COMPLETED",
        whole.until,
        start=whole.start,
        end=whole.end,
        elapsed_seconds=2 * HOUR,
    )
    rough = replace(bare, accounted_memory_bytes=2**40, accounted_memory_basis="largest_task")
    assert (store(cluster, bare).unchanged, store(cluster, rough).unchanged) == (1, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_the_record_with_more_steps_wins_whichever_came_first(cluster, order):
    early = run(cpu=0.001, step_count=1, accounted_cpu_doubt="one_node", cancelled_by="uid 7")
    for record in [early, run(step_count=2, cancelled_by="wren")][::order]:
        store(cluster, record)
    assert Job.objects.values_list("cpu_efficiency", "cpu_doubt", "cancelled_by").get() == (
        0.9,
        "",
        "wren",
    )


def sacct(*rows, zone="UTC"):
    return read("\n".join(["JobID|State|Submit|Start|End|AllocCPUS|NTasks|MaxRSS", *rows]), zone)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("submit", "submit_epoch"), [("02:10", 1761441000), ("01:30", 1761435000)])
def test_local_times_in_the_repeated_hour_yield_to_epoch_seconds(
    cluster, command, order, submit, submit_epoch
):
    command("cluster", "alpha", "--timezone", "Europe/Berlin")
    local = f"1|COMPLETED|2025-10-26T{submit}:00|2025-10-26T02:15:00|2025-10-26T02:45:00|4||"
    for row in [local, f"1|COMPLETED|{submit_epoch}|1761441300|1761443100|4||"][::order]:
        store(cluster, *sacct(row, zone="Europe/Berlin"))
    assert Job.objects.values_list("submit", "start", "end").get() == (
        submit_epoch,
        1761441300,
        1761443100,
    )


def test_correcting_the_zone_moves_the_runs_that_were_read_in_local_time(command, tmp_path):
    (dump := tmp_path / "jobs.txt").write_text(
        "JobID|State|Submit|Start|End|AllocCPUS\n2|COMPLETED|2025-02-10T08:50:00Z|1739178000|1739181600|1\n"
        + "".join(
            f"1|COMPLETED|2025-02-10T0{h}:00:00|2025-02-10T0{h}:00:00|2025-02-10T0{h}:30:00|4\n"
            for h in (8, 9)
        )
    )
    command("ingest", dump, "--timezone", "UTC")
    assert command("ingest", dump, "--timezone", "Europe/Berlin").startswith(
        "0 new, 0 changed, 3 unchanged"
    )
    assert sorted(Job.objects.values_list("start", flat=True)) == [
        1739170800,
        1739174400,
        1739178000,
    ]
    assert sum(DailyUsage.objects.values_list("core_seconds", flat=True)) == 5 * HOUR


@pytest.mark.parametrize(
    "times",
    [
        "2025-10-26T01:00:00|2025-10-26T02:30:00|2025-10-26T04:00:00|01:30:00",
        "2026-03-29T01:00:00|2026-03-29T01:00:00|2026-03-29T04:00:00|02:00:00",
    ],
)
def test_a_corrected_zone_gives_what_a_fresh_load_would_across_a_clock_change(
    cluster, command, times
):
    text = f"JobID|State|Submit|Start|End|Elapsed\n1|COMPLETED|{times}"
    store(cluster, *read(text))
    command("cluster", "alpha", "--timezone", "Europe/Berlin")
    [fresh] = read(text, "Europe/Berlin")
    assert Job.objects.values_list("start", "end", "suspended_seconds").get() == (
        fresh.start,
        fresh.end,
        0,
    )


@pytest.mark.parametrize("order", [1, -1])
def test_a_dump_cut_to_a_window_does_not_shorten_a_run(cluster, order):
    for start in [1739170800, 1739178000][::order]:
        store(cluster, *sacct(f"1|COMPLETED|1739170000|{start}|1739181600|4||"))
    assert Job.objects.get().elapsed_seconds == 3 * HOUR


@pytest.mark.parametrize("order", [1, -1])
def test_a_dump_without_the_count_of_tasks_does_not_lower_a_peak(cluster, order):
    row = "|COMPLETED|1739178000|1739178000|1739181600|4|"
    for tasks in ["4", ""][::order]:
        store(cluster, *sacct(f"1{row}|", f"1.0{row}{tasks}|3G"))
    assert Job.objects.values_list("memory_used_bytes", "memory_doubt").get() == (12 * 2**30, "")


@pytest.mark.parametrize("order", [1, -1])
def test_a_later_start_closes_a_run_whose_end_was_never_seen(cluster, order):
    first = {"start": NOW - 2 * DAY, "cpu": None}
    for record in [run(state="RUNNING", seconds=600, **first), run()][::order]:
        store(cluster, record)
    assert Job.objects.values_list("state", "end").earliest("start") == ("REQUEUED", None)
    store(cluster, run(state="RUNNING", seconds=700, **first))
    assert Job.objects.values_list("state", "elapsed_seconds").earliest("start") == (
        "REQUEUED",
        700,
    )
    store(cluster, run(state="NODE_FAIL", seconds=900, **first))
    assert Job.objects.values_list("state", "elapsed_seconds").earliest("start") == (
        "NODE_FAIL",
        900,
    )


def test_each_figure_takes_the_best_source_that_has_it(cluster):
    no_memory_limit = Summary([NodeUse("n0", 0.25 * 4 * 2 * HOUR, 4, 5, 0)]).to_json()
    job = stored(cluster, prometheus_json=no_memory_limit, jobstats_json=summary(0.5, peak_gib=4))
    assert (job.cpu_efficiency, job.cpu_source, job.memory_efficiency, job.memory_source) == (
        0.25,
        "prometheus",
        0.25,
        "jobstats",
    )


def test_a_summary_taken_while_running_does_not_speak_for_the_ended_run(cluster):
    partial = Summary([NodeUse("n0", HOUR, 4)], partial_seconds=HOUR).to_json()
    assert (
        stored(cluster, state="RUNNING", cpu=None, prometheus_json=partial).cpu_efficiency == 0.25
    )
    assert stored(cluster).cpu_source == "accounting"


def test_averages_cap_what_is_over_and_leave_out_what_is_unknown_or_doubtful(cluster):
    midnight = 20000 * DAY
    store(cluster, run("1", start=midnight, cpu=3), run("2", start=midnight, cpu=None))
    store(cluster, run("3", start=midnight, cpu=0.1, accounted_cpu_doubt="one_node"))
    day = DailyUsage.objects.get(core_seconds__gt=0)
    assert (day.core_seconds, day.core_seconds_measured, day.core_seconds_used) == (
        24 * HOUR,
        8 * HOUR,
        8 * HOUR,
    )
    assert [job.unused_micro_su for job in Job.objects.order_by("job_id")] == [0, None, None]


def test_days_are_the_clusters_own_and_suspension_loses_no_second(cluster):
    cluster.timezone = "America/New_York"
    cluster.save()
    start = CLOCKS_GO_BACK - 26 * HOUR  # midnight there, the day before the 25-hour day
    store(
        cluster,
        run(
            start=start,
            eligible=start,
            seconds=50 * HOUR,
            elapsed_seconds=49 * HOUR - 1,
            suspended_seconds=HOUR + 1,
            cores=1,
            gpus=1,
        ),
    )
    days = DailyUsage.objects.order_by("day")
    assert [(day.day.day, day.gpu_seconds / HOUR) for day in days] == [(1, 24), (2, 25), (3, 1)]
    assert sum(day.core_seconds for day in days) == 49 * HOUR - 1


@st.composite
def sightings(draw):
    """A few runs, each seen while running, once ended, or with another account."""
    number = draw(st.integers(1, 5))
    start, seconds = CLOCKS_GO_BACK + (number - 3) * 100_003, number**3 * 9973
    changes = draw(
        st.sampled_from(
            [
                {},
                {"cpu": None},
                {"account": "moved"},
                {"suspended_seconds": 7, "elapsed_seconds": seconds - 7},
            ]
            + [{"state": "RUNNING", "seconds": seconds // part, "cpu": None} for part in (2, 3)]
        )
    )
    return run(
        str(number), **{"start": start, "seconds": seconds, "eligible": start - 50_000} | changes
    )


@pytest.mark.django_db
@settings(max_examples=40)
@given(
    st.lists(st.lists(sightings(), max_size=5), min_size=1, max_size=5),
    st.sampled_from(["UTC", "America/New_York"]),
)
def test_any_order_overlap_and_repetition_of_loads_equals_a_rebuild(loads, zone):
    Cluster.objects.all().delete()
    cluster = Cluster.objects.create(name="c", timezone=zone)
    for runs in loads:
        store(cluster, *map(replace, runs))
    kept = rollups()
    DailyUsage.objects.update(core_seconds=1)
    upkeep.rebuild(cluster)
    assert rollups() == kept


def test_a_change_of_zone_sums_everything_again(cluster, command):
    store(cluster, run(start=20000 * DAY + HOUR))
    command("cluster", "alpha", "--timezone", "America/Los_Angeles")
    assert [str(day) for day in DailyUsage.objects.values_list("day", flat=True)] == ["2024-10-03"]
