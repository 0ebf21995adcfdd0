"""The filters on runs. The page, the API and the command all take theirs from this form."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import F, Q
from django.db.models.lookups import IContains

from jobs.models import Cluster, Job, User
from jobs.models.gate import ROOT
from jobs.models.job_filters import HAS_FAILED, JobQuerySet, is_in_period, is_in_queue
from jobs.models.plain_queries import has_more_than
from jobs.sources.records import Outcome, State
from reports.display.formatting import state_word
from reports.errors import BadRequestError
from reports.job import catalogue
from reports.nodes.placement import is_on, ran_on
from reports.notes.conditions import compile_filter, names_in, split_condition
from reports.notes.judgement import IS_INEFFICIENT
from reports.notes.matching import NO_RUNS, RuleBook
from reports.periods import Period

STATE_CHOICES = [(state.value, state_word(state)) for state in State]
# It is quicker to read this many runs than to look them up in the catalogue.
FEW_RUNS = 1000
# The filters that compare one column with the text that was given.
_COLUMNS = {
    "user": "user",
    "state": "state",
    "job": "job_id",
    "array": "array_id",
    "pipeline": "pipeline_run",
    "workload": "workload",
}


class _ContainsPattern(IContains):
    """A * stands for any text, as it does in the names of workloads."""

    def process_rhs(self, compiler: Any, connection: Any) -> tuple[str, tuple[str]]:
        sql, [pattern] = super().process_rhs(compiler, connection)
        return sql, (str(pattern).replace("*", "%"),)


def found_in(columns: Iterable[str], text: str) -> Q:
    found = NO_RUNS
    for column in columns:
        found |= Q(_ContainsPattern(F(column), text))
    return found


class StateField(forms.ChoiceField):
    def to_python(self, value: Any) -> str:
        return str(value or "").strip().upper()


class JobFilters(forms.Form):
    name = forms.CharField(
        required=False, help_text="part of a job's name, comment or pipeline step; * is any text"
    )
    user = forms.CharField(required=False, help_text="a login")
    account = forms.CharField(required=False, help_text="an account, and those below it")
    queue = forms.CharField(required=False, help_text="a queue or partition")
    state = StateField(
        required=False,
        choices=STATE_CHOICES,
        help_text="a state, such as FAILED",
    )
    outcome = forms.ChoiceField(
        required=False,
        choices=[(outcome.value, state_word(outcome)) for outcome in Outcome],
        help_text="runs that ended in the period with this outcome; fail includes the time limit",
    )
    rule = forms.CharField(required=False, help_text="the id of a note that the runs show")
    job = forms.CharField(required=False, help_text="a job's id, for all of its runs")
    array = forms.CharField(required=False, help_text="an array's number, for its tasks")
    pipeline = forms.CharField(required=False, help_text="a pipeline run's id, for its tasks")
    workload = forms.CharField(required=False, strip=False, help_text="a workload's name")
    ended = forms.BooleanField(required=False, help_text="only runs that ended in the period")
    failed = forms.BooleanField(required=False, help_text="only runs that failed")
    inefficient = forms.BooleanField(
        required=False, help_text="only runs with a low CPU, memory or GPU meter"
    )
    mine = forms.BooleanField(required=False, help_text="only your own runs")
    where = forms.CharField(required=False, help_text="a condition, such as nodes > 4")
    # It comes last because it reads the node lists of the runs that the others let through.
    node = forms.CharField(required=False, help_text="a node that the runs were on")


class Selection:
    """The runs that a viewer asked for: some clusters, a period and the filters."""

    def __init__(
        self, viewer: User, clusters: list[Cluster], period: Period, choices: Mapping[str, Any]
    ) -> None:
        form = JobFilters(choices)
        for name, problems in form.errors.items():
            raise BadRequestError(name, _problem_with(form.fields[name]) or str(problems[0]))
        self.viewer = viewer
        self.clusters = clusters
        self.period = period
        # Only the filters that were given.
        self.filters = {name: value for name, value in form.cleaned_data.items() if value}

    @cached_property
    def rules(self) -> RuleBook:
        return RuleBook()

    @cached_property
    def condition(self) -> Q:
        runs = self.viewer.access.visible & is_in_period(self.period, self.clusters)
        candidate_pks = self._candidates_among(runs)
        if candidate_pks is not None:
            runs &= Q(pk__in=candidate_pks)
        return self._filtered(runs)

    @property
    def runs(self) -> JobQuerySet:
        return Job.objects.filter(self.condition)

    def _candidates_among(self, runs: Q) -> set[int] | None:
        """Return a few runs among which are all that pass the filters, if that is quick to tell."""
        clues = list(self._clues())
        if not clues or not has_more_than(FEW_RUNS, Job, runs):
            return None
        candidates = catalogue.candidates(self.clusters, self.period, clues)
        if candidates is None:
            return None
        if candidates.changed_since is None:
            return candidates.pks
        changed = self.viewer.access.visible & Q(until__gte=candidates.changed_since)
        changed_pks = Job.objects.filter(self._filtered(changed)).values_list("pk", flat=True)
        pks = candidates.pks.union(changed_pks[: catalogue.MOST_CANDIDATES + 1])
        if len(pks) > catalogue.MOST_CANDIDATES:
            return None
        return pks

    def _clues(self) -> Iterator[catalogue.Clue]:
        filters = self.filters
        if name := filters.get("workload") or filters.get("name"):
            yield catalogue.named_like(name)
        if node := filters.get("node"):
            yield lambda entries: ran_on(catalogue.entries_of("node_list", entries), node)
        if "queue" in filters:
            yield catalogue.meeting("queue", is_in_queue(filters["queue"]))
        if "where" in filters:
            yield from _clues_in(filters["where"])

    def _filtered(self, runs: Q) -> Q:
        for name, value in self.filters.items():
            runs &= self._passes(name, value, among=runs)
        return runs

    def _passes(self, name: str, value: Any, among: Q) -> Q:
        match name:
            case "name":
                return found_in(catalogue.NAME_COLUMNS, value)
            case "account":
                return self._charged_to(value)
            case "queue":
                return is_in_queue(value)
            case "outcome" if value == Outcome.FAIL:
                failures = [Outcome.FAIL, Outcome.EXCEEDED_TIME_LIMIT]
                return self._ended_in_period() & Q(outcome__in=failures)
            case "outcome":
                return self._ended_in_period() & Q(outcome=value)
            case "ended":
                return self._ended_in_period() & ~Q(outcome="")
            case "failed":
                return HAS_FAILED
            case "rule":
                return self.rules.showing(value)
            case "inefficient":
                return IS_INEFFICIENT
            case "where":
                return compile_filter(value)
            case "node":
                return is_on(value, Job.objects.filter(among))
            case "mine":
                return self.viewer.access.own
        return Q((_COLUMNS[name], value))

    def _charged_to(self, account: str) -> Q:
        if account == ROOT:
            return Q()
        charged = NO_RUNS
        for cluster in self.clusters:
            subtree = self.viewer.access.tree(cluster.pk).subtree(account)
            charged |= Q(cluster=cluster, account__in=subtree)
        return charged

    def _ended_in_period(self) -> Q:
        ended = NO_RUNS
        for cluster in self.clusters:
            _, before = self.period.bounds(cluster.zone)
            ended |= Q(cluster=cluster, until__lt=before)
        return ended


def _clues_in(condition: str) -> Iterator[catalogue.Clue]:
    """Each part that `and` joins is a clue, if it is about one of the catalogue's columns alone."""
    # A mistake is reported by its place in the whole condition.
    compile_filter(condition)
    for part in split_condition(condition):
        match list(names_in(part)):
            case [column] if column in catalogue.VARIABLES:
                yield catalogue.meeting(column, compile_filter(part))


def choices_of(field: forms.Field) -> list[str]:
    """Return the values that a filter takes, or none if it takes any."""
    return [value for value, _ in getattr(field, "choices", [])]


def _problem_with(field: forms.Field) -> str:
    choices = choices_of(field)
    if choices:
        return f"choose from {', '.join(choices)}"
    return ""
