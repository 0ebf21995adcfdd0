"""One config for any number of a pipeline's steps.

A setting replaces the pipeline's own, growth on retry included. So the advised amount is only for
the first attempt, and later ones ask for multiples of what the step had before.
"""

import json
import math
import re

from jobs.figures.pipeline_task import Tool, step_of, tool_of
from jobs.sources.records import Scheduler
from jobs.sources.slurm.submit_line import GRES_FORM, MEMORY_PER_CORE_FORM
from jobs.units import MIB
from reports.advice.engine.needs import HOUR, MINUTE
from reports.advice.syntax.change import Change, Snippet, size_in, whole_mib_each
from reports.advice.syntax.scripts import gres_of

_MEMORY_PER_NODE_FORM = "mem"
# A signal, a lost connection, and what Nextflow reports for a job that left no exit status.
_NEXTFLOW_KILLED = "task.exitStatus in ((130..145) + [104, 2147483647])"
# The advised attempt comes before the three that pipelines usually make.
_SNAKEMAKE_RETRIES = 3
_SNAKEMAKE_GRES = re.compile(r"[\w.:]+", re.ASCII)


def pipeline_config(tool: Tool, changes: list[Change]) -> Snippet:
    changes = sorted(changes, key=lambda change: change.workload)
    if tool is Tool.NEXTFLOW:
        return _nextflow(changes)
    if tool is Tool.SNAKEMAKE:
        return _snakemake(changes)
    return _cromwell(changes)


def memory_may_follow_cores(workload: str, request_form: str) -> bool:
    """Only its submit line shows that a Snakemake rule does not ask for its memory by the core."""
    return tool_of(workload) is Tool.SNAKEMAKE and _MEMORY_PER_NODE_FORM not in request_form.split()


