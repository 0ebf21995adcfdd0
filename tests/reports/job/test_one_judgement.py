"""The verdict, the meters, the notes, the filter and the advised lines never disagree."""

from django.db import transaction
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from jobs.models import Job
from reports.display.formatting import duration, size
from reports.job.next_request import advised_request
from reports.notes import judgement
from tests.reports.job.reading import report
from tests.support.data import DAY, NOW, run, store, summary

LOW_IN_SQL = {
    "CPU": judgement.CPU_IS_LOW,
    "Memory": judgement.MEMORY_IS_LOW,
    "GPU": judgement.GPU_IS_LOW,
    "Time": judgement.TIME_IS_LOW,
}
# A warning about one of these is on a run only if its meter is marked low.
METER_OF_WARNING = {
    "cpu_idle": "CPU",
    "node_idle": "CPU",
    "serial": "CPU",
    "cpu_low": "CPU",
    "gpu_idle": "GPU",
    "gpu_low": "GPU",
    "gpu_low_interactive": "GPU",
    "time_over_severe": "Time",
}
PRAISE = ("good use", "nothing calls for a change", "nothing looks wrong")

SHARES = st.sampled_from([0.9, 0.001, 0.05, 0.25, 0.5, 0.649, 0.65, 0.99, 1.3])
STATES = st.sampled_from(
    ["COMPLETED", "COMPLETED", "COMPLETED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "RUNNING"]
)


@st.composite
def workloads(draw):
    """One request, and what each of up to three runs did with it."""
    nodes = draw(st.sampled_from([1, 1, 2]))
    node_cores = draw(st.sampled_from([4, 1, 2, 32]))
    node_gib = draw(st.sampled_from([16, 2, 200]))
    gpus = draw(st.sampled_from([0, 0, 2]))
    limit_seconds = draw(st.sampled_from([4 * 3600, 400, 2 * DAY]))
    request = {
        "name": draw(st.sampled_from(["relax", "nf-ALIGN_(a)", "bash", "nextflow"])),
        "nodes": nodes,
        "cores": nodes * node_cores,
        "cores_requested": draw(st.sampled_from([nodes * node_cores, 1])),
        "gib": nodes * node_gib,
        "gpus": gpus,
        "time_limit_seconds": limit_seconds,
    }
    runs = []
    for number in range(draw(st.integers(1, 3))):
        seconds = max(int(limit_seconds * min(draw(SHARES), 1)), 1)
        peak_gib = node_gib * draw(SHARES)
        use = {
            "state": draw(STATES),
            "start": NOW - (12 - 3 * number) * DAY,
            "seconds": seconds,
            "cpu": draw(SHARES | st.none()),
            "peak_gib": peak_gib,
            "exit_code": draw(st.sampled_from([1, 137])),
            "accounted_cpu_doubt": draw(st.sampled_from(["", "", "", "killed_step"])),
        }
        if draw(st.booleans()):
            use["jobstats_json"] = summary(
                *(draw(SHARES) for _ in range(nodes)),
                gpus=[100 * min(draw(SHARES), 1) for _ in range(gpus)],
                seconds=seconds,
                cores=node_cores,
                gib=node_gib,
                peak_gib=peak_gib,
            )
        runs.append(run(str(number + 1), **request, **use))
    return runs


def low_meters(shown):
    return {meter.label for meter in shown.meters if meter.flag == "low"}


def check_the_filter_follows_the_meters(shown):
    itself = Job.objects.filter(pk=shown.job.pk)
    low_in_sql = {label for label, is_low in LOW_IN_SQL.items() if itself.filter(is_low).exists()}
    assert low_in_sql == low_meters(shown)
    assert itself.filter(judgement.IS_INEFFICIENT).exists() == bool(low_meters(shown) - {"Time"})


def check_the_notes_follow_the_meters(shown):
    for note in shown.notes:
        if note.rule in METER_OF_WARNING:
            assert METER_OF_WARNING[note.rule] in low_meters(shown), note.text


def check_praise_means_nothing_to_change(shown):
    if any(words in shown.verdict for words in PRAISE):
        assert not low_meters(shown)
        assert not shown.notes
        assert not shown.snippet


def check_the_notes_name_the_advised_amounts(shown):
    advised = advised_request(shown.job, shown.workload)
    for note in shown.notes:
        if " instead of " in note.text and "iB" in note.text:
            assert shown.snippet
            assert f"for {size(advised.node_memory_bytes)} " in note.text
        if "A limit of" in note.text:
            assert shown.snippet
            assert f"A limit of {duration(advised.seconds)} " in note.text
        if "do not ask for less" in note.text:
            assert advised.node_memory_bytes >= shown.job.node_memory_limit_bytes
        if "do not lower the limit" in note.text:
            assert advised.seconds >= shown.job.time_limit_seconds


def check_what_ran_out_is_not_cut(shown):
    job = shown.job
    advised = advised_request(job, shown.workload)
    if job.cause_of_death == "memory":
        assert advised.node_memory_bytes >= job.node_memory_limit_bytes
    if job.cause_of_death == "time" and job.elapsed_seconds >= 0.99 * job.time_limit_seconds:
        assert advised.seconds >= job.time_limit_seconds


# Shrinking a failure would store thousands of runs, one workload at a time.
@settings(max_examples=80, phases=[Phase.generate])
@given(workloads())
def test_every_part_of_a_report_agrees_with_the_others(cluster, runs):
    with transaction.atomic():
        store(cluster, *runs)
        for job in Job.objects.all():
            shown = report(job)
            check_the_filter_follows_the_meters(shown)
            check_the_notes_follow_the_meters(shown)
            check_praise_means_nothing_to_change(shown)
            check_the_notes_name_the_advised_amounts(shown)
            check_what_ran_out_is_not_cut(shown)
        transaction.set_rollback(True)
