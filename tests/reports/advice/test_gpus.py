"""What is advised for GPUs, and what it would have saved."""

import json

import pytest
from django.db.models import Q

from jobs.models import Job
from jobs.sources.summary import GpuUse, Stall, Summary
from jobs.units import GIB
from reports.advice.engine.history import Advice
from reports.advice.workloads import workloads_in
from reports.job.parts import folded_gpus, gpu_rows
from reports.periods import Period
from tests.reports.advice.habits import habit, lines, only_workload
from tests.support.data import HOUR, run, store, stored


def on_gpus(*percents, gib=40, stall=None, **fields):
    """Slurm bills 1 for each of the 4 cores, and 100 for each GPU."""
    gpus = [
        GpuUse("g1", str(number), percent, gib * GIB if percent else 0, 80 * GIB)
        for number, percent in enumerate(percents)
    ]
    measured = Summary([], gpus, stall=stall).to_json()
    billing = 4 + 100 * len(percents)
    usual = {"gpus": len(gpus), "gpu_type": "h100", "billing": billing, "cpu": 0.5}
    return usual | {"prometheus_json": measured} | fields


def by_accounting(peak_percent, gpu_memory_bytes, gpus=1, **fields):
    peaks = {
        "accounted_gpu_peak_percent": peak_percent,
        "accounted_gpu_memory_bytes": gpu_memory_bytes,
    }
    return {"gpus": gpus, "gpu_type": "a100", **peaks, **fields}


def test_idle_gpus_are_priced_by_the_recorded_billing(cluster):
    habit(cluster, 3, **on_gpus(90, 0, 0, 0))
    workload = only_workload(cluster)
    assert workload.advice == Advice(gpus=1)
    assert workload.charges.avoidable_service_units == pytest.approx(3 * 2 * 300)


def test_what_was_billed_for_memory_is_not_saved_by_fewer_gpus(cluster):
    store(cluster, run("99", name="other", user="ana", gpus=1, gpu_type="h100", billing=104))
    habit(cluster, 3, **on_gpus(90, 0, 0, 0, billing=4 + 400 + 200))
    [workload] = workloads_in(Q(user="wren"), [cluster], Period())
    assert workload.charges.avoidable_service_units == pytest.approx(3 * 2 * 300)


def test_work_that_never_uses_its_gpus_is_sent_to_a_queue_without_them(cluster):
    cluster.queues.create(name="plain", memory_per_node_bytes=256 * GIB, gpus_per_node=0)
    habit(cluster, 2, **on_gpus(0, 0))
    assert lines(cluster)[:2] == [
        "#SBATCH --partition=plain",
        "# Remove the option that asks for GPUs.",
    ]
    assert only_workload(cluster).charges.avoidable_service_units == pytest.approx(2 * 2 * 200)


@pytest.mark.parametrize(("runs", "advice"), [(1, None), (2, Advice(gpus=1))])
def test_with_no_such_queue_known_it_keeps_one_gpu(cluster, runs, advice):
    habit(cluster, runs, **on_gpus(0, 0, 0, 0))
    assert only_workload(cluster).advice == advice


def test_starved_gpus_get_cores_up_to_the_nodes_share_and_no_saving_is_claimed(cluster):
    cluster.queues.create(name="cpu", cores_per_node=24, gpus_per_node=4)
    habit(cluster, 2, **on_gpus(25, 25, cpu=0.99))
    assert "#SBATCH --cpus-per-gpu=6" in lines(cluster)
    assert only_workload(cluster).charges.avoidable_service_units == 0


def test_light_work_is_offered_a_slice_with_time_to_run_slower(cluster):
    store(cluster, run("99", name="other", user="ana", gpus=1, gpu_type="1g.10gb", billing=18))
    habit(cluster, 4, **on_gpus(10, gib=4))
    [workload] = workloads_in(Q(user="wren"), [cluster], Period())
    assert workload.snippet.lines == [
        "#SBATCH --gres=gpu:1g.10gb:1",
        "#SBATCH --mem=16G",
        "#SBATCH --time=05:00:00",
    ]
    slowdown = 1 + 0.1 * (80 * GIB / 10e9 - 1)
    assert workload.charges.avoidable_service_units == pytest.approx(8 * (104 - 18 * slowdown))


