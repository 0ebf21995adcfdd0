"""A round of preparing takes only the workloads that changed, and ends as a whole round would."""

import pytest

from jobs.models import Job, User
from reports.advice import long_histories, preparing, workloads
from reports.advice.preparing import prepare_rankings
from reports.advice.ranking import rank
from reports.advice.workloads import assessments_of_name, whole_workload
from reports.models.prepared import Preparation, PreparedWorkload
from reports.periods import Period, today
from reports.prepared.preparations import ALL_TIME
from tests.reports.advice.habits import habit
from tests.reports.energy.metered import metered
from tests.support.data import DAY, HOUR, NOW, run, store

WASTEFUL = {"cores": 8, "cpu": 1 / 8}
WORKLOADS = 3


@pytest.fixture
def ranked(cluster, monkeypatch, clock):
    """Two workloads of wren's and one of ibis's, on a site where thirty runs are many."""
    monkeypatch.setattr(preparing, "MANY_RUNS", 30)
    monkeypatch.setattr(long_histories, "MANY_RUNS", 30)
    monkeypatch.setattr(long_histories, "FEW_NEWER_RUNS", 0)
    habit(cluster, name="fit", hours_ago=100, **WASTEFUL)
    habit(cluster, name="plot", hours_ago=100, first_id=100, **WASTEFUL)
    habit(cluster, name="fit", hours_ago=100, first_id=200, user="ibis", **WASTEFUL)
    assert prepare_rankings(cluster) == WORKLOADS
    clock.shift(900)
    return cluster


def ranking(cluster):
    return rank(User.operator(), [cluster], Period.named("30d", today([cluster])))


def prepared_rows():
    own = [field.name for field in PreparedWorkload._meta.fields if not field.is_relation]
    rows = PreparedWorkload.objects.values_list("preparation__since", *own[1:])
    return sorted(rows, key=str)


def after_a_whole_round(cluster):
    Preparation.objects.all().delete()
    prepare_rankings(cluster)
    return prepared_rows()


def test_with_no_change_nothing_is_worked_out_and_the_ranking_is_up_to_date(ranked):
    assert prepare_rankings(ranked) == 0
    assert ranking(ranked).prepared_at >= NOW + 900


@pytest.mark.parametrize(
    ("changed_run", "workloads"),
    [
        (run("900", name="fit", start=NOW - 3 * HOUR, cores=8, cpu=1), 1),
        (run("900", name="fit", start=NOW - 3 * HOUR, account="bio", **WASTEFUL), 1),
        (run("900", name="fit", start=NOW - 300 * DAY, cores=8, cpu=1), 1),
        (run("900", name="new", user="heron", **WASTEFUL), 1),
        (run("0", name="fit", start=NOW - 100 * HOUR, seconds=3 * HOUR, **WASTEFUL), 1),
        (run("0", name="plot", start=NOW - 100 * HOUR, seconds=3 * HOUR, **WASTEFUL), 2),
    ],
    ids=["new run", "other account", "old run", "new workload", "correction", "renamed"],
)
def test_a_round_takes_only_what_changed(ranked, changed_run, workloads):
    store(ranked, changed_run)

    assert prepare_rankings(ranked) == workloads
    assert prepare_rankings(ranked) == 0
    assert prepared_rows() == after_a_whole_round(ranked)


def test_of_the_workloads_with_one_name_only_the_one_that_changed_is_written_again(ranked):
    habit(ranked, name="fit", hours_ago=100, first_id=300, work_dir="/one", **WASTEFUL)
    habit(ranked, name="fit", hours_ago=100, first_id=400, work_dir="/other", **WASTEFUL)
    prepare_rankings(ranked)
    before = set(PreparedWorkload.objects.all())

    store(ranked, run("900", name="fit", start=NOW - 3 * HOUR, work_dir="/one", **WASTEFUL))
    prepare_rankings(ranked)

    [words] = {row.variant_words for row in set(PreparedWorkload.objects.all()) - before}
    assert words == "in /one"
    assert prepared_rows() == after_a_whole_round(ranked)


def test_a_changed_limit_has_every_workload_worked_out(ranked):
    ranked.queues.update(max_seconds=HOUR)

    assert prepare_rankings(ranked) == WORKLOADS


def test_a_busier_queue_is_no_changed_limit(ranked):
    ranked.queues.update(cores_busy=5)

    assert prepare_rankings(ranked) == 0


def test_no_page_shows_the_charges_from_before_a_repricing(ranked, command, tmp_path):
    charged = ranking(ranked).total.service_units
    rates = tmp_path / "rates.csv"
    rates.write_text("queue,rate,cores_per_node,mem_gib_per_node\ncpu,2,48,192\n")

    command("rates", rates, "--cluster", ranked.name)

    assert ranking(ranked).total.service_units == 2 * charged
    assert prepare_rankings(ranked) == WORKLOADS
    assert ranking(ranked).total.service_units == 2 * charged


def test_a_heavy_users_history_follows_a_correction(ranked):
    store(ranked, run("0", name="fit", start=NOW - 100 * HOUR, seconds=3 * HOUR, **WASTEFUL))

    prepare_rankings(ranked)

    key = Job.objects.get(job_id="0").workload
    [assessment] = assessments_of_name(User.operator(), ranked, "wren", key)
    workload = whole_workload(assessment)
    assert workload.charges.service_units == 8 * (19 * 2 + 3)


def test_a_heavy_users_latest_runs_join_the_history_once_they_have_settled(ranked, clock):
    store(ranked, run("900", name="fit", start=NOW - 2 * HOUR, **WASTEFUL))
    for _ in range(5):
        prepare_rankings(ranked)
        clock.shift(900)

    key = Job.objects.get(job_id="900").workload
    older = long_histories.HISTORIES.answer(User.operator(), ranked, ALL_TIME, user="wren", key=key)
    assert sum(group.runs for group in older.value.groups) == 21


def test_a_few_newer_runs_are_read_afresh_beside_the_history(ranked, monkeypatch, clock):
    monkeypatch.setattr(long_histories, "FEW_NEWER_RUNS", 1)
    store(ranked, run("900", name="fit", start=NOW - 2 * HOUR, **WASTEFUL))
    for _ in range(5):
        prepare_rankings(ranked)
        clock.shift(900)

    operator = User.operator()
    key = Job.objects.get(job_id="900").workload
    older = long_histories.HISTORIES.answer(operator, ranked, ALL_TIME, user="wren", key=key)
    [assessment] = assessments_of_name(operator, ranked, "wren", key)
    assert sum(group.runs for group in older.value.groups) == 20
    assert whole_workload(assessment).charges.runs == 21


def test_a_new_share_of_a_nodes_energy_changes_no_workload(ranked):
    store(ranked, metered(901, 1, name="first"))
    prepare_rankings(ranked)

    store(ranked, metered(902, 1, name="second"))

    assert Job.objects.get(job_id="901").energy_source == "shared"
    assert prepare_rankings(ranked) == 1


def test_heavy_users_are_read_in_small_batches(cluster, monkeypatch):
    monkeypatch.setattr(workloads, "_RUNS_AT_ONCE", 4)
    runs_by_user = {"ana": 6, "ben": 3, "cy": 1, "dee": 1, "eve": 2}
    for user, runs in runs_by_user.items():
        store(cluster, *(run(f"{ord(user[0])}{number}", user=user) for number in range(runs)))

    batches = workloads.batches_of_users(Job.objects.all())

    assert batches == [["ana"], ["ben", "cy"], ["dee", "eve"]]
