"""How much memory and time a script needs, with headroom that shrinks as runs accumulate."""

import math

from jobs.units import GIB, MIB
from reports.advice.engine.history import (
    SUCCESSES,
    Ending,
    History,
    RunGroup,
    count_runs,
)

MINUTE = 60
HOUR = 3600
# A run that was killed shows only that it needed more than it had.
GROWTH_AFTER_DEATH = 1.5
# Helper threads make a program on one core look like 1.02 cores.
CORE_TOLERANCE = 0.05
_MEMORY_HEADROOM = 0.1
_TIME_HEADROOM = 0.25
_LEAST_MEMORY_BYTES = 500 * MIB
# A cut of this size loses little by stopping at a whole GiB, which is easier to read.
_LARGE_CUT_BYTES = 8 * GIB
FILLED_SHARE = 0.98

# Each pair is an amount, and the step to which anything up to that amount is rounded.
_MEMORY_STEPS = (
    (1000 * MIB, 100 * MIB),
    (4 * GIB, GIB // 4),
    (16 * GIB, GIB // 2),
    (200 * GIB, GIB),
    (math.inf, 10 * GIB),
)
_TIME_STEPS = (
    (HOUR, 15 * MINUTE),
    (4 * HOUR, 30 * MINUTE),
    (48 * HOUR, HOUR),
    (math.inf, 6 * HOUR),
)


def largest_peak_bytes(history: History) -> int:
    return max((group.most_node_peak_bytes for group in history.evidence), default=0)


def longest_seconds(history: History) -> int:
    return max((group.most_seconds for group in _that_worked(history)), default=0)


def least_after_cut(original: float, runs: int) -> float:
    """One run may be a test, so a cut grows with the evidence: to a half, a third, and so on."""
    return original / (runs + 1)


def memory_to_cut_to(history: History) -> int:
    """Return the memory of one node. Some completed run must have had its peak measured."""
    measured = [group for group in history.completed if group.runs_with_memory]
    runs = sum(group.runs_with_memory for group in measured)
    largest = largest_peak_bytes(history)
    mean = sum(group.total_node_peak_bytes for group in measured) / runs
    fitting = largest * (1 + _MEMORY_HEADROOM + 1 / runs) + _for_spread(largest - mean, runs)
    original = max(group.request.node_memory_bytes or 0 for group in measured)
    memory_bytes = max(fitting, least_after_cut(original, runs), _LEAST_MEMORY_BYTES)
    if GIB < memory_bytes <= original - _LARGE_CUT_BYTES:
        memory_bytes = math.ceil(memory_bytes / GIB) * GIB
    return rounded_memory(memory_bytes)


def _for_spread(spread: float, runs: int) -> float:
    """Runs that differ widely may yet outdo the largest."""
    return 2 * max(spread, 0) / math.sqrt(max(runs, 1))


def fills_its_memory(group: RunGroup) -> bool:
    """Tell whether these runs completed with a peak at their limit, as cached files make it."""
    limit_bytes = group.request.node_memory_bytes
    if group.ending not in SUCCESSES or not limit_bytes or not group.runs_with_memory:
        return False
    mean_bytes = group.total_node_peak_bytes / group.runs_with_memory
    return FILLED_SHARE * limit_bytes <= mean_bytes <= limit_bytes


def memory_that_cache_filled(history: History) -> int | None:
    """Return the least memory that sufficed, where the runs filled every limit that they had."""
    measured = [group for group in history.completed if group.runs_with_memory]
    if not measured or not all(map(fills_its_memory, measured)):
        return None
    return min(group.request.node_memory_bytes or 0 for group in measured)


def seconds_at_worst(history: History, fewer_cores: int | None = None) -> float:
    """Return the longest that a known run takes, or could take after a cut to `fewer_cores`."""
    longest = 0.0
    for group in _that_worked(history):
        # A scheduler lets a run go on for a moment past its limit.
        seconds = min(group.most_seconds, group.request.seconds or group.most_seconds)
        slowdown = slowdown_at_worst(group.most_cpu_seconds, group.request.cores, fewer_cores)
        longest = max(longest, seconds + slowdown)
    return longest


def time_to_ask(history: History, fewer_cores: int | None = None) -> int:
    successes = history.that_ended(*SUCCESSES)
    runs = count_runs(successes)
    spread = 0.0
    if runs:
        spread = longest_seconds(history) - sum(group.total_seconds for group in successes) / runs
    longest = seconds_at_worst(history, fewer_cores)
    return rounded_time(longest * (1 + _TIME_HEADROOM) + _for_spread(spread, runs))


def slowdown_at_worst(cpu_seconds: float, cores: int | None, fewer_cores: int | None) -> float:
    """An average hides bursts. At worst, all of the work was done in bursts on every core."""
    if not cores or not fewer_cores or fewer_cores >= cores:
        return 0
    return cpu_seconds / fewer_cores - cpu_seconds / cores


def _that_worked(history: History) -> list[RunGroup]:
    return [group for group in history.evidence if group.ending != Ending.DID_NOTHING]


def rounded_memory(byte_count: float) -> int:
    return _rounded_up(byte_count, _MEMORY_STEPS)


def rounded_time(seconds: float) -> int:
    return _rounded_up(seconds, _TIME_STEPS)


def _rounded_up(amount: float, steps: tuple[tuple[float, int], ...]) -> int:
    step = next(step for up_to, step in steps if amount <= up_to)
    return max(math.ceil(amount / step), 1) * step
