"""Where a run's output went."""

import re
from pathlib import PurePosixPath

from jobs.figures.pipeline_task import Tool, tool_of
from jobs.models import Job
from jobs.sources.records import Scheduler

# Slurm's file name patterns, such as %j and %4a. The digits pad a number with zeros.
_PATTERN = re.compile(r"%(?P<width>\d{0,2})(?P<letter>.)")
_MAX_WIDTH = 10
# Slurm writes this for %a in a job that is not an array's task.
_NO_TASK = "4294967294"
_FIRST_NODE = re.compile(r"(?P<prefix>[^,\[.]*)(?:\[(?P<number>\d+)[^\]]*\](?P<suffix>[^,.]*))?")


def log_path(job: Job) -> str:
    """Return the exact path of the run's log, or "" where accounting does not tell it."""
    if job.log_path:
        return str(PurePosixPath(job.work_dir) / _filled_in(job))
    if not job.work_dir:
        return ""
    # These two tools give each task a folder of its own, and always the same log in it.
    tool = tool_of(job.workload)
    if tool == Tool.NEXTFLOW and re.search(r"/[0-9a-f]{30}/?$", job.work_dir):
        return str(PurePosixPath(job.work_dir) / ".command.log")
    if tool == Tool.CROMWELL and "/call-" in job.work_dir:
        return str(PurePosixPath(job.work_dir.removesuffix("/execution")) / "execution/stderr")
    return ""


def where_to_look(job: Job) -> str:
    """Return the path, or else words for where the log usually is."""
    exact = log_path(job)
    if exact or not job.work_dir:
        return exact
    if tool_of(job.workload) == Tool.SNAKEMAKE:
        return f"its log, which by default is under {job.work_dir}/.snakemake/slurm_logs"
    if job.cluster.scheduler == Scheduler.SLURM:
        number = job.job_id if job.array_id else job.raw_id or job.job_id
        return f"its output file, which by default is {job.work_dir}/slurm-{number}.out"
    return f"its output file, which by default is in {job.work_dir}"


def _filled_in(job: Job) -> str:
    """Slurm records the name as it was typed. A backslash in it turns the patterns off."""
    if "\\" in job.log_path:
        return job.log_path.replace("\\", "")
    own_number = job.raw_id or job.job_id
    task = job.job_id.partition("_")[2] or _NO_TASK
    numbers = {
        "j": own_number,
        "J": own_number,
        "A": job.array_id or own_number,
        "a": task,
        "b": task[-1],
        "n": "0",
        "t": "0",
    }
    words = {"x": job.name, "u": job.user, "N": _first_node(job), "s": "batch", "%": "%"}

    def fill(match: re.Match[str]) -> str:
        letter = match["letter"]
        if letter in numbers:
            return numbers[letter].zfill(min(int(match["width"] or 0), _MAX_WIDTH))
        return words.get(letter) or match[0]

    return _PATTERN.sub(fill, job.log_path)


def _first_node(job: Job) -> str:
    """The script runs on the first node of a list such as c[07-12],g1."""
    first = _FIRST_NODE.match(job.node_list)
    if first is None:
        return ""
    return "".join(first.groups(default=""))
