"""The forced command allows every call that the portal makes, and nothing that changes anything."""

import shlex
import subprocess
import sys

import pytest
from django.core.management import CommandError

from tests.support.data import run, store

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIA== poller@portal"
SLURM_CONF = "/etc/my slurm.conf"


@pytest.fixture
def send(cluster, command, stand_ins, tmp_path):
    """Hand a command to the printed script, as sshd would."""
    reach = ["--ssh", "head", "--slurm-conf", SLURM_CONF, "--slurm-cluster", "big-1"]
    command("cluster", "alpha", *reach)
    script = tmp_path / "hpcportal-read-only"
    script.write_text(command("restrict"))
    for program in ("sacct", "sacctmgr", "scontrol", "sinfo", "sprio", "squeue", "sshare"):
        stand_ins.add(program, 'echo "$SLURM_CONF"')
    stand_ins.add("scancel", "")

    def send(original):
        environment = {"PATH": stand_ins.path, "SSH_ORIGINAL_COMMAND": original}
        argv = [sys.executable, "-IS", script, SLURM_CONF]
        return subprocess.run(argv, env=environment, capture_output=True, text=True)

    return send


def test_every_call_of_a_poll_is_allowed(send, command, cluster):
    store(cluster, run("12_3", state="RUNNING"), run("14+1", state="RUNNING"))
    lines = [line for line in command("poll", "--dry-run").splitlines() if line.startswith("ssh")]
    assert any("--jobs=" in line for line in lines)
    for line in lines:
        answer = send(shlex.split(line)[-1])
        assert answer.returncode == 0, answer.stderr


def test_the_named_configuration_reaches_slurm(send):
    assert send(f"env 'SLURM_CONF={SLURM_CONF}' squeue --me").stdout == f"{SLURM_CONF}\n"


@pytest.mark.parametrize(
    "original",
    [
        "",
        "scancel 7",
        "env scancel 7",
        "env squeue --me; scancel 7",
        "env squeue --me\nscancel 7",
        "env squeue '--Format=$(scancel 7)'",
        "env squeue 'unclosed",
        "env ./squeue --me",
        "env -S 'scancel 7'",
        "env PATH=/tmp squeue --me",
        "env SLURM_CONF=/tmp/other.conf squeue --me",
        "env scontrol",
        "env scontrol hold 7",
        "env scontrol show config update",
        "env scontrol 'show config'",
        "env sacctmgr -i delete user wren",
        "env sacctmgr show runawayjobs",
        "env sacctmgr -nP show user -i format=AdminLevel",
        "env sacct --jobs=7 --batch-script",
        "env date --set=tomorrow",
    ],
)
def test_anything_else_is_refused(send, stand_ins, original):
    answer = send(original)
    assert answer.returncode == 126
    assert answer.stderr.startswith("hpcportal-read-only: refused")
    assert stand_ins.calls() == []


def test_the_line_for_authorized_keys(send, command, tmp_path):
    (tmp_path / "key.pub").write_text(f"{KEY}\n")
    command("restrict", "--key", tmp_path / "key.pub")
    forced = f"python3 -I ~/hpcportal-read-only '{SLURM_CONF}'"
    assert command.errors.getvalue().endswith(f'restrict,command="{forced}" {KEY}\n')


def test_a_private_key_is_never_printed(send, command, tmp_path):
    (tmp_path / "key").write_text("-----BEGIN OPENSSH PRIVATE KEY-----\nabc\n")
    with pytest.raises(CommandError, match="not a public key"):
        command("restrict", "--key", tmp_path / "key")
