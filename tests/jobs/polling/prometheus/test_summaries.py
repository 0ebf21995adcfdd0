import pytest

from jobs.models import Job
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.summary import GpuUse, NodeUse, Summary
from tests.jobs.polling.prometheus.samples import (
    GIB,
    LONG_SECONDS,
    LONG_START,
    SECOND_START,
    START,
    hour_long,
)
from tests.support.data import HOUR

MEASURE_NODES = ["jobstats", "slurm-job-exporter", "ceems"]


def stored_summary():
    return Summary.from_json(Job.objects.get().prometheus_json)


@pytest.mark.parametrize("exporter", MEASURE_NODES)
def test_a_preset_gives_each_nodes_totals_with_shared_memory(server, poll, exporter):
    poll(server, hour_long("1", nodes=2, cores=8), exporter=exporter)
    sizes = {"cores": 4, "memory_used_bytes": 8 * GIB, "memory_limit_bytes": 16 * GIB}
    assert stored_summary().nodes == [
        NodeUse("n1", cpu_seconds=pytest.approx(3 * HOUR), **sizes),
        NodeUse("n2", cpu_seconds=pytest.approx(HOUR), **sizes),
    ]


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_preset_gives_each_gpus_totals(server, poll, exporter):
    poll(server, hour_long("1", nodes=2, cores=8, gpus=2), exporter=exporter)
    sizes = {"memory_used_bytes": 20 * GIB, "memory_total_bytes": 80 * GIB}
    assert stored_summary().gpus == [
        GpuUse(
            "n1",
            "0",
            utilization_percent=pytest.approx(80),
            **sizes,
            peak_percent=80,
            last_work_seconds=HOUR,
        ),
        GpuUse("n1", "1", utilization_percent=0, **sizes, peak_percent=0, last_work_seconds=0),
    ]


@pytest.mark.parametrize("exporter", PRESETS)
def test_a_preset_tells_mig_slices_apart(server, poll, exporter):
    poll(server, hour_long("2", gpus=2), exporter=exporter)
    percents = {gpu.gpu: gpu.utilization_percent for gpu in stored_summary().gpus}
    assert percents == pytest.approx({"0.3": 90, "0.4": 10})


def test_cache_that_could_be_shared_memory_leaves_the_peak_to_accounting(prometheus, poll):
    poll(prometheus, hour_long("8"), exporter="ceems")
    job = Job.objects.get()
    assert job.memory_source == "accounting"
    assert job.cpu_source == "prometheus"


def test_two_runs_of_one_job_are_kept_apart(server, poll):
    poll(server, hour_long("3", state="REQUEUED"), hour_long("3", start=SECOND_START))
    assert [job.cpu_efficiency for job in Job.objects.order_by("start")] == [1, 0.25]


def test_a_counter_that_was_reset_is_added_up(server, poll):
    poll(server, hour_long("4"))
    assert Job.objects.get().cpu_efficiency == pytest.approx(0.5, abs=0.01)


def test_an_old_gpu_exporter_is_read_only_on_the_jobs_own_nodes(server, poll):
    poll(server, hour_long("5", gpus=1, node_list="n9"))
    assert Job.objects.get().gpu_efficiency == 0.55


def test_a_run_of_six_days_keeps_its_one_spike(server, poll):
    poll(server, hour_long("9", start=LONG_START, seconds=LONG_SECONDS))
    assert Job.objects.get().memory_used_bytes == 8 * GIB


def test_series_that_cover_little_of_a_run_give_way_to_accounting(server, poll):
    poll(server, hour_long("1", seconds=5 * HOUR, nodes=2, cores=8, gpus=2))
    job = Job.objects.get()
    assert job.cpu_source == "accounting"
    assert job.gpu_efficiency is None


def test_a_gap_in_one_of_a_gpus_series_loses_nothing(server, poll):
    poll(server, hour_long("7", gpus=1), exporter="dcgm")
    assert Job.objects.get().gpu_efficiency == pytest.approx(0.8)


def test_a_task_with_no_number_of_its_own_gets_no_other_jobs_series(prometheus, poll):
    poll(prometheus, hour_long("_3", raw_id=""))
    assert Job.objects.get().cpu_source == "accounting"


def test_a_running_job_is_refreshed(prometheus, poll):
    running = hour_long("1", state="RUNNING", seconds=1200, nodes=2, cores=8, cpu=None)
    poll(prometheus, running, source="running")
    assert Job.objects.get().cpu_efficiency == 0.5


def test_fifty_runs_take_no_more_requests_than_one(prometheus, poll):
    runs = [hour_long("3", submit=START - number) for number in range(50)]
    assert poll(prometheus, *runs).message == "50 runs in 5 requests"


def test_a_batch_that_is_too_long_for_victoria_metrics_is_halved(victoria_metrics, poll):
    runs = [hour_long("3", submit=START - number) for number in range(50)]
    poll(victoria_metrics, *runs)
    assert Job.objects.filter(cpu_efficiency=1).count() == 50


def test_with_no_data_the_page_shows_accounting_and_says_why(prometheus, poll, admin_client):
    poll(prometheus, hour_long("77", gpus=1, name='x"} or up{a="', node_list='x"}|.*'))
    job = Job.objects.get()
    assert job.cpu_source == "accounting"
    assert "Prometheus has no data for it" in admin_client.get(job.get_absolute_url()).text


def test_a_run_of_one_scrape_is_not_asked_about(prometheus, poll):
    poll(prometheus, hour_long("78", seconds=20))
    assert Job.objects.get().prometheus_status == "short"
