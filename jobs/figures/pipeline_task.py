"""Which pipeline a run is a task of, and which step."""

import re
from dataclasses import dataclass, replace
from enum import StrEnum

from jobs.sources.records import Run, Scheduler

# A workload's name and a pipeline's key are parts of database indexes, which limit their size.
MAX_KEY_CHARACTERS = 200

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SNAKEMAKE_NAME = re.compile(rf"(?:.*_)?(?P<run>{_UUID})")
_SNAKEMAKE_GENERIC_NAME = re.compile(r"snakejob\.(?P<rule>\w+)\.(?P<number>\d+)\.sh")
_SNAKEMAKE_COMMENT = re.compile(r"rule_(?P<rule>\w+?)(?:_wildcards_(?P<wildcards>.*))?", re.DOTALL)
_SNAKEMAKE_LOG = re.compile(r"(?:^|/)(?P<kind>rule|group)_(?P<name>\w+)/(?:(?P<wildcards>.*)/)?")
_CROMWELL_NAME = re.compile(r"cromwell_(?P<run>[0-9a-f]{8})_(?P<call>.+)")
_CROMWELL_FOLDER = re.compile(rf"(?P<root>.*?)/{_UUID}/call-")
_CROMWELL_SHARD = re.compile(r"/shard-(\d+)")
_NEXTFLOW_NAME = re.compile(r"nf-(?P<process>\w[\w:]*?)(?:[_ ]\((?P<tag>.*))?", re.DOTALL)
# A site's jobName is usually made of the task's name, and may add its hash.
_NEXTFLOW_SITES_NAME = re.compile(
    r"(?P<process>[A-Za-z][\w:]*?)(?:[_ ]\((?P<tag>.*)| - [0-9a-f/]+)?", re.DOTALL
)
_NEXTFLOW_FOLDER = re.compile(r"(?P<work>.*)/[0-9a-f]{2}/[0-9a-f]{30}/?")


class Tool(StrEnum):
    NEXTFLOW = "nextflow"
    SNAKEMAKE = "snakemake"
    CROMWELL = "cromwell"

    @property
    def hides_failures(self) -> bool:
        """Cromwell's jobs complete even where their commands fail."""
        return self is Tool.CROMWELL


# Snakemake runs several rules in one job. No setting names such a group.
SNAKEMAKE_GROUP_PREFIX = "group "


@dataclass(frozen=True, slots=True)
class Task:
    """What accounting tells of a pipeline's task. Blank is not known."""

    tool: Tool
    step: str = ""
    run_id: str = ""
    directory: str = ""
    # What tells it from the step's other tasks. Here blank is a step's only task, and None is
    # not known.
    sample: str | None = None

    @property
    def workload(self) -> str:
        return f"{self.tool}:{self.step}"[:MAX_KEY_CHARACTERS]

    @property
    def pipeline_key(self) -> str:
        """Tasks with the same key are of one run if the key has an id, or else if close in time."""
        if self.run_id:
            return f"{self.tool}:{self.run_id}"
        return f"{self.tool}@{self.directory[-MAX_KEY_CHARACTERS:]}"


def run_id_in(pipeline_key: str) -> str:
    """Return the id that the tool gave to its run, or "" where it gives none."""
    tool, _, run_id = pipeline_key.partition(":")
    if tool_named(tool) is None:
        return ""
    return run_id


def tool_named(name: str) -> Tool | None:
    try:
        return Tool(name)
    except ValueError:
        return None


def tool_of(workload: str) -> Tool | None:
    """Return the tool whose step this workload is, or None for a plain script."""
    name, colon, _ = workload.partition(":")
    if not colon:
        return None
    return tool_named(name)


def step_of(workload: str) -> str:
    """Return a pipeline step's own name, or "" for a plain script or a step without a name."""
    if tool_of(workload) is None:
        return ""
    return workload.partition(":")[2]


def directory_of(tool: Tool, task_folder: str) -> str:
    """Return the folder that all of a pipeline's tasks share, or "" where it is not known."""
    if tool is Tool.NEXTFLOW:
        folder = _NEXTFLOW_FOLDER.fullmatch(task_folder)
        return folder["work"] if folder else ""
    if tool is Tool.CROMWELL:
        folder = _CROMWELL_FOLDER.match(task_folder)
        return folder["root"] if folder else task_folder
    return task_folder


