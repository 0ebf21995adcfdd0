"""What is advised, and what is not."""

import json
from dataclasses import asdict

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster
from jobs.sources.summary import GpuUse, Summary
from jobs.units import GIB, MIB
from reports.advice.engine.history import Advice
from reports.models.forecasts import QueueOutlook
from reports.periods import Period, today
from reports.waiting.outlook import CommonSize
from tests.reports.advice.habits import habit, lines, only_workload
from tests.support.data import DAY, HOUR, NOW, run, store, summary

STEP = "nf-ALIGN_(1)"


@pytest.mark.parametrize(("runs", "gib", "cores"), [(1, 32, 16), (3, 16, 8), (15, 4, 2)])
def test_a_cut_grows_with_the_evidence_and_leaves_the_time_limit(cluster, runs, gib, cores):
    request = {"gib": 64, "cores": 32, "time_limit_seconds": 12 * HOUR}
    habit(cluster, count=runs, seconds=300, peak_gib=0.3, cpu=1 / 32, **request)
    assert only_workload(cluster).advice == Advice(cores=cores, memory_bytes=gib * GIB)


def test_the_words_give_the_very_size_that_the_lines_do(cluster):
    habit(cluster, 40, peak_gib=11)
    assert lines(cluster) == ["#SBATCH --mem=12800M"]
    assert only_workload(cluster).fix == "Ask for 12.5 GiB instead of 16 GiB."


def test_a_second_cut_still_goes_by_the_first_request(cluster):
    habit(cluster, count=1, gib=64, peak_gib=1)
    habit(cluster, count=2, first_id=50, hours_ago=100, gib=32, peak_gib=1)
    assert only_workload(cluster).advice == Advice(memory_bytes=16 * GIB)


def test_headroom_shrinks_as_runs_accumulate(cluster):
    habit(cluster, count=40, gib=64, peak_gib=10)
    assert only_workload(cluster).advice == Advice(memory_bytes=12 * GIB)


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


def test_after_a_fatal_cut_the_whole_request_goes_back(cluster):
    habit(cluster, count=5, seconds=8 * HOUR, gib=64, peak_gib=40)
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", seconds=HOUR, peak_gib=16))
    assert only_workload(cluster).advice == Advice(memory_bytes=64 * GIB, seconds=10 * HOUR)


def test_a_death_after_several_cuts_goes_back_to_before_them_all_and_says_so(cluster, command):
    for step, gib in enumerate([16, 8, 4]):
        habit(cluster, 2, first_id=10 * step, hours_ago=200 - 10 * step, gib=gib, peak_gib=0.5)
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", gib=4, peak_gib=4))
    [report] = json.loads(command("report", "99", "--format", "json"))
    assert report["next_time"] == ["#SBATCH --mem=16G"]
    assert "The cause is the cut from 16 GiB." in report["notes"][0]["text"]
    assert only_workload(cluster).charges.avoidable_service_units == 0


def test_a_timeout_after_a_cut_in_cores_goes_back_to_the_cores(cluster):
    habit(cluster, 5, cores=16, cpu=1 / 8, time_limit_seconds=3 * HOUR)
    slowed = {"cores": 2, "seconds": 3 * HOUR, "time_limit_seconds": 3 * HOUR}
    store(cluster, run("99", "TIMEOUT", name="fit", **slowed))
    assert only_workload(cluster).advice == Advice(cores=16)


def test_a_run_that_died_is_told_to_cut_nothing(cluster):
    request = {"cores": 16, "cpu": 1 / 16, "time_limit_seconds": DAY}
    habit(cluster, 1, seconds=900, peak_gib=4, **request)
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", seconds=720, peak_gib=16, **request))
    assert only_workload(cluster).advice == Advice(memory_bytes=24 * GIB)


@pytest.mark.parametrize(
    ("peak_gib", "advice"), [(0.5, None), (6, Advice(memory_bytes=10.5 * GIB))]
)
def test_after_going_back_nothing_is_cut_until_the_large_input_is_seen(cluster, peak_gib, advice):
    habit(cluster, 10, gib=16, peak_gib=0.5)
    habit(cluster, 1, 50, hours_ago=150, state="OUT_OF_MEMORY", gib=2, peak_gib=2)
    habit(cluster, 1, 60, hours_ago=100, gib=16, peak_gib=peak_gib)
    assert only_workload(cluster).advice == advice


