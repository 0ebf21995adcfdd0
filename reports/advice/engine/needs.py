"""How much memory and time a workload needs, with headroom that shrinks as runs accumulate."""

import math
from dataclasses import dataclass

from jobs.units import GIB, MIB
from reports.advice.engine.history import SUCCESSES, Ending, History, RunGroup, count_runs

MINUTE = 60
HOUR = 3600
# A run that was killed shows only that it needed more than it had.
GROWTH_AFTER_DEATH = 1.5
_LEAST_MEMORY_BYTES = 500 * MIB

# Each pair is an amount, and the step to which anything up to that amount is rounded.
_MEMORY_STEPS = (
    (1000 * MIB, 100 * MIB),
    (4 * GIB, GIB // 2),
    (100 * GIB, GIB),
    (math.inf, 10 * GIB),
)
_TIME_STEPS = (
    (HOUR, 15 * MINUTE),
    (4 * HOUR, 30 * MINUTE),
    (48 * HOUR, HOUR),
    (math.inf, 6 * HOUR),
)


@dataclass(frozen=True, slots=True)
class Need:
    # Any less would not fit a known run.
    least: int
    advised: int


@dataclass(frozen=True, slots=True)
class Headroom:
    always: float
    # This much more after one run, half of it after two, and so on.
    for_one_run: float

    def added_to(self, largest: float, mean: float, runs: int) -> float:
        """Runs that differ widely may yet outdo the largest, so their spread is added too."""
        runs = max(runs, 1)
        spread = max(largest - mean, 0)
        return largest * (1 + self.always + self.for_one_run / runs) + 2 * spread / math.sqrt(runs)


SCRIPT_MEMORY = Headroom(always=0.2, for_one_run=0.15)
TIME = Headroom(always=0.25, for_one_run=0.05)


def largest_peak_bytes(history: History) -> int:
    return max(group.most_node_peak_bytes for group in history.groups)


def longest_seconds(history: History) -> int:
    return max((group.most_seconds for group in _that_worked(history)), default=0)


def memory_need(history: History, limit_bytes: int) -> Need:
    """Return the need of one node, for a workload that now asks for `limit_bytes`."""
    largest = largest_peak_bytes(history)
    runs = sum(group.runs_with_memory for group in history.completed)
    total_bytes = sum(group.total_node_peak_bytes for group in history.completed)
    mean = total_bytes / runs if runs else largest

    advised = SCRIPT_MEMORY.added_to(largest, mean, runs)

    outgrown = _most_memory_asked(history.that_ended(Ending.OUT_OF_MEMORY))
    largest_success = max((group.most_node_peak_bytes for group in history.completed), default=0)
    if largest_success <= outgrown:
        advised = max(advised, outgrown * GROWTH_AFTER_DEATH)
    advised = max(advised, min(_LEAST_MEMORY_BYTES, limit_bytes))
    largest_held = max(_peak_within_limit(group) for group in history.groups)
    lately_outgrown = _most_memory_asked(history.lately_died_of(Ending.OUT_OF_MEMORY))
    least = max(largest_held, lately_outgrown + 1)
    return Need(least=least, advised=_rounded_up(advised, _MEMORY_STEPS))


def _most_memory_asked(groups: list[RunGroup]) -> int:
    return max((group.request.node_memory_bytes or 0 for group in groups), default=0)


def _peak_within_limit(group: RunGroup) -> int:
    """Shared memory can be counted twice, so a peak above the limit does not call for more."""
    limit_bytes = group.request.node_memory_bytes or group.most_node_peak_bytes
    return min(group.most_node_peak_bytes, limit_bytes)


def time_need(history: History, fewer_cores: int | None) -> Need:
    """Return the time that it needs as it is, or after a cut to `fewer_cores`."""
    worked = _that_worked(history)
    largest = max((_seconds_at_worst(group, fewer_cores) for group in worked), default=0)
    # A longer run on fewer cores is already the worst case, and adds nothing to the spread.
    spread = longest_seconds(history) - _mean_seconds(history)
    advised = TIME.added_to(largest, largest - spread, count_runs(history.completed))

    outgrown = _most_time_asked(history.that_ended(Ending.OUT_OF_TIME))
    longest_success = max((group.most_seconds for group in history.completed), default=0)
    if longest_success <= outgrown:
        advised = max(advised, outgrown * GROWTH_AFTER_DEATH)
    lately_outgrown = _most_time_asked(history.lately_died_of(Ending.OUT_OF_TIME))
    return Need(least=math.ceil(max(largest, lately_outgrown + 1)), advised=rounded_time(advised))


def _most_time_asked(groups: list[RunGroup]) -> int:
    return max((group.request.seconds or 0 for group in groups), default=0)


def rounded_time(seconds: float) -> int:
    return _rounded_up(seconds, _TIME_STEPS)


def _that_worked(history: History) -> list[RunGroup]:
    return [group for group in history.groups if group.ending != Ending.DID_NOTHING]


def _mean_seconds(history: History) -> float:
    successes = history.that_ended(*SUCCESSES)
    if not successes:
        return longest_seconds(history)
    return sum(group.total_seconds for group in successes) / count_runs(successes)


def _seconds_at_worst(group: RunGroup, fewer_cores: int | None) -> float:
    # A scheduler lets a run go on for a moment past its limit.
    seconds = min(group.most_seconds, group.request.seconds or group.most_seconds)
    return seconds + slowdown_at_worst(
        group.most_cpu_seconds, cores=group.request.cores, fewer_cores=fewer_cores
    )


def slowdown_at_worst(cpu_seconds: float, cores: int | None, fewer_cores: int | None) -> float:
    """An average hides bursts. At worst, all of the work was done in bursts on every core."""
    if not cores or not fewer_cores or fewer_cores >= cores:
        return 0
    return cpu_seconds / fewer_cores - cpu_seconds / cores


def _rounded_up(amount: float, steps: tuple[tuple[float, int], ...]) -> int:
    step = next(step for up_to, step in steps if amount <= up_to)
    return max(math.ceil(amount / step), 1) * step
