"""What Slurm billed lately, for a cluster whose billing weights the portal has not been told."""

from functools import cached_property
from typing import Any

from jobs.models import Cluster
from jobs.sources.records import Scheduler
from reports.cost.allocation import Allocation

LATEST_RUNS = 2000


class RecordedBilling:
    """These figures name nobody, so they pass no gate."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster

    @cached_property
    def _weighted_runs(self) -> list[dict[str, Any]]:
        """The latest runs that were billed for something other than their cores."""
        if self._cluster.polls_slurm or self._cluster.scheduler != Scheduler.SLURM:
            return []
        columns = ("queue", "cores", "gpus", "memory_granted_bytes", "billing")
        latest = self._cluster.jobs.order_by("-until").values(*columns)[:LATEST_RUNS]
        return [run for run in latest if run["billing"] not in (None, run["cores"])]

    def shows_weights(self, queue: str) -> bool:
        return any(run["queue"] == queue for run in self._weighted_runs)

    def of_same_size(self, queue: str, allocation: Allocation) -> int | None:
        for run in self._weighted_runs:
            if (
                run["queue"] == queue
                and run["cores"] == allocation.cores
                and (run["gpus"] or 0) == allocation.gpus
                and allocation.memory_bytes in (0, run["memory_granted_bytes"])
            ):
                return int(run["billing"])
        return None
