import pytest

from jobs.models import Cluster
from jobs.polling import runner, schedule
from tests.support.stand_ins import StandIns


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    """Every one of Slurm's commands fails until a test says otherwise, so no real one is run."""
    (tmp_path / "bin").mkdir()
    stand_ins = StandIns(tmp_path / "bin")
    for program in ("sacct", "sacctmgr", "scontrol", "sinfo", "sprio", "squeue", "sshare", "ssh"):
        stand_ins.add(program, "exit 1")
    monkeypatch.setenv("PATH", stand_ins.path)
    return stand_ins


@pytest.fixture
def poll_once(cluster):
    """Run one of the cluster's polls. The cluster polls Slurm unless it has been given a log."""

    def run(source):
        Cluster.objects.filter(log_path="").update(polls_slurm=True)
        polls = {poll.source: poll for poll in schedule.polls_of(Cluster.objects.get())}
        return runner.run_poll(polls[source].pk)

    return run
