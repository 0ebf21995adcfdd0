"""Keeps a heavy user's older runs summed up, so that their advice reads only the latest afresh."""

from collections import defaultdict
from collections.abc import Collection

from django.db import transaction
from django.db.models import Max, Min
from pydantic import TypeAdapter

from jobs import present
from jobs.models import Cluster, Job, User
from reports.advice.engine.history import RunGroup
from reports.advice.evidence import WorkloadKey, run_groups
from reports.models.rankings import PreparedHistory

# An older one means that the periodic work has stopped.
MAX_AGE_SECONDS = 3 * 3600
# A run's figures can still arrive for a while after its end.
_SETTLING_SECONDS = 3600
_GROUPS = TypeAdapter(list[RunGroup])


def prepare_histories(cluster: Cluster, heavy_users: Collection[str]) -> None:
    PreparedHistory.objects.filter(cluster=cluster).exclude(user__in=heavy_users).delete()
    for user in heavy_users:
        rows = _histories_of(cluster, user)
        with transaction.atomic():
            PreparedHistory.objects.filter(cluster=cluster, user=user).delete()
            PreparedHistory.objects.bulk_create(rows)


def _histories_of(cluster: Cluster, user: str) -> list[PreparedHistory]:
    now = present.now()
    runs = cluster.jobs.filter(user=user)
    last_run_pk = Job.objects.aggregate(last=Max("pk"))["last"]
    first_unfinished = runs.unfinished().aggregate(first=Min("until", default=now))["first"]
    ended_before = min(first_unfinished, now - _SETTLING_SECONDS)

    groups_by_row = defaultdict(list)
    older = runs.filter(until__lt=ended_before, pk__lte=last_run_pk)
    for key, groups in run_groups(older, selections={}).items():
        for group in groups:
            groups_by_row[key.workload, group.request.account].append(group)
    return [
        PreparedHistory(
            cluster=cluster,
            user=user,
            account=account,
            workload=workload,
            prepared_at=now,
            ended_before=ended_before,
            last_run_pk=last_run_pk,
            groups_json=_GROUPS.dump_json(groups).decode(),
        )
        for (workload, account), groups in groups_by_row.items()
    ]


def whole_histories(
    viewer: User, cluster: Cluster, user: str, workloads: Collection[str]
) -> dict[WorkloadKey, list[RunGroup]]:
    """Return every visible run of some of one user's workloads, in groups."""
    chosen = {"cluster": cluster, "user": user, "workload__in": workloads}
    runs = Job.objects.visible_to(viewer).filter(**chosen)
    recent = PreparedHistory.objects.filter(prepared_at__gte=present.now() - MAX_AGE_SECONDS)
    prepared = list(recent.visible_to(viewer).filter(**chosen))
    if not prepared:
        return run_groups(runs, selections={})

    groups: dict[WorkloadKey, list[RunGroup]] = defaultdict(list)
    for row in prepared:
        groups[WorkloadKey(cluster.pk, user, row.workload)] += _GROUPS.validate_json(
            row.groups_json
        )
    # All of a user's rows were prepared together.
    ended_before = prepared[0].ended_before
    ended_since = runs.filter(until__gte=ended_before)
    stored_since = runs.filter(until__lt=ended_before, pk__gt=prepared[0].last_run_pk)
    for newer in (ended_since, stored_since):
        for key, newer_groups in run_groups(newer, selections={}).items():
            groups[key] += newer_groups
    return groups
