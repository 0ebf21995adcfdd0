"""Jobs on one node are each given its whole meter, and must add up to it once."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import Cluster, Job
from jobs.sources.errors import SourceError
from jobs.sources.records import Run
from jobs.storing import first_shares, sharing, upkeep
from jobs.storing.corrections import Origin
from jobs.storing.discarding import remove_runs
from jobs.storing.loading import load
from jobs.storing.related_runs import Reach
from jobs.storing.runs import Counts, store_runs
from tests.reports.energy.metered import kwh_by_job, metered
from tests.support.data import rollups, store


def sources():
    return set(Job.objects.values_list("energy_source", flat=True))


def test_four_jobs_share_the_meter_by_their_cores(cluster):
    store(cluster, *(metered(n, 1.6, cores=cores) for n, cores in enumerate([8, 8, 16, 32])))

    assert kwh_by_job() == {0: 0.2, 1: 0.2, 2: 0.4, 3: 0.8}
    assert sources() == {"shared"}


def test_jobs_that_follow_each_other_or_use_other_nodes_are_measured(cluster):
    store(cluster, metered(1, 1), metered(2, 2, after_hours=2), metered(3, 3, node_list="n10"))

    assert kwh_by_job() == {1: 1, 2: 2, 3: 3}
    assert sources() == {"measured"}


def test_jobs_within_each_other_add_up_though_the_power_changes(cluster):
    # In its three hours the node draws 200 W, 400 W and 600 W.
    store(
        cluster,
        metered(1, 1.2, hours=3),
        metered(2, 1.0, hours=2, after_hours=1),
        metered(3, 0.6, hours=1, after_hours=2),
    )

    assert kwh_by_job() == {1: 0.6, 2: 0.4, 3: 0.2}


def test_an_inner_reading_that_is_too_high_adds_nothing_to_the_outer_job(cluster):
    store(cluster, metered(1, 1, hours=2), metered(2, 3, hours=1))

    assert kwh_by_job()[1] == 0.5


def test_a_job_on_two_nodes_shares_only_the_one_with_a_neighbour(cluster):
    store(cluster, metered(1, 2, nodes=2, cores=8, node_list="n[1-2]"), metered(2, 1))

    assert kwh_by_job() == {1: 1.5, 2: 0.5}


@pytest.mark.parametrize("state", ["COMPLETED", "RUNNING"])
def test_a_neighbour_with_no_reading_still_takes_its_share(cluster, state):
    store(cluster, metered(1, 1))
    store(cluster, metered(2, None, state=state))

    assert kwh_by_job() == {1: 0.5, 2: None}


def test_without_a_node_list_the_reading_cannot_be_told_from_a_neighbours(cluster):
    store(cluster, metered(1, 1, node_list=""))

    assert kwh_by_job() == {1: None}


def test_a_false_run_gives_its_share_back_when_it_is_removed(cluster):
    store(cluster, metered(1, 1), metered(2, 1))

    remove_runs(cluster, [Job.objects.get(job_id="2").pk], by=None)
    upkeep.catch_up(cluster)

    assert kwh_by_job() == {1: 1}


def test_a_load_that_was_cut_short_counts_nothing_twice_and_is_finished_later(cluster):
    store_runs(cluster, [metered(1, 1), metered(2, 1)], [], Counts(), Origin(), Reach())
    assert kwh_by_job() == {1: None, 2: None}

    upkeep.catch_up(cluster)

    assert kwh_by_job() == {1: 0.5, 2: 0.5}


@pytest.fixture
def every_load_is_large(monkeypatch):
    monkeypatch.setattr(first_shares, "_RUNS_AT_ONCE", 2)


def test_first_shares_give_way_to_neighbours_from_another_load(cluster, every_load_is_large):
    store(cluster, metered(1, 1), metered(2, 1))
    store(cluster, metered(3, 1), metered(4, 1), metered(5, 1, node_list="n2"))

    assert kwh_by_job() == {1: 0.25, 2: 0.25, 3: 0.25, 4: 0.25, 5: 1}


def test_first_shares_change_no_run_that_is_loaded_again(cluster, every_load_is_large):
    store(cluster, metered(1, 1), metered(2, 1), metered(3, 1))

    assert store(cluster, metered(1, 1), metered(2, 1)).unchanged == 2


def long_run_and_short_ones():
    yield metered(0, 6, hours=6)
    for hour in range(6):
        yield metered(hour + 1, 1, hours=1, after_hours=hour)


def test_a_long_run_is_held_back_until_its_neighbours_have_passed(every_load_is_large):
    runs = list(first_shares.with_first_shares(long_run_and_short_ones()))

    assert [run.job_id for run in runs] == list("1234560")
    assert {run.node_share for run in runs} == {0.5}


def test_a_run_at_the_beginning_of_time_loses_none_that_are_held_back(every_load_is_large):
    runs = [metered(1, 1), Run("2", submit=0, state="CANCELLED", until=0)]

    assert {run.job_id for run in first_shares.with_first_shares(runs)} == {"1", "2"}


def test_runs_that_were_held_back_are_stored_when_the_source_fails(cluster, every_load_is_large):
    def failing():
        yield from long_run_and_short_ones()
        raise SourceError("the file is cut short")

    with pytest.raises(SourceError):
        load(cluster, first_shares.with_first_shares(failing()), Counts(), on_refusal=print)

    assert sum(kwh_by_job().values()) == 6


def test_loading_again_changes_nothing(cluster):
    store(cluster, metered(1, 1), metered(2, 1))

    assert store(cluster, metered(1, 1), metered(2, 1)).unchanged == 2


STAYS = st.lists(
    st.tuples(
        st.integers(0, 6),
        st.integers(1, 5),
        st.sampled_from(["n1", "n2", "n[1-2]"]),
        st.integers(1, 9),
    ),
    min_size=2,
    max_size=6,
)


def runs_of(stays, kilowatts):
    runs = []
    for number, (after_hours, hours, node_list, cores) in enumerate(stays):
        nodes = 2 if "[" in node_list else 1
        kwh = nodes * sum(map(kilowatts, range(after_hours, after_hours + hours)))
        runs.append(metered(number, kwh, hours, after_hours, node_list, nodes=nodes, cores=cores))
    return runs


def emptied():
    Cluster.objects.all().delete()
    return Cluster.objects.create(name="alpha", timezone="UTC")


def test_at_a_steady_power_any_jobs_add_up_to_the_time_that_their_nodes_were_in_use(db):
    @settings(max_examples=15)
    @given(STAYS)
    def check(stays):
        store(emptied(), *runs_of(stays, kilowatts=lambda hour: 1))

        node_hours = {
            (node, hour)
            for after_hours, hours, node_list, _ in stays
            for node in "12"
            for hour in range(after_hours, after_hours + hours)
            if node in node_list
        }
        assert sum(kwh_by_job().values()) == pytest.approx(len(node_hours), abs=1e-4)

    check()


def test_the_order_of_loading_makes_no_difference(db, monkeypatch):
    def varying(hour):
        return 1 + hour % 3

    @settings(max_examples=8)
    @given(STAYS)
    def check(stays):
        monkeypatch.undo()
        store(emptied(), *runs_of(stays, varying))
        at_once = kwh_by_job()

        monkeypatch.setattr(first_shares, "_RUNS_AT_ONCE", 2)
        monkeypatch.setattr(first_shares, "_MOST_RUNS_HELD", 2)
        store(emptied(), *runs_of(stays, varying))
        assert kwh_by_job() == at_once

        monkeypatch.setattr(sharing, "_RUNS_AT_ONCE", 1)
        cluster = emptied()
        for run in reversed(runs_of(stays, varying)):
            store(cluster, run)
        assert kwh_by_job() == at_once

        kept_up = rollups()
        assert upkeep.rebuild(cluster) == 0
        assert rollups() == kept_up

    check()
