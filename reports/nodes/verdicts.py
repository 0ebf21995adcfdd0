"""What a survey finds of each node."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass
class Tally:
    """`expected_failed` is how many would have failed, going by the same work on other nodes."""

    runs: int
    failed: int
    expected_failed: float
    users: int

    @property
    def excess_failures(self) -> float:
        return self.failed - self.expected_failed


@dataclass
class Episode:
    """A time in which a node killed runs. `since` and `until` are its first and last crashes."""

    since: int
    until: int
    tally: Tally
    people_affected: int
    is_over: bool

    def covers(self, moment: int) -> bool:
        """One that is not over covers the crashes that came after it was worked out, too."""
        return self.since <= moment and (moment <= self.until or not self.is_over)


@dataclass
class Verdict:
    node: str
    tally: Tally
    # Of the runs in the tally, those that were on too many nodes to be evidence.
    wide_runs: int
    # A node with any is suspect.
    episodes: list[Episode]

    @property
    def has_recovered(self) -> bool:
        return bool(self.episodes) and self.episodes[-1].is_over


def suspects_among(verdicts: Iterable[Verdict]) -> list[Verdict]:
    return [verdict for verdict in verdicts if verdict.episodes]
