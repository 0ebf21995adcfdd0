"""What advice would have saved, and what an earlier cut did save, in service units."""

from collections.abc import Callable
from dataclasses import replace

from reports.advice.engine.history import (
    SUCCESSES,
    Advice,
    Ending,
    History,
    Request,
    RunGroup,
    count_runs,
)
from reports.advice.engine.needs import HOUR, slowdown_at_worst

HourlyPrice = Callable[[Request], float]


def avoidable(groups: list[RunGroup], advice: Advice, price: HourlyPrice) -> float | None:
    """Return what these runs would have been charged less, or None where that cannot be told."""
    charged = [group for group in groups if group.service_units]
    priceable = [group for group in charged if _can_price_a_change(group.request, price)]
    if charged and not priceable:
        return None
    return max(sum(_avoidable_in(group, advice, price) for group in priceable), 0)


def _can_price_a_change(request: Request, price: HourlyPrice) -> bool:
    """Where our own count of a recorded billing differs, Slurm's weights are not known."""
    return price(request) > 0 and price(request) == price(replace(request, billing=None))


def _avoidable_in(group: RunGroup, advice: Advice, price: HourlyPrice) -> float:
    advised = advice.applied_to(group.request)
    share = price(advised) / price(group.request)
    if advised.cores and group.total_seconds:
        # Fewer cores than the runs kept busy would have slowed them in proportion.
        share *= max(group.total_cpu_seconds / advised.cores / group.total_seconds, 1)
    return (group.service_units or 0) * (1 - share)


def requests_before_cuts(history: History, price: HourlyPrice) -> dict[Request, Request]:
    """Return, for each request that was a cut, the request that the workload made before it."""
    before_cut: dict[Request, Request] = {}
    # The requests so far that a run has completed with, the one with the most runs first.
    earlier: list[_Spell] = []
    for request, groups in history.by_request.items():
        spell = _Spell(request, groups)
        usual = next((other for other in earlier if other.gave_way_to(spell)), None)
        if usual and _is_cut(usual.request, request, price):
            # After a second cut, the saving still counts from the first request.
            before_cut[request] = before_cut.get(usual.request, usual.request)
        if any(group.ending in SUCCESSES for group in groups):
            earlier = sorted([spell, *earlier], key=lambda other: -other.runs)[:_SPELLS_COMPARED]
    return before_cut


# A rule that sizes each task by its input makes thousands of requests, each of them once.
_SPELLS_COMPARED = 20


class _Spell:
    """The time during which a workload made one request."""

    def __init__(self, request: Request, groups: list[RunGroup]) -> None:
        self.request = request
        self.runs = count_runs(groups)
        self.last_submit = max(group.last_submit for group in groups)
        self.mean_submit = sum(group.mean_submit * group.runs for group in groups) / self.runs
        self.pipeline_runs = {group.pipeline_run for group in groups} - {""}

    def gave_way_to(self, later: "_Spell") -> bool:
        """Two requests in use side by side serve different inputs, and neither is a cut."""
        if self.pipeline_runs & later.pipeline_runs:
            return False
        return self.last_submit < later.mean_submit


def _is_cut(old: Request, new: Request, price: HourlyPrice) -> bool:
    has_less = (
        _is_less(new.cores, old.cores)
        or _is_less(new.gpus, old.gpus)
        or _is_less(new.memory_bytes, old.memory_bytes)
        or _is_less(new.seconds, old.seconds)
    )
    return has_less and price(new) <= price(old)


def _is_less(new: int | None, old: int | None) -> bool:
    return new is not None and old is not None and new < old


def saved(group: RunGroup, old: Request, history: History, price: HourlyPrice) -> float:
    """Return what these runs would have been charged more under the old request."""
    if group.service_units is None or not group.total_seconds:
        return 0
    if _was_killed_by_cut(group, old):
        return -group.service_units
    old_seconds = _seconds_under(old, group, history)
    if not price(group.request):
        return price(old) * old_seconds / HOUR
    share = price(old) / price(group.request) * old_seconds / group.total_seconds
    return group.service_units * (share - 1)


def _was_killed_by_cut(group: RunGroup, old: Request) -> bool:
    new = group.request
    if group.ending == Ending.OUT_OF_MEMORY:
        return _is_less(new.memory_bytes, old.memory_bytes)
    if group.ending == Ending.OUT_OF_TIME:
        return _is_less(new.seconds, old.seconds) or _has_fewer_processors(new, old)
    return False


def _has_fewer_processors(new: Request, old: Request) -> bool:
    return _is_less(new.cores, old.cores) or _is_less(new.gpus, old.gpus)


def _seconds_under(old: Request, group: RunGroup, history: History) -> float:
    """Return how long the runs would have taken with the old request, which is never longer."""
    if not _has_fewer_processors(group.request, old):
        return group.total_seconds
    before = [each for each in history.by_request[old] if each.ending in SUCCESSES]
    seconds_before = sum(each.total_seconds for each in before)
    cpu_seconds_before = sum(each.total_cpu_seconds for each in before)
    if old.gpus or not (cpu_seconds_before and group.total_cpu_seconds):
        # With no measure of the work that was done, take each run to be like the earlier ones.
        return min(seconds_before / count_runs(before) * group.runs, group.total_seconds)
    at_old_pace = group.total_cpu_seconds / cpu_seconds_before * seconds_before
    slowdown = slowdown_at_worst(group.total_cpu_seconds, old.cores, group.request.cores)
    return min(max(at_old_pace, group.total_seconds - slowdown), group.total_seconds)
