"""Keeps a heavy user's older runs summed up, so that their advice reads only the latest afresh."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Max, Min, Q, QuerySet

from jobs import present
from jobs.models import Cluster, Job, User
from reports.advice.engine.history import RunGroup
from reports.advice.evidence import WorkloadKey, run_groups
from reports.models.prepared import Preparation
from reports.prepared import preparations
from reports.prepared.answers import Question
from reports.prepared.preparations import ALL_TIME

# A heavy user has more runs than this.
MANY_RUNS = 2000
# A run's figures can still arrive for a while after its end.
_SETTLING_SECONDS = 3600


@dataclass(frozen=True)
class OlderRuns:
    """The older runs of one workload that were charged to one account."""

    groups: list[RunGroup]
    # They had ended before this moment, and were stored up to this key.
    ended_before: int
    last_run_pk: int


# An answer's key is its workload.
HISTORIES = Question("long histories", OlderRuns)


def prepare_histories(cluster: Cluster, recent_runs: QuerySet[Job]) -> None:
    histories = preparations.begin(HISTORIES.name, cluster, ALL_TIME)
    for user in _heavy_among(cluster, _users_of(recent_runs)):
        _sum_up_older_runs(cluster, user, histories)
    preparations.complete(histories)


def renew_histories(cluster: Cluster, histories: Preparation, changed_users: set[str]) -> None:
    were_settling = cluster.jobs.filter(until__gte=histories.prepared_at - _SETTLING_SECONDS)
    for user in _heavy_among(cluster, changed_users | _users_of(were_settling)):
        _sum_up_older_runs(cluster, user, histories)


def _users_of(runs: QuerySet[Job]) -> set[str]:
    return set(runs.values_list("user", flat=True).distinct())


def _heavy_among(cluster: Cluster, users: set[str]) -> list[str]:
    counts = cluster.jobs.filter(user__in=users).values("user").annotate(runs=Count("*"))
    return list(counts.filter(runs__gt=MANY_RUNS).values_list("user", flat=True))


def _sum_up_older_runs(cluster: Cluster, user: str, histories: Preparation) -> None:
    now = present.now()
    runs = cluster.jobs.filter(user=user)
    last_run_pk = Job.objects.aggregate(last=Max("pk"))["last"]
    first_unfinished = runs.unfinished().aggregate(first=Min("until", default=now))["first"]
    ended_before = min(first_unfinished, now - _SETTLING_SECONDS)

    groups_by_answer = defaultdict(list)
    older = Q(cluster=cluster, user=user, until__lt=ended_before, pk__lte=last_run_pk)
    for key, groups in run_groups(older, selections={}).items():
        for group in groups:
            groups_by_answer[key.workload, group.request.account].append(group)

    with HISTORIES.replacing(histories, user) as draft:
        for (workload, account), groups in groups_by_answer.items():
            older_runs = OlderRuns(groups, ended_before, last_run_pk)
            draft.add(older_runs, user=user, account=account, key=workload)


def whole_histories(
    viewer: User, cluster: Cluster, user: str, workloads: Collection[str]
) -> dict[WorkloadKey, list[RunGroup]]:
    """Return every visible run of some of one user's workloads, in groups."""
    runs = viewer.access.visible & Q(cluster=cluster, user=user, workload__in=list(workloads))
    prepared = HISTORIES.answers(viewer, cluster, ALL_TIME, user=user, keys=workloads)
    if not prepared:
        return run_groups(runs, selections={})

    groups: dict[WorkloadKey, list[RunGroup]] = defaultdict(list)
    for answer in prepared:
        groups[WorkloadKey(cluster.pk, user, answer.key)] += answer.value.groups
    # All of a user's answers were prepared together.
    older = prepared[0].value
    ended_since = runs & Q(until__gte=older.ended_before)
    stored_since = runs & Q(until__lt=older.ended_before, pk__gt=older.last_run_pk)
    for newer in (ended_since, stored_since):
        for key, newer_groups in run_groups(newer, selections={}).items():
            groups[key] += newer_groups
    return groups
