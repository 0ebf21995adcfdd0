"""Finds the runs whose GPUs stopped working for good, and when."""

from collections.abc import Callable
from dataclasses import replace
from operator import attrgetter
from statistics import fmean

from jobs.sources import gpu_models
from jobs.sources.prometheus.batches import Batch, Index
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.presets import GpuMetrics
from jobs.sources.prometheus.queries import MIN_COVERED_SHARE, RunPart
from jobs.sources.records import UNFINISHED, State
from jobs.sources.summary import Stall, Summary

HOUR = 3600
# A checkpoint or an evaluation is shorter than a stall: two hours, or a fifth of a shorter run.
_LONG_SECONDS = 2 * HOUR
_LONG_SHARE = 0.2
_SHORTEST_SECONDS = HOUR // 2
# A GPU that waits for the others runs a kernel all the time, and draws little more than when idle.
_SPINNING_PERCENT = 90
_IDLE_POWER_SHARE = 0.3


def add_stalls(
    prometheus: Prometheus, parts: dict[Index, RunPart], summaries: list[Summary]
) -> None:
    """Only a run that may have stalled costs more queries."""
    # Accounting does not say when a job was suspended, and then it had no choice but to idle.
    parts = {
        index: part
        for index, part in parts.items()
        if summaries[index].gpus and not part.run.suspended_seconds
    }
    idle_ends = _long_ends(parts, _last_work(parts, summaries))
    for index in _seen_throughout(Batch(prometheus, idle_ends), attrgetter("sound_percent")):
        summaries[index].stall = Stall(idle_ends[index].start - parts[index].start, is_spin=False)

    suspects = {
        index: part
        for index, part in parts.items()
        if index not in idle_ends and _may_have_hung(part, summaries[index])
    }
    weak_ends = _long_ends(parts, _last_working_power(Batch(prometheus, suspects)))
    batch = Batch(prometheus, weak_ends)
    batch.keep_only(_seen_throughout(batch, attrgetter("sound_watts")))
    percents = batch.by_gpu(
        lambda part: part.over_time("avg", part.gpu_metrics.sound_percent), combine=fmean
    )
    for index, by_gpu in percents.items():
        if max(by_gpu.values()) >= _SPINNING_PERCENT:
            since_seconds = weak_ends[index].start - parts[index].start
            summaries[index].stall = Stall(since_seconds, is_spin=True)


def _last_work(parts: dict[Index, RunPart], summaries: list[Summary]) -> dict[Index, float]:
    """Return when the last of each run's GPUs stopped, where that is known of them all."""
    moments = {}
    for index, part in parts.items():
        gpus = summaries[index].gpus
        known = [gpu.last_work_seconds for gpu in gpus if gpu.last_work_seconds is not None]
        if len(known) >= max(len(gpus), part.run.gpus or 0):
            moments[index] = part.start + max(known)
    return moments


def _may_have_hung(part: RunPart, summary: Summary) -> bool:
    """A run that completed did not hang, and a slice's power is that of its whole card."""
    if part.run.state == State.COMPLETED or gpu_models.is_slice(part.run.gpu_type):
        return False
    if any("." in gpu.gpu for gpu in summary.gpus) or len(summary.gpus) < (part.run.gpus or 0):
        return False
    return any((gpu.peak_percent or 0) >= _SPINNING_PERCENT for gpu in summary.gpus)


def _last_working_power(batch: Batch) -> dict[Index, float]:
    """Return when any of each run's GPUs last drew more than it would while waiting."""
    peaks = batch.by_gpu(lambda part: part.over_time("max", part.gpu_metrics.sound_watts))
    batch.keep_only(peaks)
    idle_watts_by_run = {}
    for index, part in batch.parts.items():
        # A run that hung at its start never showed what its GPUs draw at work.
        working_watts = max(*peaks[index].values(), gpu_models.rated_watts(part.run.gpu_type) or 0)
        idle_watts_by_run[part.run.key] = _IDLE_POWER_SHARE * working_watts

    def last_moment(part: RunPart) -> list[str]:
        return part.last_moment_above(part.gpu_metrics.sound_watts, idle_watts_by_run[part.run.key])

    moments = batch.by_gpu(last_moment)
    return {
        index: max(moments[index].values(), default=part.start)
        for index, part in batch.parts.items()
        if index not in batch.refused and idle_watts_by_run[part.run.key]
    }


def _long_ends(parts: dict[Index, RunPart], moments: dict[Index, float]) -> dict[Index, RunPart]:
    """Return each run from its moment on, where that is longer than a pause."""
    ends = {}
    for index, moment in moments.items():
        whole = parts[index]
        least_seconds = max(min(_LONG_SHARE * whole.seconds, _LONG_SECONDS), _SHORTEST_SECONDS)
        if whole.run.state in UNFINISHED:
            least_seconds = HOUR
        if whole.end - moment >= least_seconds:
            ends[index] = replace(whole, start=round(moment))
    return ends


def _seen_throughout(batch: Batch, series: Callable[[GpuMetrics], str]) -> list[Index]:
    """A gap in the series is not idleness."""
    covered = batch.by_gpu(lambda part: part.covered_share(series(part.gpu_metrics)))
    return [
        index
        for index, shares in covered.items()
        if len(shares) >= (batch.parts[index].run.gpus or 1)
        and min(shares.values()) >= MIN_COVERED_SHARE
    ]
