"""What one run tells of its workload: its name without numbering, its folder and its command.

The size of the request tells the rest, and that takes the other runs: see `same_work`.
"""

import posixpath
import re
from functools import lru_cache
from hashlib import blake2s
from typing import NamedTuple

from jobs.figures.pipeline_task import MAX_KEY_CHARACTERS, tool_of
from jobs.sources.numbering import without_numbering

_TEMPORARY_SCRIPT = re.compile(r"/(var/)?tmp/[^/]*$|/dev/|/proc/|(.*/)?tmp[\w.]{6,}$")
_NAME_THAT_SAYS_NOTHING = re.compile(
    r"\W*(my)?_?(job|run|sub\w*|script|slurm|sbatch|batch|launch|wrap\w*|go|main|test)\b",
    re.IGNORECASE,
)


class Origin(NamedTuple):
    """Two short digests. A blank one is not known."""

    folder_key: str = ""
    command_key: str = ""

    def vaguer_forms(self) -> set["Origin"]:
        """Return what a narrower record of the same work would give."""
        return {Origin(), Origin(self.folder_key, ""), Origin("", self.command_key)} - {self}


def script_workload(job_name: str) -> str:
    workload = without_numbering(job_name)[:MAX_KEY_CHARACTERS]
    # A script may be called "nextflow:sort", and must not pass for a pipeline's step.
    if ":" in workload and tool_of(workload):
        return workload.replace(":", " ", 1)
    return workload


def says_nothing(name: str) -> bool:
    """Tell whether a name is one, such as job.sh, that people give to any work."""
    return bool(_NAME_THAT_SAYS_NOTHING.match(name))


@lru_cache(maxsize=8192)
def origin_of(work_dir: str, script: str, command_fingerprint: str) -> Origin:
    # A tool that writes a script for each job gives it a random name.
    if _TEMPORARY_SCRIPT.match(script):
        script = ""
    command = without_numbering(posixpath.basename(script)) + command_fingerprint
    folder = without_numbering(_folder_of_work(work_dir, script))
    return Origin(folder_key=_digest(folder), command_key=_digest(command))


def _folder_of_work(work_dir: str, script: str) -> str:
    """One script that is run in a folder for each sample is still one piece of work."""
    if not work_dir:
        return ""
    work_dir = posixpath.normpath(work_dir)
    script_folder, script_name = posixpath.split(
        posixpath.normpath(posixpath.join(work_dir, script))
    )
    lies_in_work_dir = not script or f"{script_folder}/".startswith(f"{work_dir}/")
    if lies_in_work_dir or says_nothing(script_name):
        return work_dir
    return script_folder


def _digest(text: str) -> str:
    if not text:
        return ""
    return blake2s(text.encode(errors="replace"), digest_size=6).hexdigest()
