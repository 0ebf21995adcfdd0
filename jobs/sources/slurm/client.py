"""Runs Slurm's commands, here or over ssh, in such a way that no value can pass for a record.

Slurm escapes nothing, and anyone can put line breaks and bars in a job's name. So each call has
Slurm end every value with a delimiter that is made up for that call.
"""

import io
import os
import secrets
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import IO

from jobs.sources.parsing.text import CommandOutput
from jobs.sources.slurm import errors, fixed_width, process, queue, sacct, sinfo, sshare

# A person's own defaults would change what the commands print, and our settings hold secrets.
_NOT_INHERITED = (
    "SACCT_",
    "SQUEUE_",
    "SPRIO_",
    "SINFO_",
    "SCONTROL_",
    "SLURM_CLUSTERS",
    "SLURM_BITSTR_LEN",
    "HPCPORTAL_",
)
_TAKES_CLUSTER = ("sacct", "squeue", "sprio", "sshare", "sinfo", "scontrol")
_SSH = ("ssh", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "--")
# Slurm's database holds no name or reason longer than this.
_LONGEST_NAME_BYTES = 255


@dataclass
class Slurm:
    """How to reach one cluster. Output is returned only once a command has ended well."""

    ssh: str = ""
    slurm_conf: str = ""
    cluster_name: str = ""
    timeout_seconds: float = 300
    # Is given each line that a command complains of although it answers.
    on_warning: Callable[[str], None] = lambda line: None
    # If set, it is given each command as a shell would take it, and nothing is run.
    instead_of_running: Callable[[str], None] | None = None

    def run(self, program: str, *arguments: str) -> CommandOutput:
        return CommandOutput(self._output(program, arguments))

    def sacct(self, selection: Sequence[str]) -> CommandOutput:
        delimiter = _new_delimiter()
        arguments = [
            "--allusers",
            "--duplicates",
            "--noconvert",
            "--parsable",
            f"--delimiter={delimiter}",
            *selection,
            f"--format={self._sacct_format}",
        ]
        return CommandOutput(self._output("sacct", arguments), delimiter)

    def squeue(self) -> CommandOutput:
        states = ",".join(queue.WAITING_STATES)
        return self._formatted("squeue", ["--all", f"--states={states}"], queue.SQUEUE_FIELDS)

    def sinfo(self) -> CommandOutput:
        return self._formatted("sinfo", ["--all", "--Node"], sinfo.SINFO_FIELDS)

    def sprio(self, fields: Sequence[str], *flags: str) -> CommandOutput:
        delimiter = _new_delimiter()
        layout = "".join(field + delimiter for field in fields)
        return CommandOutput(self._output("sprio", [*flags, f"--format={layout}"]), delimiter)

    def sshare(self) -> CommandOutput:
        arguments = ["--all", "--partition"]
        return self._listing("sshare", arguments, sshare.SSHARE_FORMAT, "RawShares")

    def sacctmgr(self, *words: str, columns: str, plain_column: str) -> CommandOutput:
        """`plain_column` is one that the listing has, and in which nobody can write."""
        return self._listing("sacctmgr", ["show", *words], columns, plain_column)

    @cached_property
    def _sacct_format(self) -> str:
        """One field that this release does not know would fail the whole call."""
        known = " ".join(self.run("sacct", "--helpformat").lines()).split()
        if self.instead_of_running:
            return ",".join(sacct.FIELDS)
        return ",".join(name for name in sacct.FIELDS if name in known)

    def _formatted(self, program: str, flags: list[str], fields: Sequence[str]) -> CommandOutput:
        delimiter = _new_delimiter()
        layout = ",".join(f"{name}:{delimiter}" for name in fields)
        return CommandOutput(self._output(program, [*flags, f"--Format={layout}"]), delimiter)

    def _listing(
        self, program: str, arguments: list[str], columns: str, plain_column: str
    ) -> CommandOutput:
        """Read a listing that knows no delimiter but the bar.

        It can be trusted if it has as many lines as the listing of a plain column, and no bar too
        many. Otherwise it is read again in columns of fixed width, which is far larger.
        """
        option = "format" if program == "sacctmgr" else "--format"
        listing = self._output(program, ["--parsable2", *arguments, f"{option}={columns}"])
        plain = self._output(program, ["--parsable2", *arguments, f"{option}={plain_column}"])
        lines = listing.readlines()
        names = columns.split(",")
        has_a_line_for_each_record = len(lines) == len(plain.readlines())
        if has_a_line_for_each_record and all(line.count(b"|") < len(names) for line in lines):
            return CommandOutput(listing)
        width_bytes = max([_LONGEST_NAME_BYTES, *map(len, lines)])
        layout = ",".join(f"{name}%-{width_bytes}" for name in names)
        padded = self._output(program, [*arguments, f"{option}={layout}"])
        delimiter = _new_delimiter()
        return CommandOutput(fixed_width.delimited(padded, width_bytes, delimiter), delimiter)

    def _output(self, program: str, arguments: Sequence[str]) -> IO[bytes]:
        variables = self._variables(program)
        argv = [program, *arguments]
        if self.cluster_name and program in _TAKES_CLUSTER:
            argv.insert(1, f"--clusters={self.cluster_name}")
        assignments = [f"{name}={value}" for name, value in variables.items()]
        command = shlex.join(["env", *assignments, *argv])
        if self.ssh:
            argv = [*_SSH, self.ssh, command]
            command = shlex.join(argv)
        if self.instead_of_running:
            self.instead_of_running(command)
            return io.BytesIO()
        try:
            ended = process.run(argv, _inherited_variables() | variables, self.timeout_seconds)
        except FileNotFoundError:
            raise errors.NotInstalledError(f"{argv[0]} was not found") from None
        except subprocess.TimeoutExpired:
            message = f"{program} gave no answer in {self.timeout_seconds:g} s"
            raise errors.NoAnswerError(message) from None
        errors.raise_if_failed(program, ended.exit_status, ended.complaint)
        for line in errors.warnings_in(ended.complaint):
            self.on_warning(line)
        ended.output.seek(0)
        return ended.output

    def _variables(self, program: str) -> dict[str, str]:
        variables = {"SLURM_TIME_FORMAT": "%s"}
        if program == "squeue":
            # Otherwise it cuts an array's id at 31 characters. sacct is left to shorten the id of a
            # cancelled range, as in the files that people export, so that the two are one run.
            variables["SLURM_BITSTR_LEN"] = "0"
        if self.slurm_conf:
            variables["SLURM_CONF"] = self.slurm_conf
        return variables


def _inherited_variables() -> dict[str, str]:
    return {name: text for name, text in os.environ.items() if not name.startswith(_NOT_INHERITED)}


def _new_delimiter() -> str:
    return f"~{secrets.token_hex(6)}~"
