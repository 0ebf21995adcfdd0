"""The life of a preparation, and the one rule by which it goes stale.

It is stale once it is an hour old, or once the cluster's runs have been repriced or rebuilt.
"""

from django.db.models import Exists, Max, OuterRef, Q, QuerySet

from jobs import present
from jobs.models import Cluster, Revision
from jobs.models.compiled_once import compiled_once
from reports.models.prepared import Preparation
from reports.periods import Period

# The period of an answer that has none of its own.
ALL_TIME = Period()
# The periodic work renews a preparation well before this. Revisions are kept for longer.
MAX_AGE_SECONDS = 3600
_ABANDONED_AFTER_SECONDS = 24 * 3600
_LATER_REVISIONS = Revision.objects.filter(cluster=OuterRef("cluster"), pk__gt=OuterRef("revision"))
_MISSED_A_REVISION = Q(Exists(_LATER_REVISIONS.filter(reaches_every_run=True)))


def _is_stale() -> Q:
    is_old = Q(prepared_at__lt=present.now() - MAX_AGE_SECONDS)
    return is_old | _MISSED_A_REVISION


def is_usable(question: str, cluster: Cluster, period: Period) -> Q:
    """Return the filter for the preparations that may be read."""
    since, before = period.bounds(cluster.zone)
    is_asked = Q(cluster=cluster, question=question, since=since, before=before)
    return is_asked & Q(is_complete=True) & ~_is_stale()


def latest_of(condition: Q) -> QuerySet[Preparation]:
    return Preparation.objects.filter(condition).order_by("-pk")[:1]


_read_latest = compiled_once(latest_of)


def usable(question: str, cluster: Cluster, period: Period) -> Preparation | None:
    """Return the latest preparation that may be read."""
    return next(iter(_read_latest(is_usable(question, cluster, period))), None)


def begin(question: str, cluster: Cluster, period: Period) -> Preparation:
    """Call this before any run is read, so that a change made meanwhile counts as missed."""
    delete_stale(question, cluster)
    since, before = period.bounds(cluster.zone)
    return Preparation.objects.create(
        cluster=cluster,
        question=question,
        since=since,
        before=before,
        prepared_at=present.now(),
        revision=latest_revision(cluster),
    )


def complete(preparation: Preparation) -> None:
    """Let pages read it, and delete what it replaces."""
    same_question = Preparation.objects.filter(
        cluster=preparation.cluster_id, question=preparation.question
    )
    same_question.filter(pk=preparation.pk).update(is_complete=True)
    earlier = same_question.filter(pk__lt=preparation.pk, is_complete=True)
    earlier.filter(since=preparation.since, before=preparation.before).delete()


def delete_stale(question: str, cluster: Cluster) -> None:
    """One that is still being written is left to its writer, unless that has died."""
    is_abandoned = Q(prepared_at__lt=present.now() - _ABANDONED_AFTER_SECONDS)
    stale = Preparation.objects.filter(_is_stale(), cluster=cluster, question=question)
    stale.filter(Q(is_complete=True) | is_abandoned).delete()


def latest_revision(cluster: Cluster) -> int:
    latest: int = cluster.revisions.aggregate(latest=Max("pk", default=0))["latest"]
    return latest
