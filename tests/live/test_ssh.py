"""Polling through a real sshd, with and without the forced command."""

import subprocess
from pathlib import Path

import pytest

from tests.support.services import free_port, oldest_python, program, running

SERVER_SETTINGS = """\
ListenAddress 127.0.0.1:{port}
HostKey {folder}/host
AuthorizedKeysFile {folder}/authorized_keys
SetEnv HOME={folder}
StrictModes no
PidFile none
UsePAM yes
"""
CLIENT_SETTINGS = """\
Host head
HostName 127.0.0.1
Port {port}
IdentityFile {folder}/client
IdentitiesOnly yes
UserKnownHostsFile {folder}/known
StrictHostKeyChecking accept-new
LogLevel ERROR
"""


@pytest.fixture
def sshd(tmp_path):
    """A server on loopback that takes the key `client`, and an `ssh` that knows it as `head`."""
    port = free_port()
    for name in ("host", "client"):
        keygen = [program("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / name]
        subprocess.run(keygen, check=True)
    (tmp_path / "authorized_keys").write_text((tmp_path / "client.pub").read_text())
    (tmp_path / "sshd_config").write_text(SERVER_SETTINGS.format(port=port, folder=tmp_path))
    (tmp_path / "config").write_text(CLIENT_SETTINGS.format(port=port, folder=tmp_path))
    (tmp_path / "ssh").write_text(f'#!/bin/sh\nexec {program("ssh")} -F {tmp_path}/config "$@"\n')
    (tmp_path / "ssh").chmod(0o755)
    Path("/run/sshd").mkdir(exist_ok=True)
    with running(program("sshd"), "-D", "-f", tmp_path / "sshd_config", port=port) as server:
        yield server


@pytest.fixture
def far_site(site, sshd, tmp_path):
    site.env["PATH"] = str(tmp_path)
    site.run("cluster", "lab", "--ssh", "head")
    return site


@pytest.fixture
def restricted_site(far_site, tmp_path):
    """Install what `restrict` prints. The test's folder is the home directory of each session."""
    printed = far_site.run("restrict", "--key", tmp_path / "client.pub")
    (tmp_path / "hpcportal-read-only").write_text(printed.stdout)
    line = printed.stderr.splitlines()[-1]
    line = line.replace("python3", str(oldest_python()), 1)
    (tmp_path / "authorized_keys").write_text(line)
    return far_site


def test_a_name_crosses_ssh_unchanged(lab, far_site):
    job_id = lab.submit("lab_ana", "it's $HOME", "true")
    lab.wait_until_ended(job_id)

    far_site.run("poll")

    assert far_site.runs()[job_id]["name"] == "it's $HOME"


def test_doctor_says_that_the_host_is_down(far_site, sshd):
    sshd.terminate()
    sshd.wait()

    assert "Check that the host is up" in far_site.run("doctor", status=1).stdout


def test_doctor_says_that_a_plain_key_can_run_anything(far_site):
    assert "No forced command is in force" in far_site.run("doctor").stdout


def test_doctor_says_that_the_forced_command_is_in_force(restricted_site):
    assert "The forced command is in force" in restricted_site.run("doctor").stdout


def test_every_poll_passes_the_forced_command(lab, restricted_site):
    ended = lab.submit("lab_ana", "ended", "true")
    lab.wait_until_ended(ended)
    held = lab.submit("lab_ana", "held", "true", "--hold")

    restricted_site.run("poll")

    assert restricted_site.runs()[ended]["state"] == "COMPLETED"
    assert restricted_site.json("priority", held)[0]["reason"] == "JobHeldUser"


def test_the_restricted_key_cannot_cancel_a_job(lab, restricted_site, tmp_path):
    held = lab.submit("lab_ana", "held", "true", "--hold")
    cancel = f"env SLURM_CONF={lab.conf} scancel {held}"

    answer = subprocess.run([tmp_path / "ssh", "head", cancel], capture_output=True, text=True)

    assert "hpcportal-read-only: refused" in answer.stderr
    assert lab.run("squeue", "-h", "-o", "%i").split() == [held]
