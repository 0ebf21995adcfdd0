"""What a node's own page shows of its runs: when they failed, whose they were, and which."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date

import numpy as np

from jobs.models import Cluster
from reports.nodes.episodes import TRIAL, crashes_among, tally_of
from reports.nodes.runs import TrialRow
from reports.nodes.verdicts import Tally
from reports.periods import day_of

MOST_PEOPLE = 10
MOST_RUNS = 15
_LONGEST_SPAN_IN_DAYS_SECONDS = 100 * 86400


@dataclass
class DayOrMonth:
    """A day, or a month that starts on this day."""

    day: date
    tally: Tally


@dataclass
class PersonOnNode:
    user: str
    tally: Tally


@dataclass
class Evidence:
    steps: list[DayOrMonth]
    is_by_month: bool
    # Those with the most failures that were not to be expected come first.
    people: list[PersonOnNode]
    latest_crash_pks: list[int]


def evidence_of(rows: list[TrialRow], cluster: Cluster) -> Evidence:
    """The trials must be in order of their ends."""
    trials = np.array(rows, TRIAL)
    ends = trials["until"].tolist()
    span_seconds = ends[-1] - ends[0] if ends else 0
    is_by_month = span_seconds > _LONGEST_SPAN_IN_DAYS_SECONDS
    by_day = defaultdict(list)
    by_user = defaultdict(list)
    for position, (end, user) in enumerate(zip(ends, trials["user"], strict=True)):
        day = day_of(end, cluster)
        if is_by_month:
            day = day.replace(day=1)
        by_day[day].append(position)
        by_user[user].append(position)

    people = [PersonOnNode(user, tally_of(trials[theirs])) for user, theirs in by_user.items()]
    people.sort(key=lambda person: person.tally.excess_failures, reverse=True)
    return Evidence(
        steps=[DayOrMonth(day, tally_of(trials[that_day])) for day, that_day in by_day.items()],
        is_by_month=is_by_month,
        people=people[:MOST_PEOPLE],
        latest_crash_pks=crashes_among(trials)["pk"][-MOST_RUNS:].tolist(),
    )
