"""The sums that are kept up as runs are stored. They always equal a rebuild."""

from dataclasses import replace

import pytest
from django.db.models import Sum
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster, DailyOutcomes, DailyUsage, Job, MonthlyUsage, Rebuild
from jobs.storing import derived, upkeep
from tests.support.data import DAY, HOUR, NOW, rollups, run, store

MIDNIGHT = 20000 * DAY
NEW_YORK = "America/New_York"
CLOCKS_GO_BACK_IN_NEW_YORK = 1762063200


def test_an_average_caps_what_is_over(cluster):
    store(cluster, run(start=MIDNIGHT + HOUR, cpu=3))
    assert DailyUsage.objects.get().core_seconds_used == 8 * HOUR


@pytest.mark.parametrize("cpu", [{"cpu": None}, {"accounted_cpu_doubt": "one_node"}])
def test_an_average_leaves_out_what_is_unknown_or_doubtful(cluster, cpu):
    store(cluster, run(start=MIDNIGHT + HOUR, **cpu))
    day = DailyUsage.objects.get()
    assert day.core_seconds == 8 * HOUR
    assert day.core_seconds_measured == 0


def test_cpu_time_by_outcome_is_kept_to_the_microsecond(cluster):
    store(cluster, run(accounted_cpu_seconds=6.732113))
    day = DailyOutcomes.objects.get(outcome="success")
    assert day.cpu_seconds * 10**6 + day.cpu_micros == 6_732_113


@pytest.fixture
def days_of_a_suspended_run(db):
    """It runs for 50 hours, from the midnight before the day on which the clocks go back."""
    cluster = Cluster.objects.create(name="alpha", timezone=NEW_YORK)
    start = CLOCKS_GO_BACK_IN_NEW_YORK - 26 * HOUR
    times = {"seconds": 50 * HOUR, "elapsed_seconds": 49 * HOUR - 1, "suspended_seconds": HOUR + 1}
    store(cluster, run(start=start, eligible=start, cores=1, gpus=1, **times))
    return DailyUsage.objects.order_by("day")


def test_days_are_the_clusters_own(days_of_a_suspended_run):
    assert [day.gpu_seconds / HOUR for day in days_of_a_suspended_run] == [24, 25, 1]


def test_spreading_a_suspension_loses_no_second(days_of_a_suspended_run):
    assert sum(day.core_seconds for day in days_of_a_suspended_run) == 49 * HOUR - 1


def runaway(days):
    return run(state="RUNNING", start=NOW - 700 * DAY + 7, seconds=days * DAY + 11, billing=7)


def test_a_runaways_days_add_up_to_its_charge(cluster):
    store(cluster, runaway(days=699))
    summed = MonthlyUsage.objects.aggregate(total=Sum("charge_micro_su"))["total"]
    assert summed == Job.objects.get().charge_micro_su


def test_a_runaway_that_is_mended_leaves_nothing_behind(cluster):
    store(cluster, runaway(days=699))
    store(cluster, run(start=runaway(days=0).start))
    assert DailyUsage.objects.count() == 1


@st.composite
def sightings(draw):
    """One of a few runs, as it was seen at some time. The longest lasts four months."""
    number = draw(st.integers(1, 5))
    start = CLOCKS_GO_BACK_IN_NEW_YORK + (number - 3) * 100_003
    seconds = number**5 * 3407
    variants = [
        {},
        {"cpu": None},
        {"account": "moved"},
        {"gpus": 2, "state": "FAILED"},
        {"suspended_seconds": 7, "elapsed_seconds": seconds - 7},
        {"state": "RUNNING", "seconds": seconds // 2, "cpu": None},
        {"state": "RUNNING", "seconds": seconds // 3, "cpu": None},
    ]
    usual = {"start": start, "seconds": seconds, "eligible": start - 50_000}
    return run(str(number), **usual | draw(st.sampled_from(variants)))


@pytest.mark.django_db
@settings(max_examples=25)
@given(
    loads=st.lists(st.lists(sightings(), max_size=5), min_size=1, max_size=5),
    zone=st.sampled_from(["UTC", NEW_YORK, "Asia/Kathmandu"]),
)
def test_any_order_overlap_and_repetition_of_loads_equals_a_rebuild(loads, zone):
    Cluster.objects.all().delete()
    cluster = Cluster.objects.create(name="alpha", timezone=zone)
    for runs in loads:
        store(cluster, *map(replace, runs))
    kept = rollups()
    DailyUsage.objects.update(core_seconds=1)
    upkeep.rebuild(cluster)
    assert rollups() == kept


def test_runs_stored_during_a_rebuild_that_was_cut_short_count_once(cluster):
    store(cluster, run("1", state="RUNNING", seconds=HOUR))
    # This is what a crash leaves just after a rebuild has begun.
    derived.clear(cluster)
    Rebuild.objects.create(
        cluster=cluster, timezone="UTC", lowest_summed_pk=Job.objects.get().pk + 1
    )

    store(cluster, run("1"), run("2"))
    upkeep.catch_up(cluster)
    assert DailyUsage.objects.get().core_seconds == 16 * HOUR


def test_a_rebuild_fills_in_the_figures_that_an_older_release_lacked(cluster):
    task = run("2", name="nf-ALIGN_(1)", work_dir=f"/work/ab/{'c' * 30}", state="OUT_OF_MEMORY")
    store(cluster, run("1", name="interactive"), task)
    columns = ("kind", "cause_of_death", "workload", "pipeline_key", "pipeline_run")
    fresh = list(Job.objects.order_by("pk").values(*columns))

    Job.objects.update(
        kind="batch", cause_of_death="", workload="", pipeline_key="", pipeline_run=None
    )
    upkeep.rebuild(cluster)
    assert list(Job.objects.order_by("pk").values(*columns)) == fresh
