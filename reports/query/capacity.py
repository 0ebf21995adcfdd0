"""What a cluster had, and what part of that was down, at any time."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import zip_longest

from jobs import present
from jobs.models import CapacityEvent, Cluster
from jobs.sources.records import EventKind
from jobs.sources.slurm import hostlist
from jobs.storing.capacity import EVENT_COLUMNS
from reports.periods import Period
from reports.spans import Span


class SteppedAmount:
    """An amount that goes up and down in steps, such as the number of cores that are down."""

    def __init__(self, amounts: Iterable[tuple[Span, int]]) -> None:
        changes: Counter[int] = Counter()
        for span, amount in amounts:
            if span.seconds:
                changes[span.since] += amount
                changes[span.before] -= amount
        self._moments = [0]
        self._levels = [0]
        self._seconds_so_far = [0]
        for moment in sorted(changes):
            self._seconds_so_far.append(self._seconds_before(moment))
            self._levels.append(self._levels[-1] + changes[moment])
            self._moments.append(moment)

    def _seconds_before(self, moment: int) -> int:
        step = max(bisect_right(self._moments, moment) - 1, 0)
        return self._seconds_so_far[step] + self._levels[step] * (moment - self._moments[step])

    def seconds_in(self, span: Span) -> int:
        """Return the amount times the time for which it held."""
        return max(self._seconds_before(span.before) - self._seconds_before(span.since), 0)


@dataclass(frozen=True)
class _TimedEvent:
    event: CapacityEvent
    span: Span

    def amount(self, tres: str) -> int:
        amount: int = getattr(self.event, EVENT_COLUMNS[tres])
        return amount


@dataclass(frozen=True)
class _DownInMaintenance:
    node: _TimedEvent
    maintenance: _TimedEvent

    @property
    def span(self) -> Span:
        return self.node.span.overlap(self.maintenance.span)


class Capacity:
    """A node that is down during its own maintenance counts as maintenance, as in sreport."""

    def __init__(self, cluster: Cluster, period: Period) -> None:
        whole = Span.of(period, cluster)
        events = cluster.events.filter(start__lt=datetime.fromtimestamp(whole.before, UTC))
        events = events.exclude(end__lte=datetime.fromtimestamp(whole.since, UTC))
        self._events = events.order_by("start")

    @property
    def is_known(self) -> bool:
        return any(size.span.seconds for size in self._sizes)

    def reported(self, tres: str) -> SteppedAmount:
        return SteppedAmount((size.span, size.amount(tres)) for size in self._sizes)

    def down(self, tres: str) -> SteppedAmount:
        amounts = [(node.span, node.amount(tres)) for node in self._down_nodes]
        amounts += [(both.span, -both.node.amount(tres)) for both in self._down_in_maintenance]
        return SteppedAmount(amounts)

    def planned_down(self, tres: str) -> SteppedAmount:
        amounts = [(each.span, each.amount(tres)) for each in self._maintenances]
        # A reservation often lists only its cores, so its nodes supply the rest.
        amounts += [
            (both.span, both.node.amount(tres))
            for both in self._down_in_maintenance
            if not both.maintenance.amount(tres)
        ]
        return SteppedAmount(amounts)

    def _timed_events(self, kind: EventKind) -> list[_TimedEvent]:
        now = present.now()
        timed_events = []
        for event in self._events.filter(kind=kind):
            end = int(event.end.timestamp()) if event.end else now
            timed_events.append(
                _TimedEvent(event, Span(int(event.start.timestamp()), min(end, now)))
            )
        return timed_events

    @cached_property
    def _sizes(self) -> list[_TimedEvent]:
        """A later entry of capacity replaces an earlier one that was left open."""
        entries = self._timed_events(EventKind.CAPACITY)
        sizes = []
        for entry, later in zip_longest(entries, entries[1:]):
            before = min(entry.span.before, later.span.since) if later else entry.span.before
            sizes.append(_TimedEvent(entry.event, Span(entry.span.since, before)))
        return sizes

    @cached_property
    def _down_nodes(self) -> list[_TimedEvent]:
        return self._timed_events(EventKind.DOWN)

    @cached_property
    def _maintenances(self) -> list[_TimedEvent]:
        return self._timed_events(EventKind.PLANNED_DOWN)

    @cached_property
    def _down_in_maintenance(self) -> list[_DownInMaintenance]:
        found = []
        for maintenance in self._maintenances:
            hosts = _hosts(maintenance.event)
            for node in self._down_nodes:
                if node.event.name in hosts and node.span.overlap(maintenance.span).seconds:
                    found.append(_DownInMaintenance(node, maintenance))
        return found


def _hosts(event: CapacityEvent) -> set[str]:
    try:
        return set(hostlist.expand(event.node_list))
    except ValueError:
        return set()
