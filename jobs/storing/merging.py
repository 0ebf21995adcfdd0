"""Makes one run of two records of it.

An older or narrower record never undoes an ended run, and never blanks what is known.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from jobs.sources.records import (
    RUN_TIMES,
    UNFINISHED,
    Doubt,
    MemoryBasis,
    Run,
    State,
    run_values,
)

_CLOCK_CHANGE_SECONDS = (1800, 3600)
_MEMORY_FIELDS = (
    "accounted_memory_bytes",
    "accounted_node_peak_bytes",
    "accounted_memory_basis",
    "accounted_memory_doubt",
)
_STEP_FIELDS = (
    *_MEMORY_FIELDS,
    "accounted_cpu_seconds",
    "accounted_cpu_doubt",
    "step_count",
    "steps_killed",
    "steps_json",
    "accounted_joules",
    "read_bytes",
    "written_bytes",
)


class _Progress(NamedTuple):
    """How far a record follows its run. The fields are compared in this order."""

    has_end: bool
    # Of two records with an end, the shorter is from `sacct -T`, which cuts runs to its window.
    reach_seconds: int
    has_last_state: bool


def merged(old: Run, new: Run) -> Run:
    if _is_phase_of(new, old):
        return new
    if _is_phase_of(old, new):
        return replace(old)
    if _progress(new) < _progress(old):
        return completed(best=old, other=new)
    return completed(best=new, other=old)


def _is_phase_of(phase: Run, whole: Run) -> bool:
    """A PBS job that gave nodes back has a run for each size. The first has the job's own key."""
    return (
        phase.state == State.RESIZING and whole.state != State.RESIZING and phase.rerun_start != 0
    )


def _progress(run: Run) -> _Progress:
    reach_seconds = run.until
    if run.end:
        # A resized job's later records start before their submission.
        reach_seconds = run.end - max(run.start or run.end, run.submit)
    return _Progress(bool(run.end), reach_seconds, run.state not in UNFINISHED)


def completed(best: Run, other: Run) -> Run:
    """Return the record that has got further, with whatever the other one knows better."""
    run = _with_blanks_filled(best, other)
    _prefer_epoch_times(run, best, other)
    if other.state in UNFINISHED and best.state not in UNFINISHED:
        # Steps that were seen while it ran say nothing about how it ended.
        _copy(("steps_json", "step_count"), source=best, target=run)
        return run

    if other.cancelled_by and best.cancelled_by.startswith("uid "):
        run.cancelled_by = other.cancelled_by
    if best.step_count != other.step_count and other.state not in UNFINISHED:
        _prefer_more_steps(run, best, other)
    elif best.accounted_memory_bytes:
        _prefer_finer_memory(run, best, other)
    if best.end and other.end == best.end:
        _prefer_more_columns(run, best, other)
    return run


def _with_blanks_filled(best: Run, other: Run) -> Run:
    values = list(run_values(best))
    for place, other_value in enumerate(run_values(other)):
        if values[place] is None or values[place] == "":
            values[place] = other_value
    return Run(*values)


def _prefer_epoch_times(run: Run, best: Run, other: Run) -> None:
    """A local time can be out by a change of the clocks, and epoch seconds cannot."""
    if not best.read_in_zone:
        run.read_in_zone = ""
        return
    if other.read_in_zone:
        return
    run.read_in_zone = ""
    names = RUN_TIMES if other.end else ("submit", "eligible", "start")
    for name in names:
        exact = getattr(other, name) or 0
        local = getattr(best, name) or 0
        if abs(exact - local) in _CLOCK_CHANGE_SECONDS:
            setattr(run, name, exact)


def _prefer_more_steps(run: Run, best: Run, other: Run) -> None:
    """Steps can be recorded late, so what follows from them comes from the record with more."""
    fuller = best
    if (other.step_count or 0) > (best.step_count or 0):
        fuller = other
    known = [name for name in _STEP_FIELDS if getattr(fuller, name) is not None]
    _copy(known, source=fuller, target=run)


def _prefer_finer_memory(run: Run, best: Run, other: Run) -> None:
    finer = best
    if other.accounted_memory_bytes and _roughness(other) < _roughness(best):
        finer = other
    _copy(_MEMORY_FIELDS, source=finer, target=run)
    # A doubt about the run itself stands. One about a record's missing column does not.
    if not finer.accounted_memory_doubt and other.accounted_memory_doubt != Doubt.UNKNOWN_TASKS:
        run.accounted_memory_doubt = other.accounted_memory_doubt


def _roughness(run: Run) -> int:
    roughness = 0
    if run.accounted_memory_doubt == Doubt.UNKNOWN_TASKS:
        roughness += 2
    if run.accounted_memory_basis == MemoryBasis.LARGEST_TASK:
        roughness += 1
    return roughness


def _prefer_more_columns(run: Run, best: Run, other: Run) -> None:
    """Two records of the same ending differ only in the columns that were asked for."""
    if best.suspended_seconds is None and other.suspended_seconds:
        run.elapsed_seconds = other.elapsed_seconds
    has_fewer_blanks = other.steps_json.count("null") < best.steps_json.count("null")
    if best.step_count == other.step_count and has_fewer_blanks:
        run.steps_json = other.steps_json


def _copy(names: Iterable[str], source: Run, target: Run) -> None:
    for name in names:
        setattr(target, name, getattr(source, name))
