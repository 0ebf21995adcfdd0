"""A run's report: its meters, verdict and notes."""

import json

import pytest

from jobs.models import Queue
from jobs.units import GIB
from tests.reports.job.reading import report, rules
from tests.support.data import DATA, DAY, HOUR, NOW, run, store, stored, summary

JOBSTATS = json.loads((DATA / "jobstats/expected.json").read_text())
JOBSTATS_METERS = {
    "cpu_efficiency": "cpu_pct_2024",
    "memory_efficiency": "cpu_mem_pct",
    "gpu_efficiency": "gpu_pct",
    "gpu_memory_efficiency": "gpu_mem_pct",
}
SAW_ONE_NODE = {"accounted_cpu_doubt": "one_node", "accounted_memory_doubt": "one_node"}
INNOCENT_RUNS = {
    "two threads": {"cores": 2, "cores_requested": 1, "cpu": 0.5},
    "a head job": {"name": "nf-core_rnaseq", "cpu": 0.01, "time_limit_seconds": 80 * HOUR},
    "doubtful": {"nodes": 2, "cpu": 0.25, "peak_gib": 1, **SAW_ONE_NODE},
    "unknown": {"cpu": None, "peak_gib": None},
    "over": {"cpu": 2, "peak_gib": 20},
    "brief": {"cpu": 0.4, "peak_gib": 0.1, "seconds": 40},
}


@pytest.fixture
def beside_jobstats(command):
    """Pairs of our report and what Jobstats says of the same job."""
    command("ingest", DATA / "jobstats/sacct.txt")
    reports = json.loads(command("report", *JOBSTATS, "--format", "json"))
    return zip(reports, JOBSTATS.values(), strict=True)


def note_on(job, rule):
    return next(note for note in report(job).notes if note.rule == rule)


def test_the_meters_agree_with_jobstats(beside_jobstats):
    for ours, theirs in beside_jobstats:
        for our_key, their_key in JOBSTATS_METERS.items():
            if theirs[their_key] is not None:
                assert 100 * ours[our_key] == pytest.approx(theirs[their_key], abs=0.51)


def test_the_notes_catch_what_jobstats_catches(beside_jobstats):
    for ours, theirs in beside_jobstats:
        shown = {note["rule"] for note in ours["notes"]}
        # Ours hides `cpu_low` behind `serial`, which says more.
        if "serial" in shown:
            shown.add("cpu_low")
        # Spare time and memory are left unsaid on a GPU job.
        unsaid = {"time_over", "mem_over"} if ours["gpus"] else set()
        assert shown >= set(theirs["notes"] or []) - unsaid
        if theirs["case"].startswith("healthy"):
            assert shown == set()


def test_a_sound_job_is_told_so(cluster):
    assert (
        report(stored(cluster)).verdict == "It completed, and made good use of what it asked for."
    )


@pytest.mark.parametrize("fields", INNOCENT_RUNS.values(), ids=INNOCENT_RUNS)
def test_an_innocent_job_gets_no_note(cluster, fields):
    assert rules(stored(cluster, **fields)) == []


@pytest.mark.parametrize(
    "name", ["sys/dashboard/sys/jupyter", "ondemand/sys/dashboard/sys/rstudio"]
)
def test_a_session_that_was_left_open_is_not_blamed(cluster, name):
    assert rules(stored(cluster, name=name, state="TIMEOUT", cpu=0.001)) == ["timeout_interactive"]


def test_a_job_that_ran_for_its_queues_maximum_is_not_blamed(cluster):
    Queue.objects.create(cluster=cluster, name="cpu", max_seconds=DAY)

    job = stored(cluster, state="TIMEOUT", seconds=DAY, time_limit_seconds=DAY)

    assert rules(job) == ["timeout_at_maximum"]


def test_a_cromwell_task_is_judged_like_any_job(cluster):
    assert rules(stored(cluster, name="cromwell_1a2b3c4d_align", cpu=0.5)) == ["cpu_low"]


@pytest.mark.parametrize(
    ("share", "rule"), [(0.649, "cpu_low"), (0.65, "cpu_lowish"), (0.8, "cpu_lowish")]
)
def test_the_thresholds_leave_no_gap(cluster, share, rule):
    assert rules(stored(cluster, cpu=share)) == [rule]


def test_the_thresholds_are_the_clusters_own(cluster):
    cluster.low_cpu_threshold = 0.95
    cluster.save()

    assert rules(stored(cluster)) == ["cpu_low"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"gpus": 4}, "its GPUs was not measured"),
        ({"cpu": 3.75}, "used more than it asked for"),
        ({"time_limit_seconds": 2 * HOUR + 30}, "almost none of its time limit left"),
        ({"nodes": 2, "cores": 8, "jobstats_json": summary(0.9, 0)}, "1 of its 2 nodes idle"),
    ],
)
def test_the_verdict_follows_the_meters(cluster, fields, words):
    assert words in report(stored(cluster, **fields)).verdict


def test_the_page_says_the_verdict_once(cluster, admin_client):
    job = stored(cluster, cpu=0.5, gib=64, peak_gib=2)

    page = admin_client.get(job.get_absolute_url()).text

    assert page.count("Its cores were busy only 50% of the time.") == 1


def test_a_note_says_to_keep_a_request_that_other_runs_need(cluster):
    store(cluster, run("2", gib=64, peak_gib=60))

    note = note_on(stored(cluster, gib=64, peak_gib=4), "mem_over")

    assert note.detail == "Other runs of it have needed 60 GiB per node, so do not ask for less."


def test_a_low_meter_without_advice_says_why_there_is_none(cluster):
    job = stored(cluster, state="FAILED", cpu=0.3)

    assert report(job).advice_remark.startswith("No run with the latest request has completed")


def test_advice_that_starts_from_a_later_request_says_so(cluster):
    earlier = stored(cluster, start=NOW - 3 * DAY)
    store(cluster, run("2", gib=64))

    assert "other runs now ask for 4 cores, 64 GiB" in report(earlier).advice_remark


def test_more_memory_for_two_nodes_is_said_per_node_on_both_sides(cluster):
    job = stored(cluster, state="OUT_OF_MEMORY", nodes=2, gib=16, peak_gib=7.9)

    assert "Ask for 12 GiB per node instead of 8 GiB" in note_on(job, "oom").detail


def test_a_job_that_outgrew_its_queues_nodes_is_told_so(cluster):
    Queue.objects.create(cluster=cluster, name="cpu", memory_per_node_bytes=16 * GIB)

    job = stored(cluster, state="OUT_OF_MEMORY")

    assert "takes a queue with larger nodes" in note_on(job, "oom").detail


def test_slurms_own_gpu_peak_is_a_bound_and_no_mean(cluster):
    meters = report(stored(cluster, gpus=2, accounted_gpu_peak_percent=180)).meters
    gpu = next(meter for meter in meters if meter.label == "GPU")

    assert (gpu.value, gpu.at_most) == (None, 0.9)
    assert "peak of 180%" in gpu.caption


def test_a_high_memory_peak_may_be_page_cache(cluster):
    memory = next(meter for meter in report(stored(cluster)).meters if meter.label == "Memory")

    assert "page cache" in memory.remark


def test_the_page_of_an_id_with_very_many_runs_lists_the_latest(cluster, admin_client):
    store(cluster, *(run("1", start=NOW - DAY - number * HOUR) for number in range(50)))

    page = admin_client.get("/jobs/alpha/1/")

    assert len(page.context["other_runs"]) == 20
    assert "job=1" in page.text
