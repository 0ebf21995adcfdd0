"""Runs a program to its end, or to its time limit."""

import os
import signal
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

MAX_COMPLAINT_BYTES = 2**16
# A process that is stuck in the kernel, as on a dead filesystem, outlives even SIGKILL.
KILL_WAIT_SECONDS = 5


@dataclass(frozen=True)
class Ended:
    exit_status: int
    output: IO[bytes]
    # The end of what it wrote to stderr.
    complaint: str


def run(argv: list[str], environment: dict[str, str], timeout_seconds: float) -> Ended:
    """Raises FileNotFoundError if there is no such program, and TimeoutExpired at the limit."""
    # Both streams go to files. A pipe stays open for as long as any detached child holds it, as
    # ssh's ControlPersist does. This kind of file closes itself once the caller drops it.
    output = tempfile.SpooledTemporaryFile()  # noqa: SIM115
    with tempfile.TemporaryFile() as errors:
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=errors,
            env=environment,
            process_group=0,
        )
        try:
            exit_status = process.wait(timeout_seconds)
        finally:
            if process.returncode is None:
                _kill_group(process)
        return Ended(exit_status, output, _last_text(errors))


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    with suppress(subprocess.TimeoutExpired):
        process.wait(KILL_WAIT_SECONDS)


def _last_text(file: IO[bytes]) -> str:
    size_bytes = file.seek(0, os.SEEK_END)
    file.seek(max(size_bytes - MAX_COMPLAINT_BYTES, 0))
    # A database cannot store NUL.
    return file.read().decode(errors="replace").replace("\0", "").strip()
