"""Finds which rules match which runs, in SQL."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from django.db import DatabaseError, connection
from django.db.models import Case, Count, IntegerField, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Exact

from jobs.models import Job
from reports.models import NoteRule, Severity
from reports.notes.conditions import ConditionError, compile_condition

NO_RUNS = Q(pk__in=[])

_Row = dict[str, Any]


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
def _compiled(matcher: Matcher) -> RawSQL:
    """Compiling each rule anew would be half of a list's time.

    The SQL names the job table, so it cannot be used inside a subquery.
    """
    query = Job.objects.annotate(flag=matcher.one_or_zero()).query
    sql, parameters = query.get_compiler(connection=connection).compile(query.annotations["flag"])
    return RawSQL(sql, parameters, output_field=IntegerField())


def _column(rule: NoteRule) -> str:
    return f"rule_{rule.pk}"


class RuleBook:
    """The rules that are on, most serious first."""

    def __init__(self) -> None:
        cluster_ids = defaultdict(list)
        for link in NoteRule.clusters.through.objects.all():
            cluster_ids[link.noterule_id].append(link.cluster_id)

        self._superseded_by: dict[int, set[int]] = defaultdict(set)
        links = NoteRule.supersedes.through.objects.values_list("from_noterule", "to_noterule")
        for winner, loser in links:
            self._superseded_by[loser].add(winner)

        self._matchers: dict[NoteRule, Matcher] = {}
        switched_on = NoteRule.objects.filter(is_on=True)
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

    def shown_on(self, job_pks: Iterable[int]) -> dict[int, list[NoteRule]]:
        """Return the rules that each of some runs shows."""
        jobs = Job.objects.filter(pk__in=job_pks)
        rows = self._read(lambda flags: jobs.values("pk", **flags))
        return {row["pk"]: self._shown(row) for row in rows}

    def count(self, jobs: QuerySet[Job]) -> Counter[str]:
        """Return how many of the runs show each rule."""
        return sum(self.count_by_account(jobs).values(), Counter())

    def count_by_account(self, jobs: QuerySet[Job]) -> dict[str, Counter[str]]:
        """Return, for each account, how many of the runs show each rule."""
        rows = self._read(lambda flags: jobs.values("account", **flags).annotate(runs=Count("*")))
        counts: dict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            for rule in self._shown(row):
                counts[row["account"]][rule.slug] += row["runs"]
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

    def _shown(self, row: _Row) -> list[NoteRule]:
        matched = [rule for rule in self._matchers if row[_column(rule)]]
        matched_pks = {rule.pk for rule in matched}
        return [rule for rule in matched if not matched_pks & self._superseded_by[rule.pk]]

    def _read(self, query: Callable[[dict[str, RawSQL]], Iterable[Any]]) -> list[_Row]:
        """Run a query with a column for each rule, leaving out any rule that makes it fail."""

        def read_with(rules: list[NoteRule]) -> list[_Row]:
            flags = {_column(rule): _compiled(self._matchers[rule]) for rule in rules}
            return list(query(flags))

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
