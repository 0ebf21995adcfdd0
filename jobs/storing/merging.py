"""Tells when two records are of one run, and makes one of them."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from jobs.sources.records import RUN_TIMES, UNFINISHED, Doubt, MemoryBasis, Run, run_values

_CLOCK_CHANGE_SECONDS = (1800, 3600)
_MEMORY = (
    "accounted_memory_bytes",
    "accounted_node_peak_bytes",
    "accounted_memory_basis",
    "accounted_memory_doubt",
)
_FROM_STEPS = (*_MEMORY, "accounted_cpu_seconds", "accounted_cpu_doubt", "step_count", "steps_json")


def twin_of(run: Run, others: Iterable[Run], zone: ZoneInfo) -> Run | None:
    """Find the same run under another submit time: in the hour that the clocks repeat, local times can be one out."""

    def reads_alike(one: int | None, other: int | None) -> bool:
        return len({moment and _wall_clock(moment, zone) for moment in (one, other)}) == 1

    def is_twin(other: Run) -> bool:
        is_ambiguous = bool(run.read_in_zone or other.read_in_zone) and reads_alike(
            run.submit, other.submit
        )
        return is_ambiguous and reads_alike(run.start, other.start)

    return next(filter(is_twin, others), None)


def reread_in(zone: ZoneInfo, run: Run) -> Run:
    """Return a run as it would have been read, had its cluster's zone been right."""
    was = ZoneInfo(run.read_in_zone)
    times = {name: getattr(run, name) for name in RUN_TIMES}
    moved: dict[str, Any] = {
        name: at and int(_wall_clock(at, was).replace(tzinfo=zone).timestamp())
        for name, at in times.items()
    }
    again = replace(run, read_in_zone=zone.key, **moved)
    if run.start and again.start and again.end and run.elapsed_seconds is not None:
        # Where the clocks changed, the run time tells which hour is meant, and shows up a suspension that never was.
        later = int(_wall_clock(run.start, was).replace(tzinfo=zone, fold=1).timestamp())
        again.start = (
            later if again.start < later <= again.end - run.elapsed_seconds else again.start
        )
        spare_seconds = max(again.end - again.start - run.elapsed_seconds, 0)
        again.suspended_seconds = run.suspended_seconds and min(
            run.suspended_seconds, spare_seconds
        )
    again.until = max(again.until, again.start or 0)
    return again


def _wall_clock(moment: int, zone: ZoneInfo) -> datetime:
    return datetime.fromtimestamp(moment, zone).replace(tzinfo=None, fold=0)


def merged(old: Run, new: Run) -> Run:
    """An older or narrower record never undoes an ended run, and never blanks what is known."""
    best, other = (old, new) if _progress(new) < _progress(old) else (new, old)
    run = Run(
        *[
            b if a is None or a == "" else a
            for a, b in zip(run_values(best), run_values(other), strict=True)
        ]
    )
    if best.read_in_zone and not other.read_in_zone:
        # Epoch seconds are never ambiguous.
        for name in RUN_TIMES if other.end else ("submit", "eligible", "start"):
            if (
                abs((getattr(other, name) or 0) - (getattr(best, name) or 0))
                in _CLOCK_CHANGE_SECONDS
            ):
                setattr(run, name, getattr(other, name))
    run.read_in_zone = other.read_in_zone and best.read_in_zone
    if other.state in UNFINISHED and best.state not in UNFINISHED:
        run.steps_json, run.step_count = best.steps_json, best.step_count
        return run
    if other.cancelled_by and best.cancelled_by.startswith("uid "):
        run.cancelled_by = other.cancelled_by
    if best.step_count != other.step_count and other.state not in UNFINISHED:
        # Steps can be recorded late, so what follows from them is taken whole from the record with more.
        fuller = max(best, other, key=lambda record: record.step_count or 0)
        for name in _FROM_STEPS:
            if getattr(fuller, name) is not None:
                setattr(run, name, getattr(fuller, name))
    elif best.accounted_memory_bytes:
        finest = min(best, other, key=_roughness) if other.accounted_memory_bytes else best
        for name in _MEMORY:
            setattr(run, name, getattr(finest, name))
        if (
            not finest.accounted_memory_doubt
            and other.accounted_memory_doubt != Doubt.UNKNOWN_TASKS
        ):
            run.accounted_memory_doubt = other.accounted_memory_doubt
    if other.end == best.end and other.end:
        if best.suspended_seconds is None and other.suspended_seconds:
            run.elapsed_seconds = other.elapsed_seconds
        if best.step_count == other.step_count and best.steps_json.count(
            "null"
        ) > other.steps_json.count("null"):
            run.steps_json = other.steps_json
    return run


def _progress(run: Run) -> tuple[bool, int, bool]:
    """Of two records with an end, the shorter is from `sacct -T`, which cuts runs to its window."""
    return (
        bool(run.end),
        run.end - (run.start or run.end) if run.end else run.until,
        run.state not in UNFINISHED,
    )


def _roughness(run: Run) -> tuple[bool, bool]:
    return (
        run.accounted_memory_doubt == Doubt.UNKNOWN_TASKS,
        run.accounted_memory_basis == MemoryBasis.LARGEST_TASK,
    )
