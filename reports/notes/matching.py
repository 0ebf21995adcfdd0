"""Finds which rules match which runs, in SQL."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import lru_cache
from itertools import compress
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Case, Count, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Exact

from jobs.models import Job
from jobs.models.compiled_once import compiled_once
from jobs.models.plain_queries import rows_where
from jobs.sums.compiled import compiled
from reports.models import NoteRule, Severity
from reports.notes.conditions import ConditionError, compile_condition

NO_RUNS = Q(pk__in=[])

_Row = tuple[Any, ...]


@dataclass(frozen=True)
class Matcher:
    """What decides whether a rule matches a run. With no clusters, it applies on them all."""

    condition: str
    cluster_ids: tuple[int, ...]

    def matches(self) -> Q:
        if self.cluster_ids:
            return Q(cluster__in=self.cluster_ids) & compile_condition(self.condition)
        return compile_condition(self.condition)

    def one_or_zero(self) -> Case:
        return Case(When(self.matches(), then=Value(1)), default=Value(0))


@lru_cache(maxsize=512)
def _flag(matcher: Matcher) -> RawSQL:
    return compiled(matcher.one_or_zero(), Job)


@compiled_once
def _winners_and_losers() -> QuerySet[Any, tuple[int, int]]:
    return NoteRule.supersedes.through.objects.values_list("from_noterule", "to_noterule")


@compiled_once
def _flags_of_runs(matchers: list[Matcher], job_pks: list[int]) -> QuerySet[Job, _Row]:
    return Job.objects.filter(pk__in=job_pks).values_list("pk", *map(_flag, matchers))


class RuleBook:
    """The rules that are on, most serious first."""

    def __init__(self) -> None:
        cluster_ids = defaultdict(list)
        for link in rows_where(NoteRule.clusters.through, Q()):
            cluster_ids[link.noterule_id].append(link.cluster_id)

        self._superseded_by: dict[int, set[int]] = defaultdict(set)
        for winner, loser in _winners_and_losers():
            self._superseded_by[loser].add(winner)

        self._matchers: dict[NoteRule, Matcher] = {}
        switched_on = rows_where(NoteRule, Q(is_on=True))
        for rule in sorted(switched_on, key=lambda rule: Severity.values.index(rule.severity)):
            if rule.is_for_some_clusters and not cluster_ids[rule.pk]:
                continue
            self._matchers[rule] = Matcher(rule.condition, tuple(cluster_ids[rule.pk]))
            try:
                compile_condition(rule.condition)
            except ConditionError as error:
                self._set_aside(rule, error)

    @property
    def rules(self) -> list[NoteRule]:
        return list(self._matchers)

    def shown_on(self, job_pks: Collection[int]) -> dict[int, list[NoteRule]]:
        """Return the rules that each of some runs shows."""
        rows = self._read(lambda matchers: _flags_of_runs(matchers, list(job_pks)))
        return {pk: self._shown(flags) for pk, *flags in rows}

    def count(self, jobs: QuerySet[Job]) -> Counter[str]:
        """Return how many of the runs show each rule."""
        return sum(self.count_by_account(jobs).values(), Counter())

    def count_by_account(self, jobs: QuerySet[Job]) -> dict[str, Counter[str]]:
        """Return, for each account, how many of the runs show each rule."""

        def counted(matchers: list[Matcher]) -> list[_Row]:
            alike = jobs.values_list("account", *map(_flag, matchers))
            return list(alike.annotate(runs=Count("*")))

        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for account, *flags, runs in self._read(counted):
            for rule in self._shown(flags):
                counts[account][rule.slug] += runs
        return counts

    def showing(self, slug: str) -> Q:
        """Return the filter for the runs that show a rule."""
        for rule, matcher in self._matchers.items():
            if rule.slug == slug and not rule.error:
                return matcher.matches() & self.not_superseded(rule)
        return NO_RUNS

    def showing_any_mailed(self) -> Q:
        """Return the filter for the runs that show a rule that is sent by mail."""
        showing = NO_RUNS
        for rule in self._matchers:
            if rule.is_mailed:
                showing |= self.showing(rule.slug)
        return showing

    def not_superseded(self, rule: NoteRule) -> Q:
        """Return the filter for the runs on which no other rule hides this one."""
        visible = Q()
        for other, matcher in self._matchers.items():
            if other.pk in self._superseded_by[rule.pk] and not other.error:
                visible &= Q(Exact(matcher.one_or_zero(), 0))
        return visible

    def _shown(self, flags: list[int]) -> list[NoteRule]:
        matched = list(compress(self._matchers, flags))
        matched_pks = {rule.pk for rule in matched}
        return [rule for rule in matched if not matched_pks & self._superseded_by[rule.pk]]

    def _read(self, query: Callable[[list[Matcher]], list[_Row]]) -> list[_Row]:
        """Run a query with a column for each rule, leaving out any rule that makes it fail."""

        def read_with(rules: list[NoteRule]) -> list[_Row]:
            return query([self._matchers[rule] for rule in rules])

        try:
            return read_with(self.rules)
        except DatabaseError:
            if not connection.is_usable():
                raise
        # If the fault is no rule's, this raises it before any rule is blamed.
        read_with([])
        for rule in self.rules:
            try:
                read_with([rule])
            except DatabaseError as error:
                self._set_aside(rule, error)
        return read_with(self.rules)

    def _set_aside(self, rule: NoteRule, error: Exception) -> None:
        del self._matchers[rule]
        if rule.error != str(error):
            NoteRule.objects.filter(pk=rule.pk).update(error=str(error))
