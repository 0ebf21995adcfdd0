"""What a node's own page shows of its runs: when they failed, whose they were, and which."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from jobs.models import Cluster
from reports.nodes.episodes import Trial
from reports.nodes.survey import Tally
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


def evidence_of(trials: Sequence[Trial], cluster: Cluster) -> Evidence:
    """The trials must be in order of their ends."""
    span_seconds = trials[-1].run.until - trials[0].run.until if trials else 0
    is_by_month = span_seconds > _LONGEST_SPAN_IN_DAYS_SECONDS
    by_day = defaultdict(list)
    by_user = defaultdict(list)
    for trial in trials:
        day = day_of(trial.run.until, cluster)
        if is_by_month:
            day = day.replace(day=1)
        by_day[day].append(trial)
        by_user[trial.run.user].append(trial)

    people = [PersonOnNode(user, Tally.of(theirs)) for user, theirs in by_user.items()]
    people.sort(key=lambda person: person.tally.excess_failures, reverse=True)
    crash_pks = [trial.run.pk for trial in trials if trial.run.has_crashed]
    return Evidence(
        steps=[DayOrMonth(day, Tally.of(that_day)) for day, that_day in by_day.items()],
        is_by_month=is_by_month,
        people=people[:MOST_PEOPLE],
        latest_crash_pks=crash_pks[-MOST_RUNS:],
    )
