"""Learns from stored runs which GPUs a cluster has, what they cost, and which Slurm measures."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TypeVar

from jobs.figures.pricing import billing_of_one_gpu
from jobs.models import Cluster
from jobs.models.gpus import GpuModel
from jobs.sources import gpu_models
from jobs.storing.tally import Change


def note_gpu_models(cluster: Cluster, changes: Sequence[Change]) -> None:
    changes_by_model = defaultdict(list)
    for change in changes:
        run = change.run
        if run.gpus and run.start and change.sign > 0 and "," not in run.gpu_type:
            changes_by_model[run.queue, run.gpu_type].append(change)
    for (queue, name), its_changes in changes_by_model.items():
        model, _ = GpuModel.objects.get_or_create(
            cluster=cluster, queue=queue, name=name, defaults={"last_used": 0}
        )
        _learn(model, its_changes)
        model.save()


def _learn(model: GpuModel, changes: list[Change]) -> None:
    runs = [change.run for change in changes]
    model.last_used = max(model.last_used, *(run.until for run in runs))

    billings = (billing_of_one_gpu(run.billing, run.cores, run.gpus) for run in runs)
    model.billing = _least([model.billing, *billings])

    sampled = [
        run for run in runs if run.accounted_gpu_peak_percent or run.accounted_gpu_memory_bytes
    ]
    model.sampled_since = _least([model.sampled_since, *(run.start for run in sampled)])

    measured_bytes = _least(map(_capacity_bytes, changes))
    model.memory_bytes = (
        measured_bytes or model.memory_bytes or gpu_models.least_memory_bytes(model.name)
    )


def _capacity_bytes(change: Change) -> int | None:
    figures = change.figures
    if change.run.gpus != 1 or not figures.gpu_memory_used_bytes:
        return None
    if not figures.gpu_memory_efficiency:
        return None
    return round(figures.gpu_memory_used_bytes / figures.gpu_memory_efficiency)


_Number = TypeVar("_Number", int, float)


def _least(amounts: Iterable[_Number | None]) -> _Number | None:
    return min((amount for amount in amounts if amount is not None), default=None)
