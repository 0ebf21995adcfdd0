"""Starts the sample runs, first come, first served, on queues that they keep fairly busy."""

import heapq
import math
from collections import defaultdict
from random import Random

from hpcportal.demo.simulation import DAY, SampleRun

_TARGET_LOAD = 0.72
_FEWEST_NODES = 4
# A run that fills less of a node than this is fitted into a gap.
_BACKFILLED_SHARE = 0.1


class _Queue:
    def __init__(self, nodes: int) -> None:
        self._free_nodes: float = nodes
        self._latest_start = 0
        # A heap of each running job's end and the nodes that it fills.
        self._running: list[tuple[int, float]] = []

    def start(self, run: SampleRun) -> None:
        run.start = max(run.start, self._latest_start)
        while self._free_nodes < run.nodes_filled and self._running:
            end, nodes_filled = heapq.heappop(self._running)
            run.start = max(run.start, end)
            self._free_nodes += nodes_filled
        self._free_nodes -= run.nodes_filled
        self._latest_start = run.start
        heapq.heappush(self._running, (run.end, run.nodes_filled))


def nodes_for(runs: list[SampleRun], days: int) -> dict[str, int]:
    """Return how many nodes each queue is to have."""
    node_seconds: dict[str, float] = defaultdict(float)
    for run in runs:
        node_seconds[run.habit.queue] += run.nodes_filled * run.seconds
    return {
        queue: max(math.ceil(seconds / (days * DAY) / _TARGET_LOAD), _FEWEST_NODES)
        for queue, seconds in node_seconds.items()
    }


def schedule(runs: list[SampleRun], nodes: dict[str, int], random: Random) -> None:
    """Give each run its start and its nodes."""
    queues = {name: _Queue(count) for name, count in nodes.items()}
    for run in sorted(runs, key=lambda run: run.submit):
        usual_delay_seconds = 30 + 3000 * min(run.nodes_filled, 1)
        run.start = run.submit + round(random.lognormvariate(0, 1.2) * usual_delay_seconds)
        run.first_node = random.randint(1, nodes[run.habit.queue] - run.habit.nodes + 1)
        if run.nodes_filled >= _BACKFILLED_SHARE:
            queues[run.habit.queue].start(run)


def number(runs: list[SampleRun], first_number: int) -> None:
    for job_number, run in enumerate(sorted(runs, key=lambda run: run.submit), first_number):
        run.number = job_number
