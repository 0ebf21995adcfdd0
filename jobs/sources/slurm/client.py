"""Runs Slurm's commands, here or over ssh."""

import os
import secrets
import shlex
import signal
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.slurm import queue, sacct
from jobs.sources.slurm.errors import NoAnswerError, NotInstalledError, failure_of

# A person's own defaults for these commands would change what they print.
_PERSONAL = (
    "SACCT_",
    "SQUEUE_",
    "SPRIO_",
    "SINFO_",
    "SCONTROL_",
    "SLURM_CLUSTERS",
    "SLURM_BITSTR_LEN",
)
_TAKES_CLUSTER = ("sacct", "squeue", "sprio", "sshare", "sinfo", "scontrol")


@dataclass
class Slurm:
    """How to reach one cluster. Output is returned only once a command has ended well."""

    ssh: str = ""
    slurm_conf: str = ""
    cluster_name: str = ""
    timeout_seconds: float = 300
    before_command: Callable[[list[str]], None] = lambda argv: None
    dry_run: bool = False

    def run(self, program: str, *arguments: str, tolerate: str = "") -> TextFile:
        """Run a command. An error that mentions `tolerate` is no failure."""
        environment = {"SLURM_TIME_FORMAT": "%s"} | (
            {"SLURM_CONF": self.slurm_conf} if self.slurm_conf else {}
        )
        cluster = (
            [f"--clusters={self.cluster_name}"]
            if self.cluster_name and program in _TAKES_CLUSTER
            else []
        )
        argv = [program, *cluster, *arguments]
        shown = ["env", *(f"{name}={value}" for name, value in environment.items()), *argv]
        if self.ssh:
            argv = shown = [
                "ssh",
                "-o",
                "BatchMode=yes",
                "-o",
                "ConnectTimeout=20",
                "--",
                self.ssh,
                shlex.join(shown),
            ]
        self.before_command(shown)
        if self.dry_run:
            return TextFile.of("")
        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith((*_PERSONAL, "HPCPORTAL_"))
        }
        return self._output(program, argv, inherited | environment, tolerate)

    def _output(
        self, program: str, argv: list[str], environment: dict[str, str], tolerate: str
    ) -> TextFile:
        output = tempfile.SpooledTemporaryFile()  # noqa: SIM115 - closes itself once the caller drops it
        try:
            process = subprocess.Popen(
                argv,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.PIPE,
                env=environment,
                process_group=0,
            )
        except FileNotFoundError:
            raise NotInstalledError(f"{argv[0]} was not found") from None
        try:
            complaint = (
                process.communicate(timeout=self.timeout_seconds)[1]
                .decode(errors="replace")
                .strip()
            )
        except subprocess.TimeoutExpired:
            raise NoAnswerError(f"{program} gave no answer in {self.timeout_seconds:g} s") from None
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.communicate()
        # Before 23.11, some errors leave the exit status at 0.
        errors = [
            line for line in complaint.splitlines() if "error:" in line.lower()
        ]  # and not ssh's banner
        is_tolerated = tolerate and errors and all(tolerate in line for line in errors)
        if (process.returncode or errors) and not is_tolerated:
            raise failure_of(program, process.returncode, complaint)
        return TextFile(output)

    @cached_property
    def _sacct_fields(self) -> str:
        known = {
            name for line in self.run("sacct", "--helpformat").lines() for name in line.split()
        }
        return ",".join(name for name in sacct.FIELDS if name in known or self.dry_run)

    def sacct(self, selection: Sequence[str]) -> TextFile:
        delimiter = _unguessable_delimiter()
        flags = [
            "--allusers",
            "--duplicates",
            "--noconvert",
            "--parsable",
            f"--delimiter={delimiter}",
        ]
        return _whole(
            "sacct",
            self.run("sacct", *flags, *selection, f"--format={self._sacct_fields}"),
            delimiter,
        )

    def squeue(self) -> TextFile:
        delimiter = _unguessable_delimiter()
        fields = ",".join(f"{name}:{delimiter}" for name in queue.SQUEUE_FIELDS)
        return _whole(
            "squeue", self.run("squeue", "--all", "--states=PD", f"--Format={fields}"), delimiter
        )

    def sprio(self, layout: str, *flags: str) -> TextFile:
        # Before 23.02 sprio has no %n: it complains, leaves that column empty and prints the rest.
        return self.run(
            "sprio", *flags, f"--format={layout}|%n", tolerate="Invalid job format specification: n"
        )

    def sacctmgr(self, *words: str) -> TextFile:
        return self.run("sacctmgr", "--parsable2", "show", *words)


def _unguessable_delimiter() -> str:
    """Slurm escapes nothing, so a job's name could otherwise pass for a record of its own."""
    return f"~{secrets.token_hex(6)}~"


def _whole(program: str, output: TextFile, delimiter: str) -> TextFile:
    if output.size_bytes and not output.ends_with(f"{delimiter}\n".encode()):
        raise SourceError(f"{program}'s output stops in the middle of a record")
    return output
