"""The filters on runs. The page, the API and the command all take theirs from this form."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from django import forms
from django.db.models import F, Q
from django.db.models.lookups import IContains

from jobs.models import Cluster, Job, User
from jobs.models.gate import ROOT
from jobs.models.job_filters import JobQuerySet
from jobs.sources.records import Outcome, State
from reports.display.formatting import state_word
from reports.errors import BadRequestError
from reports.nodes.placement import ran_on
from reports.notes.conditions import compile_filter
from reports.notes.judgement import IS_INEFFICIENT
from reports.notes.matching import NO_RUNS, RuleBook
from reports.periods import Period

STATE_CHOICES = [(state.value, state_word(state)) for state in State]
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


def found_in(columns: list[str], text: str) -> Q:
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
    def runs(self) -> JobQuerySet:
        runs = Job.objects.visible_to(self.viewer).in_period(self.period, self.clusters)
        for name, value in self.filters.items():
            runs = self._narrowed(runs, name, value)
        return runs

    def _narrowed(self, runs: JobQuerySet, name: str, value: Any) -> JobQuerySet:
        match name:
            case "name":
                return runs.filter(found_in(["name", "workload", "comment"], value))
            case "account":
                return runs.filter(self._charged_to(value))
            case "queue":
                return runs.in_queue(value)
            case "outcome" if value == Outcome.FAIL:
                failures = [Outcome.FAIL, Outcome.EXCEEDED_TIME_LIMIT]
                return runs.filter(self._ended_in_period(), outcome__in=failures)
            case "outcome":
                return runs.filter(self._ended_in_period(), outcome=value)
            case "ended":
                return runs.filter(self._ended_in_period()).exclude(outcome="")
            case "failed":
                return runs.failed()
            case "rule":
                return runs.filter(self.rules.showing(value))
            case "inefficient":
                return runs.filter(IS_INEFFICIENT)
            case "where":
                return runs.filter(compile_filter(value))
            case "node":
                return ran_on(runs, value)
            case "mine":
                return runs.owned_by(self.viewer)
        return runs.filter(**{_COLUMNS[name]: value})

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


def choices_of(field: forms.Field) -> list[str]:
    """Return the values that a filter takes, or none if it takes any."""
    return [value for value, _ in getattr(field, "choices", [])]


def _problem_with(field: forms.Field) -> str:
    choices = choices_of(field)
    if choices:
        return f"choose from {', '.join(choices)}"
    return ""
