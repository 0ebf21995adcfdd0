"""When nodes were out of service."""

from django.db.models import Q, QuerySet

from jobs import present
from jobs.models import CapacityEvent, Cluster
from jobs.sources.records import EventKind


def drain_events(cluster: Cluster) -> QuerySet[CapacityEvent]:
    """The times that nodes were down or drained, up to now."""
    now = present.now_in(cluster.zone)
    return cluster.events.filter(kind=EventKind.DOWN, start__lte=now).order_by("-start")


def drained_among(cluster: Cluster, nodes: list[str]) -> set[str]:
    is_open = Q(end=None) | Q(end__gt=present.now_in(cluster.zone))
    events = drain_events(cluster).filter(is_open, name__in=nodes)
    return set(events.values_list("name", flat=True))
