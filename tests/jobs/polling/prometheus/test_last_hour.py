import pytest

from jobs.models import Job
from jobs.sources.prometheus.presets import PRESETS
from tests.jobs.polling.prometheus.samples import RUNNING_SINCE
from tests.support.data import HOUR, run, store


def running(job_id, seconds=3 * HOUR, state="RUNNING", **fields):
    return run(job_id, state=state, start=RUNNING_SINCE, seconds=seconds, cpu=None, **fields)


def last_hour():
    return Job.objects.values("idle_nodes_last_hour", "idle_gpus_last_hour").get()


UNKNOWN = {"idle_nodes_last_hour": None, "idle_gpus_last_hour": None}


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_gpu_that_went_from_busy_to_nothing_is_idle(server, poll, exporter):
    poll(server, running("11", gpus=2), exporter=exporter, source="running")
    assert Job.objects.get().idle_gpus_last_hour == 1


@pytest.mark.parametrize("exporter", ["jobstats", "slurm-job-exporter", "ceems"])
def test_only_a_node_that_stopped_working_is_idle(server, poll, exporter):
    poll(server, running("11"), running("12"), exporter=exporter, source="running")
    assert dict(Job.objects.values_list("job_id", "idle_nodes_last_hour")) == {"11": 0, "12": 1}


@pytest.mark.parametrize("job_id", ["13", "14"], ids=["in the middle", "up to now"])
def test_a_gap_in_the_metrics_is_not_idleness(server, poll, job_id):
    poll(server, running(job_id, gpus=1), source="running")
    assert last_hour() == UNKNOWN


def test_a_job_of_less_than_an_hour_is_not_judged(prometheus, poll):
    poll(prometheus, running("11", seconds=HOUR - 60, gpus=2), source="running")
    assert last_hour() == UNKNOWN


def test_a_job_that_was_suspended_is_not_judged(prometheus, poll):
    poll(prometheus, running("12", suspended_seconds=HOUR), source="running")
    assert last_hour() == UNKNOWN


def test_an_old_reading_says_nothing_about_now(prometheus, poll, cluster):
    poll(prometheus, running("12"), source="running")
    store(cluster, running("12", seconds=4 * HOUR))
    assert last_hour() == UNKNOWN


def test_a_job_that_has_ended_has_no_last_hour(prometheus, poll, cluster):
    poll(prometheus, running("12"), source="running")
    store(cluster, running("12", state="COMPLETED"))
    assert last_hour() == UNKNOWN
