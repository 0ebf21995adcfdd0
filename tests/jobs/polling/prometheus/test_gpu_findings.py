"""Each way of wasting a GPU, from each family of exporters on a real server."""

import json

import pytest

from jobs.models import Job
from jobs.sources.prometheus.presets import PRESETS
from reports.idle.running import idle_runs
from tests.jobs.polling.prometheus.samples import RUNNING_SINCE, START
from tests.support.data import HOUR, run

# Each job, how it ended, and the rule that should give its verdict.
CASES = {
    "21": ({"state": "TIMEOUT"}, "gpu_stopped"),
    "22": ({"state": "TIMEOUT"}, "gpu_hung"),
    "23": ({"state": "CANCELLED"}, "gpu_hung"),
    "24": ({"state": "TIMEOUT"}, "timeout"),
    "25": ({"state": "TIMEOUT"}, "timeout"),
    "26": ({}, "gpu_too_large"),
    "27": ({"state": "TIMEOUT"}, "gpu_serving"),
    "28": ({}, "gpu_idle"),
    "29": ({"state": "FAILED", "exit_code": 1}, "gpu_memory_full"),
    "30": ({"cpu": 0.99}, "gpu_starved"),
    "31": ({"state": "TIMEOUT"}, "timeout"),
}


def on_a_gpu(job_id, **fields):
    usual = {"gpus": 1, "gpu_type": "h100", "cpu": 0.3, "time_limit_seconds": 2 * HOUR + 600}
    return run(job_id, start=START, name=f"job{'x' * int(job_id)}", **usual | fields)


@pytest.mark.parametrize("exporter", PRESETS)
def test_each_finding_is_named_and_healthy_runs_are_left_alone(server, poll, command, exporter):
    runs = [on_a_gpu(job_id, **fields) for job_id, (fields, _) in CASES.items()]
    poll(server, on_a_gpu("99", gpu_type="1g.10gb"), *runs, exporter=exporter)

    reports = {
        row["job_id"]: row for row in json.loads(command("report", *CASES, "--format", "json"))
    }
    first_rules = {job_id: report["notes"][0]["rule"] for job_id, report in reports.items()}
    assert first_rules == {job_id: rule for job_id, (_, rule) in CASES.items()}
    given_more_time = [job_id for job_id in CASES if "--time" in str(reports[job_id]["next_time"])]
    assert given_more_time == ["24", "25", "31"]
    for job in Job.objects.filter(job_id__in=["21", "22"]):
        assert job.stalled_seconds == pytest.approx(1.5 * HOUR, abs=60)


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_session_is_told_how_long_it_sat_idle(prometheus, poll, command, exporter):
    poll(prometheus, on_a_gpu("21", state="TIMEOUT", is_session=True), exporter=exporter)
    [report] = json.loads(command("report", "21", "--format", "json"))
    assert report["notes"][0]["rule"] == "session_idle"
    assert report["verdict"].endswith("which cost 6 SU.")


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_hang_is_caught_while_it_lasts(prometheus, poll, exporter):
    running = run("32", "RUNNING", RUNNING_SINCE, seconds=3 * HOUR, cpu=None, gpus=1)
    poll(prometheus, running, exporter=exporter, source="running")
    [idle] = idle_runs(Job.objects.all())
    assert (idle.is_hung, idle.idle_gpus) == (True, 1)


def test_a_run_that_completed_did_not_hang(prometheus, poll):
    poll(prometheus, on_a_gpu("22"))
    assert Job.objects.get().gpu_finding == ""


@pytest.mark.parametrize("exporter", PRESETS)
def test_the_gpus_meter_gives_the_energy(prometheus, poll, command, exporter):
    poll(prometheus, on_a_gpu("22", state="TIMEOUT"), exporter=exporter)
    [row] = json.loads(command("jobs", "--format", "json"))
    # Half an hour at 600 W, and an hour and a half at 120 W.
    assert row["energy_kwh"] == pytest.approx(0.48, rel=0.02)
    assert row["energy_source"] == "gpus_only"