@pytest.mark.parametrize(("state", "avoidable"), [("TIMEOUT", 10 * 104), ("COMPLETED", 0)])
def test_the_time_after_its_gpus_stopped_is_avoidable_and_it_gets_no_more(
    cluster, state, avoidable
):
    stopped = on_gpus(16, stall=Stall(2 * HOUR, is_spin=False), time_limit_seconds=12 * HOUR)
    habit(cluster, 1, state=state, seconds=12 * HOUR, **stopped)
    workload = only_workload(cluster)
    assert workload.advice is None
    assert workload.charges.avoidable_service_units == pytest.approx(avoidable)
    assert ("held for 10 h" in workload.fix) is bool(avoidable)


def test_a_run_with_its_gpu_memory_full_is_told_of_a_larger_model(cluster, command):
    store(cluster, run("9", queue="large", gpus=1, gpu_type="h200"))
    store(cluster, run("1", "FAILED", exit_code=1, **on_gpus(80, gib=79)))
    [report] = json.loads(command("report", "1", "--format", "json"))
    assert "the h200 in the large queue, which has 131 GiB" in report["notes"][0]["text"]


@pytest.mark.parametrize("measured_first", [True, False])
def test_slurms_zeros_are_an_idle_gpu_only_on_a_model_that_it_measures(cluster, measured_first):
    measured = run("1", **by_accounting(90, GIB))
    zeros = [run("2", **by_accounting(0, 0)), run("3", **by_accounting(0, 0, gpu_type="v100"))]
    for one in [measured, *zeros] if measured_first else [*zeros, measured]:
        store(cluster, one)
    assert dict(Job.objects.values_list("job_id", "idle_gpus")) == {"1": None, "2": 1, "3": None}


def test_a_summed_peak_bounds_the_mean(cluster, command):
    job = stored(cluster, **by_accounting(92, GIB, gpus=8))
    assert (job.gpu_efficiency, job.gpu_efficiency_at_most) == (None, pytest.approx(0.115))
    assert "at most 12%" in command("report", "1")


def test_like_gpus_are_folded_into_one_row(cluster):
    rows = folded_gpus(gpu_rows(stored(cluster, **on_gpus(91, 0, 93, 92))))
    assert [row.label for row in rows] == ["g1 GPU 1", "3 GPUs on g1"]


def test_a_healthy_gpu_job_is_not_told_of_spare_memory_or_time(cluster, command):
    spare = {"gib": 256, "peak_gib": 20, "time_limit_seconds": 5 * HOUR}
    store(cluster, run("1", **on_gpus(90) | spare))
    [report] = json.loads(command("report", "1", "--format", "json"))
    assert report["notes"] == []


def test_the_time_for_which_gpus_hung_is_unused(cluster):
    hung = on_gpus(99, stall=Stall(HOUR // 2, is_spin=True))
    assert stored(cluster, state="TIMEOUT", **hung).unused_micro_su == 1.5 * 104e6


def test_a_clusters_page_gives_its_gpu_interruptions(cluster, admin_client):
    store(
        cluster,
        run("1", gpus=8),
        run("2", "NODE_FAIL", gpus=4),
        run("3", "PREEMPTED"),
        run("4", "TIMEOUT", **on_gpus(99, 99, stall=Stall(HOUR, is_spin=True))),
    )
    interruptions = admin_client.get("/clusters/alpha/").context["use"].runs.interruptions
    assert interruptions.causes == [("Ended by a node's failure", 1, 8), ("Seen to hang", 1, 4)]
    assert interruptions.gpu_hours_between == 14


def test_seven_slices_are_seven_gpus_and_one_card(cluster, command):
    store(cluster, *(run(str(n), gpus=1, gpu_type="a100_1g.10gb") for n in range(7)))
    question = ["--by", "cluster", "--show", "gpu_hours,card_hours", "--format", "json"]
    [row] = json.loads(command("explore", *question))
    assert (row["gpu_hours"], row["card_hours"]) == (14, 2)
