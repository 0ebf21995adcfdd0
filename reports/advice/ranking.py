"""Workloads and people by avoidable charge, at a cost that does not grow with a busy month.

A few runs are worked out afresh. Many are read from a prepared ranking or, where the period has
none, only the workloads with the most unused charge are worked out.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple

from django.db.models import Count, Q, QuerySet, Sum

from jobs.models import Cluster, Job, User
from jobs.models.compiled_once import Limit, compiled_once
from jobs.models.job_filters import overlaps
from jobs.models.plain_queries import has_more_than
from reports.advice.charges import Charges, total_of
from reports.advice.preparing import MANY_RUNS, is_one_of, usable_ranking
from reports.advice.variants import Variant
from reports.advice.workloads import WorkloadSummary, charged_among, largest_first, workloads_among
from reports.models.prepared import Preparation, PreparedWorkload
from reports.periods import Period

MOST_WORKED_OUT = 200
_MOST_RUNS_WORKED_OUT = 5000
# Working out more runs than this costs more than the rest of a page, so what is prepared is used.
FEW_RUNS = 50
_HAS_A_SAVING = Q(avoidable_service_units__gt=0) | ~Q(saved_service_units=0)
_CHARGE_COLUMNS = [field.name for field in fields(Charges)]


@dataclass(frozen=True)
class Ranking:
    # The largest avoidable charge first.
    workloads: list[WorkloadSummary]
    # Of every workload, and not only of those listed.
    total: Charges
    # When the oldest prepared part was worked out, or None if no part was prepared.
    prepared_at: int | None = None
    # The workloads with little unused charge were left out, so the total is at least this.
    is_partial: bool = False

    @property
    def with_savings(self) -> list[WorkloadSummary]:
        return [each for each in self.workloads if each.charges.avoidable_service_units]


class _Candidate(NamedTuple):
    user: str
    workload: str
    runs: int


class LoginSavings(NamedTuple):
    cluster: Cluster
    user: str
    avoidable_service_units: float
    saved_service_units: float


def rank(
    viewer: User,
    clusters: Iterable[Cluster],
    period: Period,
    *,
    account: str = "",
    user: str = "",
    person: User | None = None,
    logins: Mapping[Cluster, str] | None = None,
    limit: int = 3,
) -> Ranking:
    """Rank what the viewer may see, of one account's tree, one login, or one person's logins."""
    parts = []
    for cluster in clusters:
        among = charged_among(cluster, account, logins[cluster] if logins else user)
        if person:
            among &= person.access.own
        parts.append(_ClusterRanking(viewer, cluster, period, among).ranking(limit))

    workloads = [workload for part in parts for workload in part.workloads]
    return Ranking(
        workloads=sorted(workloads, key=largest_first)[:limit],
        total=total_of(part.total for part in parts),
        prepared_at=min((part.prepared_at for part in parts if part.prepared_at), default=None),
        is_partial=any(part.is_partial for part in parts),
    )


class LoginRanking:
    """Everyone's savings on one cluster, for support staff."""

    def __init__(self, viewer: User, cluster: Cluster, period: Period) -> None:
        self._source = _ClusterRanking(viewer, cluster, period, Q())
        self._afresh = None
        if not self._source.prepared:
            self._afresh = self._source.ranking(MOST_WORKED_OUT)

    @property
    def prepared_at(self) -> int | None:
        return self._source.prepared.prepared_at if self._source.prepared else None

    @property
    def is_partial(self) -> bool:
        return self._afresh is not None and self._afresh.is_partial

    @property
    def total(self) -> Charges:
        if self._afresh is None:
            return _total(self._source.prepared_rows)
        return self._afresh.total

    def logins(self) -> list[LoginSavings]:
        """Return each login that has an avoidable or a saved charge."""
        cluster = self._source.cluster
        if self._afresh is None:
            rows = PreparedWorkload.objects.filter(self._source.prepared_rows, _HAS_A_SAVING)
            sums = rows.values_list("user").annotate(
                avoidable=Sum("avoidable_service_units", default=0),
                saved=Sum("saved_service_units"),
            )
            return [
                LoginSavings(cluster, user, avoidable, saved) for user, avoidable, saved in sums
            ]

        charges_by_user = defaultdict(list)
        for workload in self._afresh.workloads:
            if workload.charges.avoidable_service_units or workload.charges.saved_service_units:
                charges_by_user[workload.user].append(workload.charges)
        logins = []
        for user, charges in charges_by_user.items():
            total = total_of(charges)
            avoidable = total.avoidable_service_units or 0
            logins.append(LoginSavings(cluster, user, avoidable, total.saved_service_units))
        return logins

    def workloads_of(self, users: Collection[str]) -> list[WorkloadSummary]:
        if self._afresh is None:
            rows = self._source.prepared_rows & _HAS_A_SAVING & Q(user__in=list(users))
            return self._source.summaries(rows)
        return [workload for workload in self._afresh.workloads if workload.user in users]


def saved_on(cluster: Cluster, period: Period) -> float | None:
    """Return what everyone saved together, which names nobody. None if too many runs to tell."""
    prepared = usable_ranking(cluster, period)
    if prepared:
        return _total(Q(preparation=prepared)).saved_service_units
    is_selected = overlaps(*period.bounds(cluster.zone))
    selected = cluster.jobs.filter(is_selected)
    if selected[MANY_RUNS:].exists():
        return None
    runs = Q(user__in=selected.values("user"))
    workloads = workloads_among(runs, cluster, is_selected)
    return total_of(workload.charges for workload in workloads).saved_service_units


