"""When polls run, who runs them, and what is recorded."""

import pytest
from django.core.management import CommandError

from jobs.models import Cluster, Poll
from jobs.polling import registry, schedule
from tests.support.data import NOW
from tests.support.stand_ins import TWO_RUNS


def due_sources():
    return {poll.source for poll in schedule.take_due_polls()}


def test_a_lease_keeps_a_second_poller_out_until_it_lapses(poll_once, clock):
    poll_once("upkeep")
    Poll.objects.update(lease_until=NOW + 300)
    assert poll_once("upkeep") is None
    clock.shift(301)
    assert poll_once("upkeep") is not None


def test_a_due_poll_is_handed_out_once_in_each_interval(command, clock):
    command("cluster", "a", "--interval", "jobs=45")
    assert "jobs" in due_sources()
    assert due_sources() == set()
    clock.shift(45)
    assert "jobs" in due_sources()


def test_a_poll_that_was_handed_out_and_lost_is_handed_out_again_in_a_minute(command, clock):
    command("cluster", "a")
    assert "recheck" in due_sources()
    clock.shift(61)
    assert "recheck" in due_sources()


def test_a_poll_that_has_ended_waits_its_whole_interval(stand_ins, poll_once, clock):
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("recheck")
    clock.shift(5 * 3600)
    assert "recheck" not in due_sources()


def test_a_poll_that_is_killed_is_recorded_as_failed_until_it_has_been_repeated(
    stand_ins, poll_once
):
    poll_once("upkeep")
    Poll.objects.update(lease_holder="killed", lease_until=NOW - 1)
    stand_ins.add("sacct", TWO_RUNS)

    poll_once("jobs")
    poll_once("queue")

    failures = dict(Poll.objects.values_list("source", "failures"))
    assert (failures["jobs"], failures["queue"]) == (0, 2)


def test_a_poll_that_is_off_is_never_due(command):
    command("cluster", "a", "--off", "queue")
    assert "queue" not in due_sources()


def test_a_failing_poll_waits_twice_as_long_each_time(stand_ins, poll_once):
    waits = []
    for _ in range(6):
        poll_once("jobs")
        poll = Poll.objects.get(source="jobs")
        waits.append(poll.due_at - poll.tried_at)
    assert waits == [120, 240, 480, 960, 1800, 1800]


def test_a_poll_knows_since_when_it_has_failed(stand_ins, poll_once, clock):
    poll_once("jobs")
    clock.shift(3600)
    poll_once("jobs")
    assert Poll.objects.get(source="jobs").failing_since == pytest.approx(NOW, abs=60)
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("jobs")
    assert Poll.objects.get(source="jobs").failing_since is None


def test_one_recovery_ends_the_back_off_of_the_others(stand_ins, poll_once):
    poll_once("jobs")
    poll_once("recheck")
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("jobs")
    assert "recheck" in due_sources()


def test_other_apps_work_comes_after_the_sources():
    names = list(registry.cluster_work())
    assert names[0] == "partitions"
    assert names.index("jobs") < names.index("upkeep")


def test_work_without_a_cluster_is_run_and_recorded(cluster, command, monkeypatch):
    registry.cluster_work()
    work = registry.PortalWork("sweep", lambda: "3 swept", interval_seconds=60)
    monkeypatch.setattr(registry, "_entries", [work])
    assert command("poll") == "portal sweep: 3 swept\n"
    assert Poll.objects.get(cluster=None).succeeded_at is not None


def test_a_dry_run_prints_commands_and_runs_none(command, stand_ins):
    command("cluster", "a", "--ssh", "poller@head", "--slurm-conf", "/etc/my slurm;.conf")
    printed = command("poll", "--dry-run")
    assert "ssh -o BatchMode=yes -o ConnectTimeout=20 -- poller@head 'env " in printed
    for program in ("sacct", "sacctmgr", "scontrol", "squeue", "sprio", "sshare", "sinfo"):
        assert f" {program} " in printed
    assert stand_ins.calls() == []
    assert not any(poll.cursor for poll in Poll.objects.all())


def test_a_host_that_ssh_would_take_for_an_option_is_refused(command):
    with pytest.raises(CommandError, match="ssh"):
        command("cluster", "a", "--ssh=-oProxyCommand=x")
    assert not Cluster.objects.exists()


@pytest.mark.parametrize("option", ["--log-path=/x", "--prometheus=http://127.0.0.1:82x1"])
def test_a_slip_does_not_change_a_working_cluster(cluster, command, option):
    Cluster.objects.update(polls_slurm=True, slurm_config={"ClusterName": "alpha"})
    before = Cluster.objects.values().get()
    with pytest.raises(CommandError, match=r"Slurm cluster|--prometheus"):
        command("cluster", "alpha", option)
    assert Cluster.objects.values().get() == before
