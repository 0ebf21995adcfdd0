"""What is advised, and what is not."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster
from jobs.units import GIB, MIB
from reports.advice.engine.history import Advice
from reports.periods import Period, today
from tests.reports.advice.habits import habit, lines, only_workload
from tests.support.data import DAY, HOUR, NOW, run, store, summary

STEP = "nf-ALIGN_(1)"


def test_one_run_is_enough_and_the_advice_says_so(cluster):
    habit(cluster, count=1, gib=64, peak_gib=10)
    workload = only_workload(cluster)
    assert workload.advice == Advice(memory_bytes=14 * GIB)
    assert "one completed run" in workload.sureness


def test_headroom_shrinks_as_runs_accumulate(cluster):
    habit(cluster, count=40, gib=64, peak_gib=10)
    assert only_workload(cluster).advice == Advice(memory_bytes=13 * GIB)


def test_cores_are_cut_to_those_that_are_busy_with_time_for_a_longer_run(cluster):
    habit(cluster, cores=32, cpu=4 / 32, seconds=4 * HOUR)
    assert only_workload(cluster).advice == Advice(cores=4, seconds=10 * HOUR)


def test_cores_are_not_cut_if_the_longer_run_would_pass_the_queues_limit(cluster):
    cluster.queues.create(name="cpu", max_seconds=5 * HOUR)
    habit(cluster, cores=32, cpu=4 / 32, seconds=4 * HOUR)
    assert only_workload(cluster).advice is None


@pytest.mark.parametrize(
    "fields", [{"state": "CANCELLED"}, {"state": "FAILED"}, {"start": NOW - 200 * DAY}]
)
def test_every_known_run_fits_whatever_its_state_or_age(cluster, fields):
    habit(cluster, hours_ago=50, gib=64, peak_gib=8)
    store(cluster, run("99", name="fit", gib=64, peak_gib=25, **fields))
    week = Period.named("7d", today([cluster]))
    assert only_workload(cluster, week).advice.memory_bytes > 25 * GIB


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({}, "suits its most demanding runs"),
        ({"state": "FAILED", "peak_gib": 1}, "has completed"),
        ({"seconds": 20, "peak_gib": 1}, "less than a minute"),
        ({"cpu": None, "peak_gib": None}, "not measured"),
        ({"name": "interactive", "cpu": 0.01}, "waits for a person"),
        ({"name": "nextflow-head", "cpu": 0.01}, "head job"),
        ({"peak_gib": 20}, "suits its most demanding runs"),
    ],
)
def test_the_true_reason_is_given_for_no_advice(cluster, fields, why):
    habit(cluster, **fields)
    workload = only_workload(cluster)
    assert workload.advice is None
    assert why in workload.why_none


def test_a_script_that_completed_idle_is_cut_only_once_that_is_its_habit(cluster):
    habit(cluster, count=1, cpu=0.0001)
    assert "do not show what the work needs" in only_workload(cluster).why_none
    habit(cluster, count=5, cpu=0.0001)
    assert only_workload(cluster).advice.cores == 1


def test_a_doubtful_figure_is_no_ground_for_a_cut(cluster):
    habit(cluster, cores=32, cpu=0.01, accounted_cpu_doubt="one_node")
    assert only_workload(cluster).advice is None


def test_idle_nodes_are_dropped(cluster):
    measured = summary(0.95, 0)
    habit(cluster, count=3, nodes=2, cores=8, gib=32, jobstats_json=measured)
    assert lines(cluster)[0] == "#SBATCH --nodes=1 --ntasks=4"


def test_idle_gpus_are_dropped_and_the_memory_is_stated(cluster):
    habit(cluster, count=3, gpus=2, gpu_type="a100", jobstats_json=summary(0.9, gpus=[90, 0]))
    assert lines(cluster) == ["#SBATCH --gres=gpu:a100:1", "#SBATCH --mem=16G"]


def test_a_death_for_memory_raises_it_by_half(cluster):
    habit(cluster, count=2, state="OUT_OF_MEMORY", peak_gib=16)
    workload = only_workload(cluster)
    assert workload.advice == Advice(memory_bytes=24 * GIB)
    assert "2 runs ran out of memory" in workload.sureness


def test_an_old_death_calls_for_no_more_but_still_prevents_a_cut(cluster):
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", start=NOW - 90 * DAY, peak_gib=3))
    habit(cluster, peak_gib=3)
    assert only_workload(cluster).advice is None


def test_after_a_death_everything_that_earlier_runs_outgrew_is_raised(cluster):
    habit(cluster, count=5, seconds=8 * HOUR, gib=64, peak_gib=40)
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", seconds=HOUR, peak_gib=16))
    assert only_workload(cluster).advice == Advice(memory_bytes=50 * GIB, seconds=11 * HOUR)


def test_a_longer_limit_stays_within_the_qos(cluster):
    cluster.qos_levels.create(name="normal", limits={"maxwall": "04:00:00"})
    habit(cluster, count=1, state="TIMEOUT", seconds=3 * HOUR, time_limit_seconds=3 * HOUR)
    assert lines(cluster) == ["#SBATCH --time=04:00:00"]


def test_another_queue_is_named_where_this_one_cannot_hold_the_job(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=16 * GIB)
    cluster.queues.create(name="gpu", memory_per_node_bytes=512 * GIB, gpus_per_node=4)
    cluster.queues.create(name="large", memory_per_node_bytes=512 * GIB)
    habit(cluster, count=1, state="OUT_OF_MEMORY", peak_gib=16)
    assert lines(cluster) == ["#SBATCH --partition=large", "#SBATCH --mem=24G"]


def test_nothing_is_advised_that_no_queue_holds(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=16 * GIB)
    habit(cluster, count=1, state="OUT_OF_MEMORY", peak_gib=16)
    assert "No queue" in only_workload(cluster).why_none


def test_memory_for_each_core_never_rounds_up_past_the_node(cluster):
    cluster.queues.create(name="cpu", memory_per_node_bytes=128 * GIB)
    died = run(state="OUT_OF_MEMORY", nodes=2, cores=6, gib=200, peak_gib=100)
    store(cluster, died)
    assert lines(cluster) == ["#SBATCH --mem-per-cpu=43690M"]


USES = st.fixed_dictionaries(
    {
        "seconds": st.integers(1, 20 * HOUR),
        "cpu": st.floats(0.01, 1),
        "peak_gib": st.floats(0.01, 64),
        "state": st.sampled_from(["COMPLETED", "COMPLETED", "FAILED", "CANCELLED"]),
    }
)


@settings(max_examples=40)
@given(uses=st.lists(USES, min_size=1, max_size=6), name=st.sampled_from(["fit", STEP]))
def test_every_run_would_have_fitted_the_advice_and_none_saves_more_than_its_charge(db, uses, name):
    cluster = Cluster.objects.create(name=f"c{Cluster.objects.count()}", timezone="UTC")
    request = {"name": name, "cores": 16, "gib": 64, "time_limit_seconds": DAY}
    store(cluster, *(run(str(n), **request, **use) for n, use in enumerate(uses)))
    workload = only_workload(cluster)
    advised = (workload.advice or Advice()).applied_to(workload.request)
    for use in uses:
        slowdown = max(use["cpu"] * 16 / advised.cores, 1)
        assert use["peak_gib"] * GIB <= advised.node_memory_bytes + MIB
        assert use["seconds"] * slowdown <= advised.seconds
    assert 0 <= workload.charges.avoidable_service_units <= workload.charges.service_units