@dataclass(frozen=True)
class _ClusterRanking:
    viewer: User
    cluster: Cluster
    period: Period
    among: Q

    def ranking(self, limit: int) -> Ranking:
        if self.prepared:
            return Ranking(
                workloads=self._largest_prepared(limit),
                total=_total(self.prepared_rows),
                prepared_at=self.prepared.prepared_at,
            )
        candidates = list(map(_Candidate._make, _candidates(self._visible & self._is_selected)))
        chosen = _quick_to_work_out(candidates, at_least=limit)
        workloads = self._worked_out([(each.user, each.workload) for each in chosen])
        total = total_of(workload.charges for workload in workloads)
        return Ranking(workloads, total, is_partial=len(chosen) < len(candidates))

    @cached_property
    def _is_selected(self) -> Q:
        return overlaps(*self.period.bounds(self.cluster.zone)) & self.among

    @cached_property
    def _visible(self) -> Q:
        return self.viewer.access.visible & Q(cluster=self.cluster)

    @cached_property
    def prepared(self) -> Preparation | None:
        prepared = usable_ranking(self.cluster, self.period)
        if prepared and has_more_than(FEW_RUNS, Job, self._visible & self._is_selected):
            return prepared
        return None

    def _worked_out(self, keys: list[tuple[str, str]]) -> list[WorkloadSummary]:
        if not keys:
            return []
        runs = self._visible & is_one_of(keys)
        return list(workloads_among(runs, self.cluster, self._is_selected))

    @property
    def prepared_rows(self) -> Q:
        return self.viewer.access.visible & self.among & Q(preparation=self.prepared)

    def _largest_prepared(self, limit: int) -> list[WorkloadSummary]:
        keys = _most_avoidable(self.prepared_rows, Limit(limit))
        rows = self.prepared_rows & is_one_of(keys)
        if self.viewer.sees_everything or not self.viewer.access.led_accounts:
            return self.summaries(rows)

        # A lead is shown only advice that rests on runs which they may see.
        is_partly_hidden = Q(has_other_accounts=True) & ~self.viewer.access.own
        partly_hidden = PreparedWorkload.objects.filter(rows, is_partly_hidden)
        afresh = self._worked_out(list(partly_hidden.values_list("user", "workload")))
        return afresh + self.summaries(rows & ~is_partly_hidden)

    def summaries(self, rows: Q) -> list[WorkloadSummary]:
        return [
            WorkloadSummary(
                cluster=self.cluster,
                user=row["user"],
                key=row["workload"],
                charges=_charges(row),
                fix=row["fix"],
                variant=Variant(row["variant_run_id"], row["variant_words"]),
            )
            for row in _sums_by_workload(rows)
        ]


@compiled_once
def _candidates(runs: Q) -> QuerySet[Any, tuple[Any, ...]]:
    """Return the runs' workloads, the one with the most unused charge first."""
    workloads = Job.objects.filter(runs).values("user", "workload")
    summed = workloads.annotate(runs=Count("*"), unused=Sum("unused_micro_su", default=0))
    return summed.order_by("-unused").values_list(*_Candidate._fields)[: MANY_RUNS + 1]


@compiled_once
def _most_avoidable(rows: Q, limit: Limit) -> QuerySet[Any, tuple[str, str]]:
    known = PreparedWorkload.objects.filter(rows, avoidable_service_units__isnull=False)
    return known.order_by("-avoidable_service_units").values_list("user", "workload")[: limit.rows]


def _quick_to_work_out(candidates: list[_Candidate], at_least: int) -> list[_Candidate]:
    """Return all of them if they have few runs, and otherwise the first ones."""
    if sum(each.runs for each in candidates) <= MANY_RUNS:
        return candidates
    chosen: list[_Candidate] = []
    runs = 0
    for candidate in candidates[:MOST_WORKED_OUT]:
        if runs > _MOST_RUNS_WORKED_OUT and len(chosen) >= at_least:
            break
        chosen.append(candidate)
        runs += candidate.runs
    return chosen


_SUMS = {f"sum_of_{column}": Sum(column) for column in _CHARGE_COLUMNS}


@compiled_once
def _sums_by_workload(rows: Q) -> QuerySet[Any, Any]:
    """Add up the accounts of each workload."""
    prepared = PreparedWorkload.objects.filter(rows)
    named = prepared.values("user", "workload", "variant_run_id", "variant_words", "fix")
    return named.annotate(**_SUMS).order_by()


@compiled_once
def _sums_by_preparation(rows: Q) -> QuerySet[Any, Any]:
    return PreparedWorkload.objects.filter(rows).values("preparation").annotate(**_SUMS).order_by()


def _total(rows: Q) -> Charges:
    return next(map(_charges, _sums_by_preparation(rows)), Charges())


def _charges(sums: Mapping[str, Any]) -> Charges:
    if not sums["sum_of_runs"]:
        return Charges()
    return Charges(**{column: sums[f"sum_of_{column}"] for column in _CHARGE_COLUMNS})
