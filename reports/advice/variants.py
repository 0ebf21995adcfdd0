"""Tells apart a person's workloads that have the same name."""

from collections import Counter
from typing import NamedTuple

from reports.advice.engine.history import History, Request
from reports.advice.sample import Sample
from reports.display.formatting import counted, duration, size


class Variant(NamedTuple):
    """Both are blank for a workload that has its name to itself."""

    # The primary key of any one of its runs.
    run_id: int | None = None
    # Such as "sort in /scratch/maps", or its request.
    words: str = ""


def variants_of(histories: list[History], samples: list[Sample]) -> list[Variant]:
    if len(histories) == 1:
        return [Variant()]
    places = _places_of(samples)
    sharers = Counter(places)
    variants = []
    for history, place in zip(histories, places, strict=True):
        parts = [place] if place else []
        if history.latest and (sharers[place] > 1 or not place):
            parts.append(request_in_words(history.latest.request))
        variants.append(Variant(history.sample_id, ", ".join(parts)))
    return variants


def _places_of(samples: list[Sample]) -> list[str]:
    """Name each one's script and folder, where those differ."""
    scripts = [sample.script.rpartition("/")[2] for sample in samples]
    names_scripts = len(set(scripts)) > 1
    names_folders = len({sample.work_dir for sample in samples}) > 1
    places = []
    for script, sample in zip(scripts, samples, strict=True):
        words = []
        if names_scripts and script:
            words.append(script)
        if names_folders and sample.work_dir:
            words.append(f"in {sample.work_dir}")
        places.append(" ".join(words))
    return places


def request_in_words(request: Request) -> str:
    parts = []
    if request.nodes > 1:
        parts.append(counted(request.nodes, "node"))
    if request.cores:
        parts.append(counted(request.cores, "core"))
    if request.gpus:
        parts.append(counted(request.gpus, "GPU"))
    if request.memory_bytes:
        parts.append(size(request.memory_bytes))
    if request.seconds:
        parts.append(duration(request.seconds))
    return ", ".join(parts) or "a request that was not recorded"
