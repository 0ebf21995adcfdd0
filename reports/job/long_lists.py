"""The first pages and the totals of very long lists, prepared in the periodic work.

Sorting, folding and adding up all have to read every run in a list. A list gets long when it is
everyone's, or that of a person with very many tasks, so those are the lists that are prepared.
"""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from django.db.models import Count, Q, QuerySet

from jobs import present
from jobs.models import Cluster, Job
from reports.job.filters import Selection
from reports.job.folds import Fold
from reports.job.listing import (
    PAGE_SIZE,
    ListEntry,
    ListTotals,
    first_entries_in_every_order,
    totals_of,
)
from reports.job.ordering import Place, Sort
from reports.models.prepared_answers import MANY_RUNS, PreparedAnswer
from reports.periods import Period

EVERYONE = ""
_TOTALS = PreparedAnswer.Question.TOTALS
_FIRST_PAGE = PreparedAnswer.Question.FIRST_PAGE


@dataclass(frozen=True)
class PreparedList:
    """One cluster's part of a list."""

    totals: ListTotals
    # None for an order that is quick to work out afresh.
    first_entries: list[ListEntry] | None
    prepared_at: int


def prepare_long_lists(cluster: Cluster, period: Period) -> int:
    """Return how many lists were long enough to prepare."""
    now = present.now()
    runs = Job.objects.in_period(period, [cluster])
    runs_by_login = dict(runs.values_list("user").annotate(runs=Count("*")))
    long_lists = {
        login: runs.filter(user=login)
        for login, count in runs_by_login.items()
        if login and count > MANY_RUNS
    }
    if sum(runs_by_login.values()) > MANY_RUNS:
        long_lists[EVERYONE] = runs

    answers: list[PreparedAnswer] = []
    for login, its_runs in long_lists.items():
        answers += _answers_about(its_runs, login)
    earlier = PreparedAnswer.objects.filter(question__in=[_TOTALS, _FIRST_PAGE])
    earlier.replace(cluster, period, now, answers)
    return len(long_lists)


def _answers_about(runs: QuerySet[Job], login: str) -> Iterator[PreparedAnswer]:
    yield PreparedAnswer(question=_TOTALS, subject=login, answer=asdict(totals_of(runs)))
    for sort, entries in first_entries_in_every_order(runs, count=PAGE_SIZE + 1).items():
        # An index gives the order by time, unless it has to pass over very many tasks.
        tasks = sum(entry.fold.runs for entry in entries if entry.fold)
        if sort.is_by_time and tasks <= MANY_RUNS:
            continue
        answer = [asdict(entry) for entry in entries]
        yield PreparedAnswer(question=_FIRST_PAGE, subject=login, sort=str(sort), answer=answer)


def prepared_list(selection: Selection, cluster: Cluster, sort: Sort) -> PreparedList | None:
    """Return what was prepared for the selection's runs on one cluster, if anything was."""
    login = _whose_list(selection, cluster)
    if login is None:
        return None
    usable = PreparedAnswer.objects.usable(cluster, selection.period).filter(subject=login)
    wanted = usable.filter(Q(question=_TOTALS) | Q(question=_FIRST_PAGE, sort=str(sort)))
    answers = {answer.question: answer for answer in wanted}
    if _TOTALS not in answers:
        return None
    first_entries = None
    if _FIRST_PAGE in answers:
        first_entries = [_entry_of(stored) for stored in answers[_FIRST_PAGE].answer]
    totals = answers[_TOTALS]
    return PreparedList(ListTotals(**totals.answer), first_entries, totals.prepared_at)


def _whose_list(selection: Selection, cluster: Cluster) -> str | None:
    """Return a login or EVERYONE if the viewer would see exactly their runs, and otherwise None."""
    filters = selection.filters
    if filters.keys() - {"user", "mine"}:
        return None
    viewer = selection.viewer
    asked_login: str = filters.get("user", EVERYONE)
    if viewer.sees_everything and "mine" not in filters:
        return asked_login
    own_login = viewer.access.logins.get(cluster.pk)
    if asked_login:
        return own_login if asked_login == own_login else None
    if "mine" in filters or cluster.pk not in viewer.access.led_accounts:
        return own_login
    return None


def _entry_of(stored: dict[str, Any]) -> ListEntry:
    place = Place(**stored["place"])
    if stored["fold"] is None:
        return ListEntry(place)
    return ListEntry(place, Fold(**stored["fold"]))
