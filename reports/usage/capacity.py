"""What the cluster had, and what became of it: sreport's Utilization."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property

from jobs.models import CapacityEvent, Cluster
from jobs.sources import present
from jobs.sources.records import EventKind
from jobs.sources.slurm import hostlist
from jobs.storing.capacity import EVENT_COLUMNS
from reports.periods import Period
from reports.usage.sums import TRES, Totals, total, ungated


@dataclass
class UtilizationRow:
    """In resource-seconds, memory in MiB. These keys are public."""

    cluster: str
    tres: str
    allocated: int
    down: int | None
    planned_down: int | None
    idle: int | None
    planned: int | None
    reported: int | None
    # Of the allocated time, the part whose use was measured, and how much of that was used.
    measured: int | None
    used: int | None


class Capacity:
    def __init__(self, cluster: Cluster, period: Period) -> None:
        since, before = (datetime.fromtimestamp(edge, UTC) for edge in period.bounds(cluster.zone))
        events = list(
            cluster.events.filter(start__lt=before).exclude(end__lte=since).order_by("start")
        )
        self._now = present.now()
        self._spans = {
            kind: [(e, *self._span(e)) for e in events if e.kind == kind] for kind in EventKind
        }
        # A later entry of capacity replaces an earlier one that was left open.
        sizes = self._spans[EventKind.CAPACITY]
        later_starts = [start for _, start, _ in sizes[1:]] + [self._now]
        self._spans[EventKind.CAPACITY] = [
            (e, start, min(end, later))
            for (e, start, end), later in zip(sizes, later_starts, strict=False)
        ]

    def _span(self, event: CapacityEvent) -> tuple[int, int]:
        return int(event.start.timestamp()), min(
            int(event.end.timestamp()), self._now
        ) if event.end else self._now

    def seconds(self, kind: EventKind, since: int, before: int) -> Counter[str]:
        """Return resource-seconds by TRES. A node that is down during its own maintenance counts as maintenance."""
        found: Counter[str] = Counter()
        for event, start, end in self._spans[kind]:
            for tres, column in EVENT_COLUMNS.items():
                found[tres] += getattr(event, column) * max(min(end, before) - max(start, since), 0)
        for down, planned, start, end in (
            self._down_in_maintenance if kind != EventKind.CAPACITY else ()
        ):
            for tres, column in EVENT_COLUMNS.items():
                amount = getattr(down, column) * max(min(end, before) - max(start, since), 0)
                if kind == EventKind.DOWN:
                    found[tres] -= amount
                elif not getattr(planned, column):  # a reservation often lists only its cores
                    found[tres] += amount
        return +found

    @cached_property
    def _down_in_maintenance(self) -> list[tuple[CapacityEvent, CapacityEvent, int, int]]:
        return [
            (down, planned, max(start, begun), min(end, until))
            for planned, begun, until in self._spans[EventKind.PLANNED_DOWN]
            for hosts in [set(_hosts(planned))]
            for down, start, end in self._spans[EventKind.DOWN]
            if down.name in hosts and start < until and begun < end
        ]


def _hosts(event: CapacityEvent) -> list[str]:
    try:
        return hostlist.expand(event.node_list)
    except ValueError:
        return []


def utilization(
    cluster: Cluster, period: Period, tres_names: Sequence[str], totals: Totals | None = None
) -> list[UtilizationRow]:
    """These are totals with no names, so they pass no gate."""
    totals = total(cluster, period, ungated) if totals is None else totals
    capacity, bounds = Capacity(cluster, period), period.bounds(cluster.zone)
    reported, down, planned_down = (capacity.seconds(kind, *bounds) for kind in EventKind)
    rows = []
    for tres in tres_names:
        column = TRES[tres][0]
        measured = totals.get(f"{column}_measured") or None
        row = UtilizationRow(
            cluster.name,
            tres,
            totals[column],
            None,
            None,
            None,
            None,
            None,
            measured,
            measured and totals[f"{column}_used"],
        )
        if reported[tres] or (reported.total() and not row.allocated):
            spare = max(reported[tres] - row.allocated - down[tres] - planned_down[tres], 0)
            # Planned is the idle time in which some job was waiting, so it can be no more than there was.
            row.planned = min(totals["planned_core_seconds"], spare) if tres == "cpu" else 0
            row.down, row.planned_down, row.idle, row.reported = (
                down[tres],
                planned_down[tres],
                spare - row.planned,
                reported[tres],
            )
        rows.append(row)
    return rows
