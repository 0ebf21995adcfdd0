"""Why a run died, where the record shows more than its state says."""

from enum import StrEnum

from jobs.sources.records import UNFINISHED, MemoryBasis, Run, State

# Memory is sampled, so the last sample before a kill is often a little below the limit.
_NEARLY_FULL_SHARE = 0.9
# Nextflow asks for a signal 30 s before the limit, and Slurm may send it a minute early.
_EARLY_SIGNAL_SECONDS = 90
_SIGKILL = 9
_SIGUSR2 = 12
_SLURM_COULD_NOT_OPEN_OUTPUT = 53


class Death(StrEnum):
    MEMORY = "memory"
    TIME = "time"
    OUTPUT_FOLDER = "output_folder"
    DEPENDENCY = "dependency"
    KILLED_STEP = "killed_step"


def cause_of_death(run: Run, memory_efficiency: float | None) -> Death | None:
    if run.state in UNFINISHED:
        return None
    if run.state == State.OUT_OF_MEMORY:
        return Death.MEMORY
    if run.state == State.TIMEOUT:
        return Death.TIME
    if run.steps_out_of_memory:
        return Death.MEMORY
    if run.state == State.FAILED:
        return _cause_of_failure(run, memory_efficiency)
    if run.start is None and run.reason.startswith("Dependency") and not _was_called_off(run):
        return Death.DEPENDENCY
    if run.state == State.COMPLETED and run.steps_killed:
        return Death.KILLED_STEP
    return None


def _cause_of_failure(run: Run, memory_efficiency: float | None) -> Death | None:
    if run.exit_signal == _SLURM_COULD_NOT_OPEN_OUTPUT:
        return Death.OUTPUT_FOLDER
    if _ended_by(run, _SIGUSR2) and _was_near_its_time_limit(run):
        return Death.TIME
    if memory_efficiency is None:
        return None
    was_killed = _ended_by(run, _SIGKILL) or run.steps_killed
    if was_killed and memory_efficiency >= _NEARLY_FULL_SHARE:
        return Death.MEMORY
    if run.has_usual_peak:
        return None
    # A wrapper can hide the kill. The largest task times the tasks is too rough to accuse by.
    if memory_efficiency > 1 and run.accounted_memory_basis != MemoryBasis.LARGEST_TASK:
        return Death.MEMORY
    return None


def _ended_by(run: Run, signal: int) -> bool:
    # A shell exits with 128 plus the signal, and sacct before 25.11 drops the 128.
    return run.exit_signal == signal or run.exit_code in (signal, 128 + signal)


def _was_near_its_time_limit(run: Run) -> bool:
    if not run.time_limit_seconds or run.elapsed_seconds is None:
        return False
    return run.elapsed_seconds >= run.time_limit_seconds - _EARLY_SIGNAL_SECONDS


def _was_called_off(run: Run) -> bool:
    """A job that a person cancelled while it waited for another keeps that reason, unharmed."""
    return bool(run.cancelled_by) and run.reason != "DependencyNeverSatisfied"
