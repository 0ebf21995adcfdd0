"""One config for any number of a pipeline's steps.

Memory and time are multiplied by the attempt. A constant would replace the pipeline's own growth,
and a larger input would then fail on every try.
"""

import json
import math
import re

from jobs.figures.pipeline_task import Tool, step_of
from jobs.sources.slurm.submit_line import GRES_FORM, MEMORY_PER_CORE_FORM
from jobs.units import MIB
from reports.advice.engine.needs import HOUR, MINUTE, PIPELINE_ATTEMPTS
from reports.advice.syntax.change import Change, Snippet, size_in, whole_mib_each
from reports.advice.syntax.scripts import gres_of

_RETRIES = PIPELINE_ATTEMPTS - 1


def pipeline_config(tool: Tool, changes: list[Change]) -> Snippet:
    changes = sorted(changes, key=lambda change: change.workload)
    if tool is Tool.NEXTFLOW:
        return _nextflow(changes)
    if tool is Tool.SNAKEMAKE:
        return _snakemake(changes)
    return _cromwell(changes)


def _cap_on_growth(first_try: int, most: int | None) -> int | None:
    """Return the queue's limit if a retry would pass it, since the scheduler would refuse that."""
    if most and first_try * PIPELINE_ATTEMPTS > most:
        return most
    return None


def _nextflow(changes: list[Change]) -> Snippet:
    lines = [
        "process {",
        "    errorStrategy = { task.exitStatus in ((130..145) + 104) ? 'retry' : 'finish' }",
        f"    maxRetries = {_RETRIES}",
    ]
    for change in changes:
        # A job's name has underscores where the process has colons, and withName takes a pattern.
        pattern = re.sub("[_:]", "[_:]", step_of(change.workload))
        lines.append(f"    withName: '{pattern}' {{")
        lines.extend(f"        {setting}" for setting in _nextflow_settings(change))
        lines.append("    }")
    lines.append("}")

    where = (
        "Save this as a file, and add -c FILE to nextflow run."
        " Leave out errorStrategy if the pipeline already retries a task that is killed."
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
        settings.append(f"cpus = {advice.cores}")
    if advice.gpus:
        settings.append(f"clusterOptions = '--gres={gres_of(change.new)}'")
    if advice.memory_bytes:
        cap_bytes = _cap_on_growth(advice.memory_bytes, change.room.node_memory_bytes)
        growing = _growing_in_nextflow(
            _nextflow_size(advice.memory_bytes), _nextflow_size(cap_bytes)
        )
        settings.append(f"memory = {growing}")
    if advice.seconds:
        cap_seconds = _cap_on_growth(advice.seconds, change.room.seconds)
        growing = _growing_in_nextflow(_nextflow_time(advice.seconds), _nextflow_time(cap_seconds))
        settings.append(f"time = {growing}")
    return settings


def _growing_in_nextflow(first_try: str, cap: str) -> str:
    if cap:
        return f"{{ [{first_try} * task.attempt, {cap}].min() }}"
    return f"{{ {first_try} * task.attempt }}"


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
            threads.append(f"  {rule}: {change.advice.cores}")
        resources.append(f"  {rule}:")
        resources.extend(f"    {resource}" for resource in _snakemake_resources(change))

    lines = [f"retries: {_RETRIES}"]
    if threads:
        lines.extend(["set-threads:", *threads])
    lines.extend(["set-resources:", *resources])
    where = (
        "Add this to your profile's config.yaml, or save it as profiles/default/config.yaml beside"
        " the Snakefile."
    )
    return Snippet(lines, where)


def _snakemake_resources(change: Change) -> list[str]:
    advice = change.advice
    forms = change.request_form.split()
    resources = []
    if advice.queue:
        resources.append(f"slurm_partition: {json.dumps(advice.queue)}")
    if advice.cores:
        # A rule that sets this ignores set-threads, and accounting cannot tell whether it does.
        resources.append(f"cpus_per_task: {advice.cores}")
    if advice.gpus and GRES_FORM in forms:
        resources.append(f'gres: "{gres_of(change.new)}"')
    elif advice.gpus:
        resources.append(f"gpu: {advice.gpus}")
    if change.memory_to_state:
        is_per_core = MEMORY_PER_CORE_FORM in forms
        resources.append(_snakemake_memory(change, change.memory_to_state, is_per_core))
    if advice.seconds:
        most_minutes = (change.room.seconds or 0) // MINUTE
        resources.append(
            f"runtime: {_growing_in_snakemake(advice.seconds // MINUTE, most_minutes)}"
        )
    return resources


def _snakemake_memory(change: Change, memory_bytes: int, is_per_core: bool) -> str:
    name = "mem_mb"
    shares = 1
    if is_per_core:
        name = "mem_mb_per_cpu"
        shares = change.new.cores or 1
    first_try_mib = whole_mib_each(memory_bytes, shares) // MIB
    most_mib = (change.room.node_memory_bytes or 0) // shares // MIB
    return f"{name}: {_growing_in_snakemake(first_try_mib, most_mib)}"


def _growing_in_snakemake(first_try: int, most: int) -> str:
    cap = _cap_on_growth(first_try, most)
    if cap:
        return f"min(attempt * {first_try}, {cap})"
    return f"attempt * {first_try}"


def _cromwell(changes: list[Change]) -> Snippet:
    lines = []
    for change in changes:
        # A call's name is the user's text, and must stay inside the comment.
        call = " ".join(step_of(change.workload).split())
        lines.append(f"# In the task that {call} calls")
        lines.append("runtime {")
        lines.extend(f"    {attribute}" for attribute in _cromwell_attributes(change))
        lines.append("}")
    return Snippet(lines, "Change these attributes in each task's runtime block, in the WDL.")


def _cromwell_attributes(change: Change) -> list[str]:
    """Only cpu and memory have the same names at every site."""
    advice = change.advice
    attributes = []
    if advice.cores:
        attributes.append(f"cpu: {advice.cores}")
    if change.memory_to_state:
        attributes.append(f'memory: "{size_in(change.memory_to_state, " GiB", " MiB")}"')
    if advice.seconds:
        minutes = math.ceil(advice.seconds / MINUTE)
        attributes.append(f"# Set your site's attribute for the time limit to {minutes} minutes.")
    if advice.gpus:
        attributes.append(f"# Set your site's attribute for GPUs to {advice.gpus}.")
    if advice.queue:
        attributes.append(f"# Set your site's attribute for the queue to {advice.queue!r}.")
    return attributes
