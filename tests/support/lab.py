"""A throwaway Slurm cluster. It has its own settings, ports and database, and touches no other."""

import os
import random
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.services import is_listening, program, wait_for

SCRIPT = Path(__file__).parent.parent / "lab/slurm-lab"
USERS = ("lab_ana", "lab_ben", "lab_cho", "lab_dev")
ZONE = "America/New_York"


def _first_free_port():
    """A lab listens on seven ports in a row, and may use fifty."""
    candidates = list(range(17800, 30000, 50))
    # Two labs that start at once would otherwise both find the same ports free.
    random.shuffle(candidates)
    for first in candidates:
        if not any(map(is_listening, range(first, first + 7))):
            return first
    raise AssertionError("no ports are free")


class Lab:
    def __enter__(self):
        if os.geteuid():
            pytest.skip("starting Slurm needs root")
        for name in ("slurmctld", "slurmdbd", "mariadbd", "munged"):
            program(name)
        for user in USERS:
            if subprocess.run(["id", user], capture_output=True).returncode:
                pytest.skip(f"there is no user {user}: run `tests/lab/slurm-lab install`")
        self.parent = Path(tempfile.mkdtemp(prefix="lab", dir="/tmp"))
        self.parent.chmod(0o755)
        self.folder = self.parent / "l"
        self.conf = self.folder / "etc/slurm.conf"
        self.env = os.environ | {
            "SLURM_CONF": str(self.conf),
            "TZ": ZONE,
            "SLURM_LAB_PORT": str(_first_free_port()),
        }
        self.script("up")
        return self

    def __exit__(self, *exception):
        self.script("down")
        shutil.rmtree(self.parent)

    def script(self, verb, *arguments):
        return self.run("bash", SCRIPT, verb, self.folder, *arguments)

    def run(self, *argv, user=None):
        prefix = [program("runuser"), "-u", user, "--"] if user else []
        folder = self.folder / "jobs" if self.folder.exists() else None
        done = subprocess.run(
            [*prefix, *map(str, argv)], env=self.env, cwd=folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def succeeds(self, *argv):
        return subprocess.run(argv, env=self.env, capture_output=True).returncode == 0

    def queue(self, field, *options):
        """Return one field, such as %i, of each job in the queue."""
        return self.run("squeue", "-h", "-o", field, *options).splitlines()

    def submit(self, user, name, script, *options):
        return self.run(
            "sbatch", "--parsable", "-t", "10", "-J", name, *options, "--wrap", script, user=user
        ).strip()

    def wait_until_ended(self, *job_ids):
        def have_ended():
            ends = self.run("sacct", "-nPX", "-o", "End", "-j", ",".join(job_ids)).split()
            return len(ends) >= len(job_ids) and "Unknown" not in ends

        wait_for(have_ended, f"jobs {job_ids}")
        wait_for(lambda: self._are_listed_by_time(job_ids), f"jobs {job_ids} to be listed")
        self.wait_until_recorded()

    def _are_listed_by_time(self, job_ids):
        """sacct can find a very short job by its id some seconds before it lists it in a period."""
        rows = self.run("sacct", "-nPX", "-o", "JobIDRaw,State", "-j", ",".join(job_ids))
        states = dict(row.split("|") for row in rows.splitlines())
        ran = {raw_id for raw_id, state in states.items() if state in ("COMPLETED", "FAILED")}
        listed = self.run("sacct", "-anPX", "-o", "JobIDRaw", "-S", "now-30days", "-E", "now")
        return ran <= set(listed.split())

    def wait_until_recorded(self):
        """A step's figures can reach slurmdbd after its job's end."""
        wait_for(lambda: not self.run("squeue", "-h", "-t", "CG"), "the last steps")
        wait_for(lambda: "DBD Agent queue size: 0" in self.run("sdiag"), "slurmdbd to catch up")

    def sql(self, text):
        return self.run(
            "mariadb", "--no-defaults", f"--socket={self.folder}/db.sock", "-N", "slurm", "-e", text
        )
