import pytest

from jobs.models import Job
from jobs.sources.prometheus.presets import PRESETS
from reports.job.series import series_of
from tests.jobs.polling.prometheus.samples import GIB, LONG_SECONDS, LONG_START, START, hour_long
from tests.support.data import HOUR


def midway(series, name):
    line = series["lines"][name]
    return line[len(line) // 2]


def peak(series, name):
    return max(value for value in series["lines"][name] if value is not None)


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_preset_draws_each_gpu(server, poll, exporter):
    poll(server, hour_long("1", nodes=2, cores=8, gpus=2), exporter=exporter)
    assert midway(series_of(Job.objects.get())["gpu"], "n1 GPU 0") == 80


@pytest.mark.parametrize("exporter", ["jobstats", "slurm-job-exporter", "ceems"])
def test_a_run_that_starts_at_no_round_time_is_drawn(server, poll, exporter):
    poll(server, hour_long("1", start=START + 7, seconds=HOUR - 7), exporter=exporter)
    assert midway(series_of(Job.objects.get())["cpu"], "n2") == 1


def test_a_short_spike_is_on_the_chart(server, poll):
    poll(server, hour_long("1"))
    assert peak(series_of(Job.objects.get())["memory"], "n1") == 8 * GIB


def test_a_run_of_six_days_is_drawn(server, poll):
    poll(server, hour_long("9", start=LONG_START, seconds=LONG_SECONDS))
    assert midway(series_of(Job.objects.get())["memory"], "n1") == 2 * GIB


def test_many_nodes_are_drawn_as_a_spread(prometheus, poll):
    poll(prometheus, hour_long("6", nodes=12, cores=48))
    cpu = series_of(Job.objects.get())["cpu"]
    spread = {name: midway(cpu, name) for name in cpu["lines"]}
    assert spread == {"lowest": 0, "mean": 1.38, "highest": 2.75}


def test_charts_outlive_the_server_once_they_were_viewed(prometheus, poll, cluster, admin_client):
    poll(prometheus, hour_long("1"))
    admin_client.get("/jobs/alpha/1/series/")
    cluster.prometheus_url = ""
    cluster.save()
    assert "How many cores were busy?" in admin_client.get("/jobs/alpha/1/series/").text
