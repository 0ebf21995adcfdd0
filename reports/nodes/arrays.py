"""Ended runs as arrays, in which a busy month is surveyed while a reader waits."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from jobs.sources.records import FAILED_STATES
from reports.nodes.runs import CRASHED_STATES, Row

Array = NDArray[Any]
_RUN = [
    ("pk", int),
    ("until", int),
    ("has_failed", bool),
    ("has_crashed", bool),
    ("place", int),
    ("work", int),
]


def _numbering() -> dict[Any, int]:
    """Return a dictionary that gives each new key the next number."""
    return defaultdict(count().__next__)


def _numbered(values: Iterable[Hashable]) -> Array:
    numbers = _numbering()
    return np.array([numbers[value] for value in values], int)


class EndedRuns:
    """Each array has an item for each run, in order of their ends.

    A place is a node list. A work is a workload in one queue, and its runs are expected to fail
    equally often on every node. Both are numbered from 0.
    """

    def __init__(self, rows: Iterable[Row]) -> None:
        places = _numbering()
        works = _numbering()
        numbered_rows = (
            (
                pk,
                until,
                state in FAILED_STATES,
                state in CRASHED_STATES,
                places[node_list],
                works[queue, user, workload],
            )
            for pk, until, state, node_list, queue, user, workload in rows
        )
        table = np.fromiter(numbered_rows, _RUN)
        order = np.lexsort((table["pk"], table["until"]))
        self.pk = table["pk"][order]
        self.until = table["until"][order]
        self.has_failed = table["has_failed"][order]
        self.has_crashed = table["has_crashed"][order]
        self.place = table["place"][order]
        self.work = table["work"][order]
        self.user = np.array([user for _, user, _ in works], object)[self.work]
        self.queue = _numbered(queue for queue, _, _ in works)[self.work]
        self.user_in_queue = _numbered((queue, user) for queue, user, _ in works)[self.work]
        # Each place's node list.
        self.node_lists: list[str] = list(places)

    def __len__(self) -> int:
        return len(self.pk)
