"""Finds which rules match which runs, in SQL."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeVar

from django.db import DatabaseError, connection
from django.db.models import Case, Count, IntegerField, Q, QuerySet, Value, When
from django.db.models.expressions import RawSQL
from django.db.models.lookups import Exact

from jobs.models import Job
from reports.models import NoteRule, Severity
from reports.notes import texts
from reports.notes.conditions import ConditionError, compile_condition
from reports.notes.variables import VARIABLES

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Note:
    rule: str
    severity: str
    headline: str
    detail: str
    help_url: str

    @property
    def text(self) -> str:
        return f"{self.headline} {self.detail}".strip()


def matches(condition: str, cluster_ids: Iterable[int]) -> Q:
    cluster_ids = list(cluster_ids)
    return (Q(cluster__in=cluster_ids) if cluster_ids else Q()) & compile_condition(condition)


def _flag(condition: str, cluster_ids: tuple[int, ...]) -> Case:
    return Case(When(matches(condition, cluster_ids), then=Value(1)), default=Value(0))


@lru_cache(maxsize=512)
def _compiled_flag(condition: str, cluster_ids: tuple[int, ...]) -> RawSQL:
    """Compiling every rule anew would be half of a list's time. The SQL names the job table, so it cannot be nested."""
    query = Job.objects.annotate(flag=_flag(condition, cluster_ids)).query
    sql, parameters = query.get_compiler(connection=connection).compile(query.annotations["flag"])
    return RawSQL(sql, parameters, output_field=IntegerField())


class RuleBook:
    """The rules that are on, most serious first."""

    def __init__(self) -> None:
        rules = sorted(
            NoteRule.objects.filter(is_on=True),
            key=lambda rule: Severity.values.index(rule.severity),
        )
        self.rules = {rule.pk: rule for rule in rules}
        self._clusters, self._superseded_by = defaultdict(list), defaultdict(set)
        for pk, cluster in NoteRule.clusters.through.objects.values_list("noterule", "cluster"):
            self._clusters[pk].append(cluster)
        for winner, loser in NoteRule.supersedes.through.objects.values_list(
            "from_noterule", "to_noterule"
        ):
            self._superseded_by[loser].add(winner)
        for rule in rules:
            try:
                compile_condition(rule.condition)
            except ConditionError as error:
                self._set_aside(rule, error)

    def _set_aside(self, rule: NoteRule, error: Exception) -> None:
        del self.rules[rule.pk]
        if rule.error != str(error):
            NoteRule.objects.filter(pk=rule.pk).update(error=str(error))

    def _terms(self, pk: int) -> tuple[str, tuple[int, ...]]:
        return self.rules[pk].condition, tuple(self._clusters[pk])

    def _flagged(self, jobs: QuerySet[Job], read: Callable[[Any, list[str]], _Result]) -> _Result:
        """Read the runs with a column for each rule. If that fails, find the rule at fault and go on without it."""

        def attempt(pks: Iterable[int]) -> _Result:
            flags = {f"rule_{pk}": _compiled_flag(*self._terms(pk)) for pk in pks}
            return read(jobs.order_by().annotate(**flags), list(flags))

        try:
            return attempt(self.rules)
        except DatabaseError:
            if not connection.is_usable():
                raise
        attempt([])  # a fault that is no rule's is raised here
        for rule in list(self.rules.values()):
            try:
                attempt([rule.pk])
            except DatabaseError as error:
                self._set_aside(rule, error)
        return attempt(self.rules)

    def _shown(self, flags: Iterable[int]) -> list[NoteRule]:
        matched = {pk for pk, flag in zip(self.rules, flags, strict=True) if flag}
        return [
            rule
            for pk, rule in self.rules.items()
            if pk in matched and not matched & self._superseded_by[pk]
        ]

    def shown_on(self, job_pks: Iterable[int]) -> dict[int, list[NoteRule]]:
        rows = self._flagged(
            Job.objects.filter(pk__in=job_pks),
            lambda jobs, flags: list(jobs.values_list("pk", *flags)),
        )
        return {pk: self._shown(flags) for pk, *flags in rows}

    def tally(self, jobs: QuerySet[Job]) -> list[tuple[NoteRule, int]]:
        """Return how many of the runs show each rule, commonest first."""
        rows = self._flagged(
            jobs,
            lambda jobs, flags: list(
                jobs.values("cluster", *flags).annotate(runs=Count("*")).values_list("runs", *flags)
            ),
        )
        counts: dict[NoteRule, int] = defaultdict(int)
        for runs, *flags in rows:
            for rule in self._shown(flags):
                counts[rule] += runs
        return sorted(counts.items(), key=lambda pair: -pair[1])

    def showing(self, slug: str) -> Q:
        """Return the filter for the runs that show a rule."""
        rule = next(
            (rule for rule in self.rules.values() if rule.slug == slug and not rule.error), None
        )
        if rule is None:
            return Q(pk__in=[])
        winners = [
            pk
            for pk in self._superseded_by[rule.pk]
            if pk in self.rules and not self.rules[pk].error
        ]
        return matches(*self._terms(rule.pk)) & Q(
            *(Exact(_flag(*self._terms(pk)), 0) for pk in winners)
        )


def write_notes(
    job: Job, rules: Iterable[NoteRule], extras: Mapping[str, str | None]
) -> list[Note]:
    rules = list(rules)
    names = sorted(
        {name for rule in rules for name in texts.placeholders(rule.text)} & VARIABLES.keys()
    )
    row = (
        Job.objects.filter(pk=job.pk)
        .values_list(*(VARIABLES[name].expression for name in names))
        .get()
        if names
        else ()
    )
    values = {
        name: VARIABLES[name].format(value)
        for name, value in zip(names, row, strict=True)
        if value is not None
    }
    return [
        Note(
            rule.slug, rule.severity, *texts.render(rule.text, values | dict(extras)), rule.help_url
        )
        for rule in rules
    ]
