"""The one sentence at the top of a job's report."""

from collections.abc import Sequence

from jobs.figures.kind import Kind
from jobs.models import Job
from jobs.sources.records import State
from reports.advice.workloads import Workload
from reports.display.formatting import percent, state_word
from reports.job.meters import Meter, has_peak_at_its_limit
from reports.notes import judgement
from reports.notes.judgement import Flag
from reports.notes.texts import Note

_RESOURCES = {"CPU": "cores", "Memory": "memory", "GPU": "GPUs", "Time": "time limit"}


def verdict(job: Job, notes: Sequence[Note], meters: Sequence[Meter], workload: Workload) -> str:
    """The most serious note speaks first. Whatever rules a site has, praise comes last."""
    if notes:
        return notes[0].headline
    low = [meter for meter in meters if meter.flag == Flag.LOW]
    if not job.has_ended:
        return _while_running(job, low, workload)
    if job.state != State.COMPLETED:
        return f"It ended as {state_word(job.state).lower()}."
    if job.cause_of_death:
        return "It completed, but one of its steps was stopped."
    if low:
        return f"It completed, but used only {_shares_used(low)}."
    if any(meter.flag == Flag.OVER for meter in meters):
        return "It completed, but used more than it asked for."
    if workload.snippet and workload.is_sized_from(job):
        return "It completed, but another request would suit it better."
    if workload.snippet:
        return "It completed, but its other runs ask for something that could be better."
    return _without_fault(job, meters)


def _while_running(job: Job, low: list[Meter], workload: Workload) -> str:
    state = job.state.lower()
    if low:
        return f"It is {state}, and so far has used only {_shares_used(low)}."
    if workload.snippet:
        return f"It is {state}. Its other runs show that another request would suit it better."
    if job.cpu_source:
        return f"It is {state}, and nothing looks wrong so far."
    return f"It is {state}."


def _without_fault(job: Job, meters: Sequence[Meter]) -> str:
    if job.cpu_efficiency is None and job.memory_efficiency is None:
        return "It completed, but what it used was not measured."
    if not judgement.ran_long_enough(job):
        return "It completed, too quickly for its use to be judged."
    if job.gpus and job.gpu_efficiency is None:
        return "It completed, but how busy it kept its GPUs was not measured."
    if has_peak_at_its_limit(job):
        return "It completed, but its memory peak may be cached files, which fill any limit."
    if job.kind != Kind.BATCH or any(meter.flag for meter in meters):
        return "It completed, and nothing calls for a change."
    return "It completed, and made good use of what it asked for."


def _shares_used(meters: list[Meter]) -> str:
    shares = [f"{percent(meter.value)} of its {_RESOURCES[meter.label]}" for meter in meters]
    return " and ".join(shares)
