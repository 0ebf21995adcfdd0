"""How much of a cluster's GPU time was in runs that did not end by their own doing."""

from collections import Counter
from typing import NamedTuple

from jobs.figures.gpu_findings import GpuFinding
from jobs.sources.records import State

_HOUR = 3600
_CAUSES: dict[str, str] = {
    State.NODE_FAIL: "Ended by a node's failure",
    State.PREEMPTED: "Preempted",
    GpuFinding.HUNG: "Seen to hang",
}


class Cause(NamedTuple):
    words: str
    runs: int
    gpu_hours: float


class Interruptions:
    def __init__(self) -> None:
        self._runs: Counter[str] = Counter()
        self._gpu_seconds: Counter[str] = Counter()

    def add(self, cause: str, runs: int, gpu_seconds: int) -> None:
        """The cause is blank for the runs that nothing interrupted."""
        self._runs[cause] += runs
        self._gpu_seconds[cause] += gpu_seconds

    @property
    def causes(self) -> list[Cause]:
        """A cause that was never seen is left out, since a hang shows only with an exporter."""
        return [
            Cause(words, self._runs[cause], self._gpu_seconds[cause] / _HOUR)
            for cause, words in _CAUSES.items()
            if self._runs[cause] or self._gpu_seconds[cause]
        ]

    @property
    def gpu_hours_between(self) -> float | None:
        interrupted_runs = sum(cause.runs for cause in self.causes)
        if not interrupted_runs:
            return None
        return self._gpu_seconds.total() / _HOUR / interrupted_runs