def _cores_per_task(change: Change) -> int:
    """Each tool passes its cores to the scheduler for each task, and an MPI step has several."""
    cores_requested = (change.new.cores or 1) // change.layout.threads_per_requested_core
    return max(cores_requested // change.layout.tasks, 1)


def _nextflow(changes: list[Change]) -> Snippet:
    lines = ["process {"]
    for change in changes:
        # A job's name has underscores where the process has colons, and withName takes a pattern.
        pattern = re.sub("[_:]", "[_:]", step_of(change.workload))
        lines.append(f"    withName: '{pattern}' {{")
        lines.extend(f"        {setting}" for setting in _nextflow_settings(change))
        lines.append("    }")
    lines.append("}")

    where = (
        "Save this as a file, and add -c FILE to nextflow run. These processes will retry a task"
        " that is killed, and stop the run on any other error."
    )
    if any(change.advice.gpus for change in changes):
        where += " clusterOptions replaces the pipeline's own, so add any others that it had."
    return Snippet(lines, where)


def _nextflow_settings(change: Change) -> list[str]:
    advice = change.advice
    settings = []
    if advice.queue:
        settings.append(f"queue = {_in_single_quotes(advice.queue)}")
    if advice.cores:
        settings.append(f"cpus = {_cores_per_task(change)}")
    if advice.gpus:
        settings.append(f"clusterOptions = '--gres={gres_of(change.new)}'")
    if change.retry and change.retry.memory_bytes:
        growing = _growing_in_nextflow(
            first=_nextflow_size(change.new.node_memory_bytes),
            retry=_nextflow_size(change.retry.memory_bytes),
            most=_nextflow_size(change.queue_limits.node_memory_bytes),
        )
        settings.append(f"memory = {growing}")
    if change.retry and change.retry.seconds:
        growing = _growing_in_nextflow(
            first=_nextflow_time(change.new.seconds),
            retry=_nextflow_time(change.retry.seconds),
            most=_nextflow_time(change.queue_limits.seconds),
        )
        settings.append(f"time = {growing}")
    # Only here does this beat a process's own 'ignore', which would skip a larger sample.
    # maxRetries is at least 1 already, and to set it could lower the site's.
    settings.append(f"errorStrategy = {{ {_NEXTFLOW_KILLED} ? 'retry' : 'finish' }}")
    return settings


def _growing_in_nextflow(first: str, retry: str, most: str) -> str:
    """There may be only one retry, so it asks for as much as the pipeline's own would have."""
    growing = f"{retry} * task.attempt"
    if most:
        growing = f"[{growing}, {most}].min()"
    if first == retry:
        return f"{{ {growing} }}"
    return f"{{ task.attempt == 1 ? {first} : {growing} }}"


def _nextflow_size(byte_count: int | None) -> str:
    if byte_count is None:
        return ""
    return size_in(byte_count // MIB * MIB, ".GB", ".MB")


def _nextflow_time(seconds: int | None) -> str:
    if seconds is None:
        return ""
    if seconds % HOUR:
        return f"{seconds // MINUTE}.min"
    return f"{seconds // HOUR}.h"


def _in_single_quotes(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace("'", "\\'")
    return f"'{escaped}'"


def _snakemake(changes: list[Change]) -> Snippet:
    threads = []
    resources = []
    for change in changes:
        rule = step_of(change.workload)
        if change.advice.cores:
            threads.append(f"  {rule}: {_cores_per_task(change)}")
        resources.append(f"  {rule}:")
        resources.extend(f"    {resource}" for resource in _snakemake_resources(change))

    lines = [
        "# Merge these into your profile's keys. A key that is given twice loses its first value.",
        f"retries: {_SNAKEMAKE_RETRIES}",
    ]
    if threads:
        lines.extend(["set-threads:", *threads])
    lines.extend(["set-resources:", *resources])
    where = (
        "If you use a profile, put each rule's lines under the set-threads and set-resources that"
        " it already has, and keep a higher number of retries. Do not give a key twice, or in a"
        " second profile: Snakemake keeps only the last. If you use none, save this as"
        " profiles/default/config.yaml beside the Snakefile."
    )
    return Snippet(lines, where)


def _snakemake_resources(change: Change) -> list[str]:
    advice = change.advice
    resources = []
    if advice.queue:
        # Snakemake reads a value as Python, to which a name such as all is a function.
        resources.append(f"slurm_partition: {json.dumps(repr(advice.queue))}")
    if advice.cores:
        # A rule that sets this ignores set-threads, and accounting cannot tell whether it does.
        resources.append(f"cpus_per_task: {_cores_per_task(change)}")
    if advice.gpus:
        resources.append(_snakemake_gpus(change))
    if change.retry and change.retry.memory_bytes:
        resources.extend(_snakemake_memory(change, change.retry.memory_bytes))
    if change.retry and change.retry.seconds:
        growing = _growing_in_snakemake(
            first=(change.new.seconds or 0) // MINUTE,
            retry=change.retry.seconds // MINUTE,
            most=(change.queue_limits.seconds or 0) // MINUTE,
        )
        resources.append(f"runtime: {growing}")
    return resources


def _snakemake_gpus(change: Change) -> str:
    if GRES_FORM not in change.forms:
        return f"gpu: {change.new.gpus}"
    gres = gres_of(change.new)
    # Snakemake refuses a type such as a100-80gb, so the rule cannot have asked for it by name.
    if not _SNAKEMAKE_GRES.fullmatch(gres):
        gres = f"gpu:{change.new.gpus}"
    return f'gres: "{gres}"'


def _snakemake_memory(change: Change, retry_bytes: int) -> list[str]:
    """A rule that has mem_mb_per_cpu ignores mem_mb."""
    shares = 1
    if MEMORY_PER_CORE_FORM in change.forms:
        shares = _cores_per_node(change)
    growing = _growing_in_snakemake(
        first=whole_mib_each(change.new.node_memory_bytes or 0, shares) // MIB,
        retry=whole_mib_each(retry_bytes, shares) // MIB,
        most=(change.queue_limits.node_memory_bytes or 0) // shares // MIB,
    )
    if MEMORY_PER_CORE_FORM in change.forms:
        return [f"mem_mb_per_cpu: {growing}"]
    if _MEMORY_PER_NODE_FORM in change.forms:
        return [f"mem_mb: {growing}"]
    return [f"mem_mb: {growing}", "mem_mb_per_cpu: 0"]


def _cores_per_node(change: Change) -> int:
    return max((change.new.cores or 1) // change.new.nodes, 1)


def _growing_in_snakemake(first: int, retry: int, most: int) -> str:
    growing = f"attempt * {first}"
    if retry > first:
        growing = f"max({growing}, (attempt - 1) * {retry})"
    if most:
        return f"min({growing}, {most})"
    return growing


def _cromwell(changes: list[Change]) -> Snippet:
    lines = []
    for change in changes:
        # A call's name is the user's text, and must stay inside the comment.
        call = " ".join(step_of(change.workload).split())
        lines.append(f"# In the task that {call} calls")
        lines.append("runtime {")
        lines.extend(f"    {attribute}" for attribute in _cromwell_attributes(change))
        lines.append("}")
    where = (
        "Change these attributes in each task's runtime block, in the WDL. Cromwell passes over"
        " any that its backend does not read, and warns of them. Use your site's names for those."
    )
    return Snippet(lines, where)


def _cromwell_attributes(change: Change) -> list[str]:
    """Each backend names its own. These are WDL's, and those in Cromwell's manual for Slurm."""
    advice = change.advice
    is_slurm = change.cluster.scheduler == Scheduler.SLURM
    attributes = []
    if advice.cores:
        attributes.append(f"cpu: {_cores_per_task(change)}")
        if is_slurm:
            attributes.append(f"cpus: {_cores_per_task(change)}")
    if change.memory_to_state:
        attributes.append(f'memory: "{size_in(change.memory_to_state, " GiB", " MiB")}"')
        if is_slurm:
            core_mib = whole_mib_each(change.memory_to_state, _cores_per_node(change)) // MIB
            attributes.append(f"requested_memory_mb_per_core: {core_mib}")
    if advice.seconds:
        attributes.append(f"runtime_minutes: {math.ceil(advice.seconds / MINUTE)}")
    if advice.queue:
        attributes.append(f"queue: {json.dumps(advice.queue)}")
    if advice.gpus:
        attributes.append(f"# Set your site's attribute for GPUs to {advice.gpus}.")
    return attributes
