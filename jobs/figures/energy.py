"""The energy that a run used, from the best source that has it, and its carbon."""

from dataclasses import dataclass

from jobs.figures.efficiency import Summaries
from jobs.figures.pricing import Watts
from jobs.models.energy import CarbonHistory
from jobs.sources import gpu_models
from jobs.sources.records import EnergySource, Run

# Jobs that follow each other on a node can seem to overlap by a second or two.
_WHOLE_NODE_SHARE = 0.999
_MEASURED = EnergySource.MEASURED.value
_SHARED = EnergySource.SHARED.value


@dataclass(slots=True)
class Energy:
    joules: int | None = None
    source: str = ""
    # The part that a meter gave for this run alone.
    measured_joules: int | None = None


_UNKNOWN = Energy()


def energy_use(run: Run, measured: Summaries, watts: Watts | None) -> Energy:
    if not run.elapsed_seconds:
        return _UNKNOWN
    of_nodes = _from_slurm(run)
    gpu_joules = _metered_gpu_joules(run, measured)
    if not gpu_joules:
        return of_nodes or _estimate(run, watts)
    # A smaller reading of its own nodes must have left the GPUs out, as RAPL does.
    if of_nodes and (of_nodes.measured_joules or 0) >= gpu_joules:
        return of_nodes
    if watts is None or not run.cores:
        return Energy(gpu_joules, EnergySource.GPUS_ONLY.value, gpu_joules)
    core_joules = round(run.cores * watts.per_core * run.elapsed_seconds)
    return Energy(gpu_joules + core_joules, EnergySource.GPUS_AND_ESTIMATE.value, gpu_joules)


def _from_slurm(run: Run) -> Energy | None:
    if not run.accounted_joules or run.node_share is None:
        return None
    joules = round(run.accounted_joules * run.node_share)
    if run.node_share >= _WHOLE_NODE_SHARE:
        return Energy(joules, _MEASURED, joules)
    return Energy(joules, _SHARED)


def _metered_gpu_joules(run: Run, measured: Summaries) -> int | None:
    """A meter reads a whole card, so it does not speak for a slice or a shard of one."""
    if not run.gpus or gpu_models.is_slice(run.gpu_type):
        return None
    for _, summary in measured:
        watts = [gpu.mean_watts for gpu in summary.gpus if gpu.mean_watts]
        if len(watts) == run.gpus:
            return round(sum(watts) * (run.elapsed_seconds or 0))
    return None


def _estimate(run: Run, watts: Watts | None) -> Energy:
    if watts is None or not run.cores:
        return _UNKNOWN
    drawn_watts = run.cores * watts.per_core
    if run.gpus or run.asks_for_gpu:
        # Without its GPUs, the figure would be a small part of the truth.
        if not (run.gpus and watts.per_gpu):
            return _UNKNOWN
        drawn_watts += run.gpus * gpu_models.share_of_card(run.gpu_type) * watts.per_gpu
    joules = round(drawn_watts * (run.elapsed_seconds or 0))
    return Energy(joules, EnergySource.ESTIMATED.value)


def carbon_milligrams(run: Run, joules: int | None, history: CarbonHistory) -> int | None:
    """Each part of the run counts under the terms of its own day."""
    if joules is None or run.start is None or not history.changes:
        return None
    if history.at(run.start) is None:
        return None
    until = max(run.until, run.start + 1)
    joules_per_second = joules / (until - run.start)
    milligrams = 0.0
    for span in history.between(run.start, until):
        milligrams += span.terms.milligrams(joules_per_second * (span.before - span.since))
    return round(milligrams)
