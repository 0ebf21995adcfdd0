"""Which family of runs a plain script's run belongs to."""

import re

from jobs.figures.pipeline_task import MAX_KEY_CHARACTERS, tool_of

_NUMBERING = re.compile(r"\d+")


def script_workload(job_name: str) -> str:
    """Runs of a plain script are one workload if their names differ only in their numbering."""
    workload = _NUMBERING.sub("#", job_name)[:MAX_KEY_CHARACTERS]
    # A script may be called "nextflow:sort", and must not pass for a pipeline's step.
    if ":" in workload and tool_of(workload):
        return workload.replace(":", " ", 1)
    return workload
