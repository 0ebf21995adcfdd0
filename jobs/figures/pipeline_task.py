"""Which pipeline a run is a task of, and which step."""

import re
from dataclasses import dataclass
from enum import StrEnum

from jobs.sources.records import Run, Scheduler

# A workload's name and a pipeline's key are parts of database indexes, which limit their size.
MAX_KEY_CHARACTERS = 200

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_SNAKEMAKE_NAME = re.compile(rf"(?:.*_)?(?P<run>{_UUID})")
_SNAKEMAKE_GENERIC_NAME = re.compile(r"snakejob\.(?P<rule>\w+)\.\d+\.sh")
_SNAKEMAKE_COMMENT = re.compile(r"rule_(?P<rule>\w+?)(?:_wildcards_.*)?", re.DOTALL)
_SNAKEMAKE_LOG = re.compile(r"(?:^|/)(?P<kind>rule|group)_(?P<name>\w+)/")
_CROMWELL_NAME = re.compile(r"cromwell_(?P<run>[0-9a-f]{8})_(?P<call>.+)")
_CROMWELL_FOLDER = re.compile(rf"(?P<root>.*?)/{_UUID}/call-")
_NEXTFLOW_NAME = re.compile(r"nf-(?P<process>\w[\w:]*?)(?P<tag>[_ ]\(.*)?", re.DOTALL)
_NEXTFLOW_FOLDER = re.compile(r"(?P<work>.*)/[0-9a-f]{2}/[0-9a-f]{30}/?")


class Tool(StrEnum):
    NEXTFLOW = "nextflow"
    SNAKEMAKE = "snakemake"
    CROMWELL = "cromwell"


# Snakemake runs several rules in one job. No setting names such a group.
SNAKEMAKE_GROUP_PREFIX = "group "


@dataclass(frozen=True, slots=True)
class Task:
    """What accounting tells of a pipeline's task. Blank is not known."""

    tool: Tool
    step: str = ""
    run_id: str = ""
    directory: str = ""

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
    if run.name.startswith("nf-"):
        task = _nextflow_task(run, scheduler)
        if task:
            return task
    if run.name.startswith("cromwell_"):
        task = _cromwell_task(run)
        if task:
            return task
    return _snakemake_task(run)


def _nextflow_task(run: Run, scheduler: str) -> Task | None:
    name = _NEXTFLOW_NAME.fullmatch(run.name)
    folder = _NEXTFLOW_FOLDER.fullmatch(run.work_dir)
    if name is None and folder is None:
        return None
    if name and not folder and not _is_surely_a_process(name, run.work_dir):
        return None
    directory = directory_of(Tool.NEXTFLOW, run.work_dir)
    # On PBS, Nextflow cuts the name short and joins the tag to it.
    if name is None or scheduler == Scheduler.PBS:
        return Task(Tool.NEXTFLOW, directory=directory)
    return Task(Tool.NEXTFLOW, step=name["process"], directory=directory)


def _is_surely_a_process(name: re.Match[str], work_dir: str) -> bool:
    """People give their head jobs such names as nf-core_rnaseq, and run them in plain folders."""
    if name["tag"] or name["process"].isupper():
        return True
    return not work_dir and not name["process"].startswith("core")


def _cromwell_task(run: Run) -> Task | None:
    name = _CROMWELL_NAME.fullmatch(run.name)
    if name is None:
        return None
    directory = directory_of(Tool.CROMWELL, run.work_dir)
    return Task(Tool.CROMWELL, step=name["call"], run_id=name["run"], directory=directory)


def _snakemake_task(run: Run) -> Task | None:
    if run.name.startswith("snakejob."):
        generic = _SNAKEMAKE_GENERIC_NAME.fullmatch(run.name)
        if generic:
            return Task(Tool.SNAKEMAKE, step=generic["rule"], directory=run.work_dir)
    # Counting the dashes spares nearly every other job the pattern.
    name = run.name.count("-") >= 4 and _SNAKEMAKE_NAME.fullmatch(run.name)
    if name:
        step = _snakemake_step(run)
        return Task(Tool.SNAKEMAKE, step=step, run_id=name["run"], directory=run.work_dir)
    if run.comment and _SNAKEMAKE_COMMENT.fullmatch(run.comment):
        return Task(Tool.SNAKEMAKE, step=_snakemake_step(run), directory=run.work_dir)
    return None


def _snakemake_step(run: Run) -> str:
    # A group's comment looks like a rule's, so only the folder of its log tells them apart.
    log = _SNAKEMAKE_LOG.search(run.log_path.rpartition("slurm_logs")[2])
    if log and log["kind"] == "group":
        return SNAKEMAKE_GROUP_PREFIX + log["name"]
    comment = _SNAKEMAKE_COMMENT.fullmatch(run.comment)
    if comment:
        return comment["rule"]
    if log:
        return log["name"]
    return ""
