"""Keeps a heavy user's older runs summed up, so that their advice reads only the latest afresh."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from django.db.models import Count, Max, Min, Q, QuerySet

from jobs import present
from jobs.models import Cluster, Job, User
from reports.advice.engine.history import RunGroup
from reports.advice.evidence import WorkloadKey, run_groups
from reports.models.prepared import Preparation, PreparedAnswer
from reports.prepared import preparations
from reports.prepared.answers import Question
from reports.prepared.preparations import ALL_TIME
from reports.prepared.renewal import earliest_missed_end

# A heavy user has more runs than this.
MANY_RUNS = 2000
# A run's figures can still arrive for a while after its end.
_SETTLING_SECONDS = 3600
# A page reads this many newer runs afresh, before it is worth summing all of them up again.
FEW_NEWER_RUNS = 200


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
    changed_since = earliest_missed_end([histories])
    for user in _heavy_among(cluster, changed_users | _users_of(were_settling)):
        ended_before = _summed_up_before(histories, user)
        newer = cluster.jobs.filter(user=user, until__gte=ended_before)
        settled = newer.filter(until__lt=_settled_before(cluster, user))
        is_outdated = settled[FEW_NEWER_RUNS:].exists()
        if user in changed_users:
            # A pipeline's new task can show that an older one was retried, which no revision notes.
            has_new_tasks = newer.exclude(pipeline_run=None).exists()
            is_outdated |= has_new_tasks or (changed_since or 0) < ended_before
        if is_outdated:
            _sum_up_older_runs(cluster, user, histories)


def _summed_up_before(histories: Preparation, user: str) -> int:
    """Return 0 if none of the user's runs is summed up."""
    answer = PreparedAnswer.objects.filter(preparation=histories, user=user).first()
    if answer is None:
        return 0
    return HISTORIES.json.validate_json(answer.value_json).ended_before


def _settled_before(cluster: Cluster, user: str) -> int:
    now = present.now()
    unfinished = cluster.jobs.filter(user=user).unfinished()
    first_unfinished: int = unfinished.aggregate(first=Min("until", default=now))["first"]
    return min(first_unfinished, now - _SETTLING_SECONDS)


def _users_of(runs: QuerySet[Job]) -> set[str]:
    return set(runs.values_list("user", flat=True).distinct())


def _heavy_among(cluster: Cluster, users: set[str]) -> list[str]:
    counts = cluster.jobs.filter(user__in=users).values("user").annotate(runs=Count("*"))
    return list(counts.filter(runs__gt=MANY_RUNS).values_list("user", flat=True))


def _sum_up_older_runs(cluster: Cluster, user: str, histories: Preparation) -> None:
    last_run_pk = Job.objects.aggregate(last=Max("pk"))["last"]
    ended_before = _settled_before(cluster, user)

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
