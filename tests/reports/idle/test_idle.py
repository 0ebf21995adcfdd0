import pytest

from jobs.models import Job, User
from jobs.sources.summary import LastHour, Summary
from reports.idle.running import idle_runs
from tests.support.data import HOUR, NOW, run, store


def running(job_id="1", idle_nodes=0, idle_gpus=None, **fields):
    last_hour = LastHour(idle_nodes=idle_nodes, idle_gpus=idle_gpus)
    summary = Summary(partial_seconds=2 * HOUR, last_hour=last_hour)
    return run(job_id, "RUNNING", NOW - 2 * HOUR, prometheus_json=summary.to_json(), **fields)


def idle_ids():
    return [idle.job.job_id for idle in idle_runs(Job.objects.all())]


@pytest.mark.parametrize(
    ("fields", "start_of_sentence"),
    [
        ({"gpus": 1, "idle_gpus": 1}, "Its GPU has"),
        ({"gpus": 4, "idle_gpus": 1}, "1 of its 4 GPUs has"),
        ({"gpus": 4, "idle_gpus": 4}, "All 4 of its GPUs have"),
        ({"idle_nodes": 1}, "All 4 of its cores have"),
    ],
)
def test_the_sentence_says_what_is_idle(cluster, fields, start_of_sentence):
    store(cluster, running(**fields))
    [idle] = idle_runs(Job.objects.all())
    assert idle.sentence == f"{start_of_sentence} been idle for the last hour."


@pytest.mark.parametrize(
    "fields",
    [
        {"idle_nodes": None},
        {"nodes": 2, "idle_nodes": 1},
        {"gpus": 1, "idle_gpus": 0, "idle_nodes": 1},
        {"gpus": 1, "idle_gpus": None, "idle_nodes": 1},
    ],
    ids=["not measured", "one node works", "the GPU works", "the GPU may work"],
)
def test_a_job_that_may_be_working_is_not_idle(cluster, fields):
    store(cluster, running(**fields))
    assert idle_ids() == []


def test_a_job_that_nobody_has_confirmed_lately_is_not_idle(cluster, clock):
    store(cluster, running(idle_nodes=1))
    clock.shift(HOUR)
    assert idle_ids() == []


def test_gpus_come_first_and_then_the_dearest(cluster):
    store(
        cluster,
        running("1", idle_nodes=1, cores=4),
        running("2", idle_nodes=1, cores=64),
        running("3", gpus=1, idle_gpus=1),
    )
    assert idle_ids() == ["3", "2", "1"]


def test_a_job_with_some_busy_gpus_is_not_told_to_cancel(cluster):
    store(cluster, running(gpus=4, idle_gpus=3))
    [idle] = idle_runs(Job.objects.all())
    assert "ask for fewer" in idle.action


@pytest.mark.parametrize(("username", "sees_it"), [("wren", True), ("stranger", False)])
def test_the_board_passes_the_gate(cluster, client, username, sees_it):
    store(cluster, running(idle_nodes=1, name="secret-name"), run("2", user="stranger"))
    client.force_login(User.objects.create(username=username))
    assert ("secret-name" in client.get("/idle/").text) == sees_it


def test_without_prometheus_the_board_does_not_claim_that_all_is_well(cluster, admin_client):
    page = admin_client.get("/idle/").text
    assert "Running jobs are not measured on alpha" in page
    assert "No running job" not in page


def test_the_board_takes_no_query_for_each_job(
    cluster, admin_client, django_assert_max_num_queries
):
    store(cluster, *(running(str(number), idle_nodes=1) for number in range(30)))
    with django_assert_max_num_queries(10):
        admin_client.get("/idle/")
