"""What advice would have saved, and what an earlier cut did save, in service units."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from reports.advice.engine.history import (
    DEATHS,
    History,
    Request,
    RunGroup,
    count_runs,
    has_less_of,
)
from reports.advice.engine.needs import HOUR, slowdown_at_worst
from reports.advice.engine.same_work import REQUESTS_COMPARED, RunsOfRequest

HourlyPrice = Callable[[Request], float]
# What a request becomes once the advised lines are pasted into it.
Pasting = Callable[[Request], Request]


def avoidable(groups: list[RunGroup], pasting: Pasting, price: HourlyPrice) -> float | None:
    """Return what these runs would have been charged less, or None where that cannot be told."""
    charged = [group for group in groups if group.service_units]
    priceable = [group for group in charged if _can_price(group.request, pasting, price)]
    if charged and not priceable:
        return None
    return max(sum(_avoidable_in(group, pasting(group.request), price) for group in priceable), 0)


def _can_price(request: Request, pasting: Pasting, price: HourlyPrice) -> bool:
    """Where our own count of a recorded billing differs, Slurm's weights are not known."""
    if price(request) <= 0:
        return False
    has_known_weights = price(request) == price(replace(request, billing=None))
    return has_known_weights or pasting(request).billing is not None


def stalled(groups: list[RunGroup]) -> float:
    """Return what ending these runs would have saved, once their GPUs had stopped working."""
    return sum(group.stalled_service_units for group in groups)


def _avoidable_in(group: RunGroup, advised: Request, price: HourlyPrice) -> float:
    share = price(advised) / price(group.request) * advised.slowdown
    if advised.cores and advised.cores != group.request.cores and group.total_seconds:
        # Fewer cores than the runs kept busy would have slowed them in proportion.
        share *= max(group.total_cpu_seconds / advised.cores / group.total_seconds, 1)
    return ((group.service_units or 0) - group.stalled_service_units) * (1 - share)


@dataclass(frozen=True)
class Cut:
    """A request that took the place of a larger one."""

    runs: RunsOfRequest
    # After a second cut, these are still the runs of the first request.
    before: RunsOfRequest

    def killed(self, group: RunGroup) -> bool:
        if group.ending not in DEATHS:
            return False
        return has_less_of(group.ending, self.runs.request, self.before.request)

    @property
    def was_fatal(self) -> bool:
        return any(map(self.killed, self.runs.groups))


def cuts_in(history: History, price: HourlyPrice) -> dict[Request, Cut]:
    cuts: dict[Request, Cut] = {}
    # The requests so far that a run has completed with, the one with the most runs first.
    earlier: list[RunsOfRequest] = []
    for request, groups in history.by_request.items():
        runs = RunsOfRequest(request, groups)
        usual = next((other for other in earlier if _came_before(other, runs)), None)
        if usual and _is_cut(usual.request, request, price):
            first_cut = cuts.get(usual.request)
            cuts[request] = Cut(runs, before=first_cut.before if first_cut else usual)
        if runs.successes:
            earlier = sorted([runs, *earlier], key=lambda other: -other.runs)[:REQUESTS_COMPARED]
    return cuts


def _came_before(earlier: RunsOfRequest, later: RunsOfRequest) -> bool:
    """A request that was returned to after a death had still given way to the one that died."""
    is_script = not later.groups[0].pipeline_run
    was_returned_to = is_script and bool(later.deaths) and earlier.last_submit > later.last_submit
    return was_returned_to or earlier.gave_way_to(later)


def _is_cut(old: Request, new: Request, price: HourlyPrice) -> bool:
    has_less = any(has_less_of(death, new, old) for death in DEATHS)
    return has_less and price(new) <= price(old)


def saved(group: RunGroup, cut: Cut, price: HourlyPrice) -> float:
    """Return what these runs would have been charged more under the request before the cut."""
    if group.service_units is None or not group.total_seconds:
        return 0
    if cut.killed(group):
        return -group.service_units
    old = cut.before.request
    old_seconds = _seconds_before_cut(group, cut)
    if price(group.request):
        share = price(old) / price(group.request) * old_seconds / group.total_seconds
        old_service_units = group.service_units * share
    else:
        old_service_units = price(old) * old_seconds / HOUR
    most_service_units = old_service_units * _unused_share(cut.before.successes)
    return min(old_service_units - group.service_units, most_service_units)


def _unused_share(groups: list[RunGroup]) -> float:
    """Only what was held and not used can be saved. What was not measured may have been used."""
    charged = sum(group.service_units or 0 for group in groups)
    if not charged:
        return 0
    return sum(group.unused_service_units or 0 for group in groups) / charged


def _seconds_before_cut(group: RunGroup, cut: Cut) -> float:
    """Return how long the runs would have taken with the old request, which is never longer."""
    new = group.request
    old = cut.before.request
    if (new.cores or 0) >= (old.cores or 0) and new.gpus >= old.gpus:
        return group.total_seconds
    before = cut.before.successes
    seconds_before = sum(each.total_seconds for each in before)
    cpu_seconds_before = sum(each.total_cpu_seconds for each in before)
    if old.gpus or not (cpu_seconds_before and group.total_cpu_seconds):
        # With no measure of the work that was done, take each run to be like the earlier ones.
        return min(seconds_before / count_runs(before) * group.runs, group.total_seconds)
    at_old_pace = group.total_cpu_seconds / cpu_seconds_before * seconds_before
    slowdown = slowdown_at_worst(group.total_cpu_seconds, old.cores, new.cores)
    return min(max(at_old_pace, group.total_seconds - slowdown), group.total_seconds)
