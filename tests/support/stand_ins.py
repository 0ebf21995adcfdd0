"""Scripts on the PATH that replay Slurm's output, or misbehave as it can."""

import os

from tests.support.data import DATA

# Shell for a stand-in. `replay FILE` prints a capture with the delimiter that the call asked for.
PRELUDE = r"""
case "$*" in *helpformat*) echo JobID JobName State Submit Start End; exit;; esac
mark=$(printf %s "$*" | grep -o '~[0-9a-f]*~' | head -n 1)
replay() { sed "s/|/$mark/g; s/\$/$mark/" "$1"; }
"""
TWO_RUNS = f"replay {DATA}/cases/requeued-job.sacct"


class StandIns:
    def __init__(self, folder):
        self.folder = folder
        self.path = f"{folder}:{os.environ['PATH']}"

    def add(self, program, body):
        script = self.folder / program
        record = f'echo "{program} $*" >> {self.folder}/calls'
        script.write_text(f"#!/bin/sh\n{record}\n{PRELUDE}\n{body}\n")
        script.chmod(0o755)

    def calls(self):
        record = self.folder / "calls"
        return record.read_text().splitlines() if record.exists() else []
