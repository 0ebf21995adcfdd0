"""Which nodes are suspect, as the `nodes` command gives it."""

import json
import random
from datetime import UTC, datetime

import pytest

from reports.nodes.survey import Survey
from tests.reports.nodes.history import SOUND_NODES
from tests.support.data import HOUR


@pytest.fixture
def nodes(history, command):
    def listed(*flags):
        history.store()
        rows = json.loads(command("nodes", "--format", "json", *flags))
        return {row["node"]: row for row in rows}

    return listed


def suspects(rows):
    return [node for node, row in rows.items() if row["suspect"]]


def test_a_node_that_kills_three_peoples_jobs_is_listed_first(history, nodes):
    first_end = datetime.fromtimestamp(history.moment + 30, UTC)
    history.add("n5", "FAILED", times=4)

    first = next(iter(nodes().values()))

    assert first["node"] == "n5"
    assert first["suspect"]
    assert first["runs"] == first["failed"] == 12
    assert first["users"] == 3
    assert first["expected_failed"] < 1
    assert first["suspect_since"] == first_end.isoformat()


def test_a_bad_node_does_not_make_its_neighbours_suspect(history, nodes):
    history.add("n5", "FAILED", times=4)
    assert suspects(nodes()) == ["n5"]


def test_one_persons_broken_array_accuses_no_node(history, nodes):
    history.add("n1", "FAILED", people=["ana"], times=500)
    assert suspects(nodes()) == []


def test_two_chance_failures_beside_a_broken_array_accuse_no_node(history, nodes):
    history.add("n1", "FAILED", people=["ana"], times=500)
    history.add("n1", "FAILED", people=["ben", "cho"])
    assert suspects(nodes()) == []


def test_a_broken_array_on_every_node_does_not_hide_a_bad_one(history, nodes):
    for node in SOUND_NODES:
        history.add("n5", "FAILED")
        history.add(node, "FAILED", people=["dev"], times=50)
    assert suspects(nodes()) == ["n5"]


def test_work_that_fails_everywhere_accuses_no_node(history, nodes):
    for node in SOUND_NODES:
        history.add(node, "FAILED", times=4, name="broken")
        history.add_sound_work(times=5)
    rows = nodes()
    assert suspects(rows) == []
    assert rows["n1"]["expected_failed"] == pytest.approx(12, abs=3)


def test_an_outage_of_the_whole_cluster_accuses_no_node(history, nodes):
    history.add_sound_work(times=50)
    history.moment += HOUR
    for _ in range(4):
        for node in SOUND_NODES:
            history.add(node, "FAILED")
    assert suspects(nodes()) == []


def test_two_bad_nodes_do_not_excuse_each_other(history, nodes):
    for _ in range(20):
        history.add("n5", "FAILED")
        history.add("n6", "NODE_FAIL")
    assert suspects(nodes()) == ["n5", "n6"]


@pytest.mark.parametrize("state", ["CANCELLED", "PREEMPTED", "OUT_OF_MEMORY", "TIMEOUT"])
def test_what_a_node_does_not_cause_is_counted_but_accuses_none(history, nodes, state):
    history.add("n5", state, times=4)
    row = nodes()["n5"]
    assert row["failed"] == 12
    assert not row["suspect"]


def test_a_bad_hour_is_not_lost_in_a_good_month(history, nodes):
    history.add("n1", times=200)
    history.add("n1", "FAILED", times=4)
    assert suspects(nodes()) == ["n1"]


def test_a_node_that_kills_every_other_job_is_suspect(history, nodes):
    for _ in range(10):
        history.add("n5", "FAILED")
        history.add("n5")
    assert suspects(nodes()) == ["n5"]


def test_a_node_that_has_run_well_since_is_marked_as_recovered(history, nodes):
    history.add("n5", "FAILED", times=4)
    assert not nodes()["n5"]["recovered"]
    history.add("n5", times=4)
    assert nodes()["n5"]["recovered"]


def test_of_the_nodes_that_a_job_spans_only_the_common_one_is_suspect(history, nodes):
    history.add("n[1,5]", "FAILED", times=4)
    history.add("n[2,5]", "FAILED", times=4)
    assert suspects(nodes()) == ["n5"]


def test_a_job_on_thousands_of_nodes_is_counted_on_each_and_accuses_none(history, nodes):
    history.add("n[1-3000]", "FAILED", times=4)
    rows = nodes()
    assert len(rows) == 3000
    assert rows["n3000"]["failed"] == 12
    assert rows["n1"]["runs"] == 18
    assert suspects(rows) == []


@pytest.mark.parametrize("node_list", ["n[1-x]", "n[1-999999999]", "n[001-004,0+"])
def test_a_node_list_that_cannot_be_read_names_no_node(history, nodes, node_list):
    history.add(node_list)
    assert set(nodes()) == set(SOUND_NODES)


def test_only_runs_that_ended_in_the_period_count(history, nodes):
    start = datetime.fromtimestamp(history.moment + 20, UTC)
    history.add("n5")
    history.add("n6", "RUNNING")
    assert list(nodes("--start", start.isoformat())) == ["n5"]


def test_failures_that_fall_on_nodes_by_chance_accuse_none():
    chance = random.Random(1)
    failure_shares = {f"user{number}": chance.betavariate(0.5, 2) for number in range(40)}
    runs = []
    for number in range(10_000):
        user = chance.choice(list(failure_shares))
        state = "FAILED" if chance.random() < failure_shares[user] else "COMPLETED"
        node = f"n{chance.randrange(50)}"
        runs.append((number, number * 60, state, node, "cpu", user, "relax"))

    assert Survey(runs).suspects == []
