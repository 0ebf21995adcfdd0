"""Where a run's output went."""

import re
from pathlib import PurePosixPath

from jobs.figures.pipeline_task import Tool, directory_of, tool_of
from jobs.models import Job
from jobs.sources.records import Scheduler, State

# Slurm's file name patterns, such as %j and %4a. The digits pad a number with zeros.
_PATTERN = re.compile(r"%(?P<width>\d{0,2})(?P<letter>.)")
_MAX_WIDTH = 10
_NUMERIC_PATTERNS = "jJAabntr"
# This stands for a part of the name that accounting does not tell, as it would in a shell.
_UNKNOWN = "*"
# Slurm writes this for %a in a job that is not an array's task.
_NO_TASK = "4294967294"
_FIRST_NODE = re.compile(r"(?P<prefix>[^,\[.]*)(?:\[(?P<number>\d+)[^\]]*\](?P<suffix>[^,.]*))?")


def log_path(job: Job) -> str:
    """Return the exact path of the run's log, or "" where accounting does not tell it."""
    if _is_in_nextflow_array(job):
        return ""
    if job.log_path:
        path = _recorded_path(job)
        return "" if _UNKNOWN in path else path
    # These two tools give each task a folder of its own, and always the same log in it.
    tool = tool_of(job.workload)
    if tool == Tool.NEXTFLOW and directory_of(tool, job.work_dir):
        return str(PurePosixPath(job.work_dir) / ".command.log")
    if tool == Tool.CROMWELL and "/call-" in job.work_dir:
        return str(PurePosixPath(job.work_dir.removesuffix("/execution")) / "execution/stderr")
    return ""


def where_to_look(job: Job) -> str:
    """Return the path, or else words for where the log usually is."""
    exact = log_path(job)
    if exact:
        return exact
    if _is_in_nextflow_array(job):
        task = job.job_id.partition("_")[2]
        return (
            f".command.log in its own folder, which is number {task}, counting from"
            f" {_first_array_index(job)}, of those listed in {job.work_dir}/.command.sh"
        )
    if job.log_path:
        return f"its output file, {_recorded_path(job)}"
    if not job.work_dir:
        return ""
    if tool_of(job.workload) == Tool.SNAKEMAKE:
        return f"its log, which by default is under {job.work_dir}/.snakemake/slurm_logs"
    if job.cluster.scheduler == Scheduler.SLURM:
        number = job.job_id if job.array_id else job.raw_id or job.job_id
        return f"its output file, which by default is {job.work_dir}/slurm-{number}.out"
    return f"its output file, which by default is in {job.work_dir}"


def _is_in_nextflow_array(job: Job) -> bool:
    """Accounting has the folder and the log of the array, while each task has its own."""
    return bool(job.array_id and directory_of(Tool.NEXTFLOW, job.work_dir))


def _first_array_index(job: Job) -> int:
    if job.cluster.scheduler == Scheduler.GRID_ENGINE:
        return 1
    return 0


def _recorded_path(job: Job) -> str:
    """Slurm records the name as it was typed. A backslash in it turns the patterns off."""
    if "\\" in job.log_path:
        name = job.log_path.replace("\\", "")
    else:
        name = _PATTERN.sub(lambda pattern: _filled_in(pattern, job), job.log_path)
    return str(PurePosixPath(job.work_dir) / name)


def _filled_in(pattern: re.Match[str], job: Job) -> str:
    value = _values_of_patterns(job).get(pattern["letter"], pattern[0])
    if pattern["letter"] == "r":
        value = str(_restarts_before(job))
    if not value:
        return _UNKNOWN
    if pattern["letter"] in _NUMERIC_PATTERNS:
        return value.zfill(min(int(pattern["width"] or 0), _MAX_WIDTH))
    return value


def _values_of_patterns(job: Job) -> dict[str, str]:
    own_number = job.raw_id or job.job_id
    # An array's task has a number of its own, which only JobIDRaw tells.
    if not own_number.isdigit():
        own_number = ""
    task = job.job_id.partition("_")[2] or _NO_TASK
    return {
        "j": own_number,
        "J": own_number,
        "A": job.array_id or own_number,
        "a": task,
        "b": task[-1],
        "n": "0",
        "t": "0",
        "x": job.name,
        "u": job.user,
        "N": _first_node(job),
        "s": "batch",
        "S": job.sluid,
        "%": "%",
    }


def _restarts_before(job: Job) -> int:
    """Ids wrap, so an earlier run counts only if it has the same owner and name too."""
    same_job = Job.objects.filter(
        job_id=job.job_id, cluster=job.cluster_id, user=job.user, name=job.name
    )
    return same_job.filter(submit__lt=job.submit).exclude(state=State.RESIZING).count()


def _first_node(job: Job) -> str:
    """The script runs on the first node of a list such as c[07-12],g1."""
    first = _FIRST_NODE.match(job.node_list)
    if first is None:
        return ""
    return "".join(first.groups(default=""))
