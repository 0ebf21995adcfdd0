"""One run's energy and data, in words."""

from jobs.models import Job
from jobs.sources.records import EnergySource
from jobs.units import JOULES_PER_KWH
from reports.display import formatting

_HOW_IT_IS_KNOWN: dict[str, str] = {
    EnergySource.MEASURED: "measured by Slurm on nodes that it had to itself",
    EnergySource.GPUS_ONLY: "measured on its GPUs alone, without the rest of its nodes",
    EnergySource.GPUS_AND_ESTIMATE: "measured on its GPUs and estimated for its cores",
    EnergySource.SHARED: "as its share of what Slurm measured on shared nodes",
    EnergySource.ESTIMATED: "estimated from the watts entered for its queue",
}


def energy_kwh(job: Job) -> float | None:
    if job.energy_joules is None:
        return None
    return job.energy_joules / JOULES_PER_KWH


def energy_sentences(job: Job) -> str:
    if job.energy_joules is None:
        return ""
    verb = "used" if job.has_ended else "has so far used"
    amount = formatting.energy(energy_kwh(job))
    words = f"It {verb} {amount}, {_HOW_IT_IS_KNOWN[job.energy_source]}."
    if job.co2e_milligrams is not None:
        carbon = formatting.carbon(formatting.from_micro(job.co2e_milligrams))
        words += f" That is about {carbon}."
    return words


def data_sentence(job: Job) -> str:
    moved = []
    if job.read_bytes is not None:
        moved.append(f"read {formatting.size(job.read_bytes)}")
    if job.written_bytes is not None:
        moved.append(f"wrote {formatting.size(job.written_bytes)}")
    if not moved:
        return ""
    return f"It {' and '.join(moved)}."
