"""The ways in which a run wasted its GPUs that an average does not show."""

import re
from enum import StrEnum
from typing import NamedTuple

from jobs.figures.efficiency import GpuActivity, Summaries, ratio
from jobs.figures.kind import Kind
from jobs.sources import gpu_models
from jobs.sources.records import UNFINISHED, Doubt, Run, State
from jobs.sources.summary import START_UP_SECONDS, Stall, Summary

# A framework may set most of a GPU's memory aside at its start, so only the last of it counts.
_FULL_MEMORY_SHARE = 0.95
_SATURATED_CORES_SHARE = 0.85
_WAITING_GPU_SHARE = 0.5
_LONG_ENOUGH_TO_STARVE_SECONDS = 900
# A server holds its model, is seldom asked, and then works hard.
_SERVER_NAME = re.compile(
    r"vllm|ollama|sglang|triton|(?<![a-z])(tgi|serv(e|er|ing))(?![a-z])", re.I
)
_SERVER_MEMORY_SHARE = 0.3
_SERVER_MEAN_SHARE = 0.15
_SERVER_PEAK_PERCENT = 30


class GpuFinding(StrEnum):
    STOPPED = "stopped"
    HUNG = "hung"
    SESSION_IDLE = "session_idle"
    MEMORY_FULL = "memory_full"
    STARVED = "starved"
    # This one is no fault.
    SERVING = "serving"


class Found(NamedTuple):
    finding: str = ""
    # How long it went on after its GPUs had stopped working.
    stalled_seconds: int | None = None

    def share_at_work(self, efficiency: float | None, run: Run) -> float | None:
        """Hung GPUs read as busy, and that time is unused all the same."""
        if self.finding != GpuFinding.HUNG or efficiency is None:
            return efficiency
        return min(efficiency, 1 - (ratio(self.stalled_seconds, run.elapsed_seconds) or 0))


_NOTHING = Found()


def gpu_finding(
    run: Run, kind: Kind, measured: Summaries, gpus: GpuActivity, cores_in_use: float | None
) -> Found:
    if not measured:
        return _NOTHING
    summary = next((summary for _, summary in measured if summary.gpus), None)
    if summary is None:
        return _NOTHING
    stall = summary.stall_at(run.elapsed_seconds)
    seconds = summary.partial_seconds or run.elapsed_seconds or 0
    if stall and kind is Kind.INTERACTIVE:
        return Found(GpuFinding.SESSION_IDLE.value, seconds - stall.since_seconds)
    if stall and stall.is_spin:
        return Found(GpuFinding.HUNG.value, seconds - stall.since_seconds)
    if kind is Kind.BATCH and _is_server(run, summary, _busy_share(gpus, stall, seconds)):
        return Found(GpuFinding.SERVING.value)
    if stall and gpus.idle_gpus != len(summary.gpus):
        return Found(GpuFinding.STOPPED.value, seconds - stall.since_seconds)
    if run.state == State.FAILED and _fullest_memory_share(summary) >= _FULL_MEMORY_SHARE:
        return Found(GpuFinding.MEMORY_FULL.value)
    if kind is Kind.BATCH and _was_starved(gpus, cores_in_use, seconds):
        return Found(GpuFinding.STARVED.value)
    return _NOTHING


def _busy_share(gpus: GpuActivity, stall: Stall | None, seconds: int) -> float:
    """Return the GPUs' mean use up to their last work."""
    working_seconds = stall.since_seconds if stall else seconds
    return (gpus.efficiency or 0) * seconds / max(working_seconds, START_UP_SECONDS)


def _is_server(run: Run, summary: Summary, busy_share: float) -> bool:
    runs_until_stopped = run.state in (State.TIMEOUT, State.CANCELLED, *UNFINISHED)
    if not runs_until_stopped or _fullest_memory_share(summary) < _SERVER_MEMORY_SHARE:
        return False
    if _SERVER_NAME.search(f"{run.name} {run.script.rpartition('/')[2]}"):
        return True
    had_busy_moments = all(
        not gpu.was_idle and (gpu.peak_percent or 0) >= _SERVER_PEAK_PERCENT for gpu in summary.gpus
    )
    return had_busy_moments and busy_share < _SERVER_MEAN_SHARE


def _fullest_memory_share(summary: Summary) -> float:
    return max(ratio(gpu.memory_used_bytes, gpu.memory_total_bytes) or 0 for gpu in summary.gpus)


def _was_starved(gpus: GpuActivity, cores_in_use: float | None, seconds: int) -> bool:
    if gpus.efficiency is None or gpus.idle_gpus or seconds < _LONG_ENOUGH_TO_STARVE_SECONDS:
        return False
    return gpus.efficiency < _WAITING_GPU_SHARE and (cores_in_use or 0) >= _SATURATED_CORES_SHARE


def accounted_share_at_most(run: Run) -> float | None:
    """Return the most that the GPUs' mean use can have been, by Slurm's own peaks.

    Slurm prints zeros both for an idle GPU and for one that it does not measure.
    """
    peak_percent = run.accounted_gpu_peak_percent
    if peak_percent is None or not run.gpus or run.state in UNFINISHED:
        return None
    is_measured = peak_percent or run.accounted_gpu_memory_bytes or run.has_sampled_gpus
    if not is_measured or gpu_models.is_slice(run.gpu_type):
        return None
    # Its tasks on other nodes were not seen, or those of its steps were not added up.
    if run.accounted_memory_doubt in (Doubt.ONE_NODE, Doubt.PARALLEL_STEPS):
        return None
    if (run.elapsed_seconds or 0) < START_UP_SECONDS:
        return None
    return min(peak_percent / 100 / run.gpus, 1)