def task_of(run: Run, scheduler: str) -> Task | None:
    task = _cromwell_task(run) or _snakemake_task(run) or _nextflow_task(run, scheduler)
    # Every job of an array bears the name and the comment of its first task.
    if task and "_" in run.job_id:
        return replace(task, sample=None)
    return task


def _nextflow_task(run: Run, scheduler: str) -> Task | None:
    directory = directory_of(Tool.NEXTFLOW, run.work_dir)
    # A person may open a session in a task's folder, to find out why it failed.
    is_in_a_tasks_folder = bool(directory) and not run.is_session
    name = _NEXTFLOW_NAME.fullmatch(run.name)
    if not is_in_a_tasks_folder and not (name and _is_surely_a_process(name, run.work_dir)):
        return None
    name = name or _process_in_sites_name(run.name)
    # On PBS, Nextflow cuts the name short and joins the tag to it.
    if name is None or scheduler == Scheduler.PBS:
        return Task(Tool.NEXTFLOW, directory=directory)
    # The tag ends at the last bracket, unless a long name has been cut before it.
    tag = (name["tag"] or "").rsplit(")", 1)[0]
    return Task(Tool.NEXTFLOW, step=name["process"], directory=directory, sample=tag)


def _process_in_sites_name(job_name: str) -> re.Match[str] | None:
    """A name such as a hash or rnaseq_12 names no process, and a config for it would do nothing."""
    name = _NEXTFLOW_SITES_NAME.fullmatch(job_name)
    if name is None:
        return None
    # Two underscores are what is left where a site replaces the tag's brackets.
    if name["tag"] or (name["process"].isupper() and "__" not in job_name):
        return name
    return None


def _is_surely_a_process(name: re.Match[str], work_dir: str) -> bool:
    """People give their head jobs such names as nf-core_rnaseq, and run them in plain folders."""
    if name["tag"] is not None or name["process"].isupper():
        return True
    return not work_dir and not name["process"].startswith("core")


def _cromwell_task(run: Run) -> Task | None:
    name = _CROMWELL_NAME.fullmatch(run.name)
    if name is None:
        return None
    return Task(
        Tool.CROMWELL,
        step=name["call"],
        run_id=name["run"],
        directory=directory_of(Tool.CROMWELL, run.work_dir),
        sample=_cromwell_shard(run.work_dir),
    )


def _cromwell_shard(task_folder: str) -> str | None:
    if not _CROMWELL_FOLDER.match(task_folder):
        return None
    # A scatter inside a scatter has a number at each level.
    numbers = _CROMWELL_SHARD.findall(task_folder)
    if not numbers:
        return ""
    return f"shard {'.'.join(numbers)}"


def _snakemake_task(run: Run) -> Task | None:
    generic = _SNAKEMAKE_GENERIC_NAME.fullmatch(run.name)
    if generic:
        job = f"job {generic['number']}"
        return Task(Tool.SNAKEMAKE, step=generic["rule"], directory=run.work_dir, sample=job)
    # Counting the dashes spares nearly every other job the pattern.
    name = run.name.count("-") >= 4 and _SNAKEMAKE_NAME.fullmatch(run.name)
    if not name and not _SNAKEMAKE_COMMENT.fullmatch(run.comment):
        return None
    step, sample = _snakemake_step_and_sample(run)
    run_id = name["run"] if name else ""
    return Task(Tool.SNAKEMAKE, step=step, run_id=run_id, directory=run.work_dir, sample=sample)


def _snakemake_step_and_sample(run: Run) -> tuple[str, str | None]:
    # A group's comment looks like a rule's, so only the folder of its log tells them apart.
    log = _SNAKEMAKE_LOG.search(run.log_path.rpartition("slurm_logs")[2])
    if log and log["kind"] == "group":
        return SNAKEMAKE_GROUP_PREFIX + log["name"], log["wildcards"] or ""
    comment = _SNAKEMAKE_COMMENT.fullmatch(run.comment)
    if comment:
        return comment["rule"], comment["wildcards"] or ""
    if log:
        return log["name"], log["wildcards"] or ""
    return "", None