def test_a_run_that_was_killed_is_never_told_that_its_request_suits(cluster, command):
    store(cluster, run("99", "OUT_OF_MEMORY", name="fit", start=NOW - 90 * DAY, peak_gib=16))
    habit(cluster)
    [report] = json.loads(command("report", "99", "--format", "json"))
    assert report["advice_remark"].endswith("ask for more than it had.")


def test_a_limit_that_has_always_sufficed_is_not_raised(cluster):
    habit(cluster, 3, seconds=3 * HOUR, time_limit_seconds=4 * HOUR)
    habit(cluster, 3, 50, hours_ago=100, seconds=2 * HOUR + 600, time_limit_seconds=9000)
    assert only_workload(cluster).advice is None


def test_idle_gpus_that_hold_a_model_are_kept(cluster):
    gpus = [GpuUse("n0", str(n), 0 if n else 90, 74 * GIB, 80 * GIB) for n in range(4)]
    habit(cluster, 6, gpus=4, jobstats_json=Summary([], gpus).to_json())
    assert only_workload(cluster).advice is None


def test_the_cores_of_a_job_with_a_share_of_a_gpu_are_kept(cluster):
    habit(cluster, cores=8, cpu=0.1, asks_for_gpu=True)
    assert only_workload(cluster).advice is None


def test_a_chain_of_restarts_is_given_no_more_time(cluster, command):
    link = {"seconds": DAY, "time_limit_seconds": DAY, "request_form": "singleton"}
    store(cluster, run("1", "TIMEOUT", start=NOW - 2 * DAY, **link))
    [report] = json.loads(command("report", "1", "--format", "json"))
    assert (report["next_time"], report["advice_remark"]) == ([], None)
    assert "chain of restarts" in report["verdict"]


def test_a_resumed_job_is_given_time_for_the_sum_of_its_runs(cluster):
    request = {"cores": 8, "cpu": 0.25, "time_limit_seconds": 13 * HOUR}
    store(cluster, run("7", "PREEMPTED", NOW - 3 * DAY, seconds=9 * HOUR, **request))
    store(cluster, run("7", "COMPLETED", NOW - 2 * DAY, seconds=3 * HOUR, **request))
    advice = only_workload(cluster).advice
    assert advice.cores == 4
    assert advice.seconds >= 15 * HOUR


@pytest.mark.parametrize(
    ("name", "hours_apart", "is_cut"),
    [("dask-worker", 0, True), ("fit", 5, True), ("fit", 0, False)],
)
def test_runs_that_are_always_cancelled_show_their_needs(cluster, name, hours_apart, is_cut):
    starts = [NOW - 9 * DAY + n * hours_apart * HOUR for n in range(12)]
    cancelled = {"state": "CANCELLED", "name": name, "gib": 64, "peak_gib": 3}
    store(cluster, *(run(str(n), start=start, **cancelled) for n, start in enumerate(starts)))
    assert only_workload(cluster).advice == (Advice(memory_bytes=5 * GIB) if is_cut else None)


def test_a_peak_that_fills_every_limit_is_page_cache(cluster):
    for step, gib in enumerate([16, 64, 256]):
        habit(cluster, 2, 10 * step, hours_ago=200 - 10 * step, gib=gib, peak_gib=0.998 * gib)
    workload = only_workload(cluster)
    assert workload.advice == Advice(memory_bytes=16 * GIB)
    assert "page cache" in workload.sureness


def test_a_shorter_limit_is_only_named_with_its_gain_in_waiting(cluster, command):
    habit(cluster, time_limit_seconds=48 * HOUR)
    sizes = [
        asdict(CommonSize("cpu", 4, 0, hours * HOUR, wait_seconds, 2 * wait_seconds))
        for hours, wait_seconds in [(48, 5 * HOUR), (6, 600)]
    ]
    QueueOutlook.objects.create(
        cluster=cluster, prepared_at=NOW, is_rough=False, waits_by_queue={}, common_sizes=sizes
    )
    [report] = json.loads(command("report", "1", "--format", "json"))
    assert report["next_time"] == []
    assert (
        "With a limit of 6 h, a job of this size is now likely to start in about 10 min, not in"
        " about 5 h. Its longest run took 2 h"
    ) in report["notes"][0]["text"]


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
