"""Reads the cluster, the period and other choices out of an address."""

from collections.abc import Iterable
from datetime import date, datetime, timedelta

from django.http import Http404

from jobs.models import Cluster
from reports.display.http import SignedInRequest
from reports.errors import BadRequestError
from reports.periods import DEFAULT_PRESET, PRESETS, Period, today
from reports.usage.sums import days_with_usage


def cluster_named(request: SignedInRequest, name: str) -> Cluster:
    for cluster in request.user.access.clusters.values():
        if cluster.name == name:
            return cluster
    raise Http404


def chosen_clusters(request: SignedInRequest, name: str) -> list[Cluster]:
    return [cluster_named(request, name)] if name else list(request.user.access.clusters.values())


def date_in_url(request: SignedInRequest, field: str) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if (text := request.GET.get(field)) else None
    except ValueError:
        raise BadRequestError(field, "it must be a date such as 2026-01-31") from None


def period_in_url(request: SignedInRequest, clusters: list[Cluster]) -> Period | None:
    """`end` is exclusive, as everywhere; the form sends `last`, the last day included, as a calendar does."""
    start, end, last = (date_in_url(request, field) for field in ("start", "end", "last"))
    if start or end or last:
        return Period(
            start, end or (last + timedelta(days=1) if last and last.date() < date.max else None)
        )
    preset = request.GET.get("period")
    if preset and preset not in PRESETS:
        raise BadRequestError("period", f"choose from {', '.join(PRESETS)}")
    return Period.named(preset, today(clusters)) if preset else None


def chosen_period(request: SignedInRequest, clusters: list[Cluster]) -> Period:
    """By default the last 30 days; or, where the data stops before them, the last 30 days that there are."""
    if period := period_in_url(request, clusters):
        return period
    recent = Period.named(DEFAULT_PRESET, today(clusters))
    last = max((span[1] for span in map(days_with_usage, clusters) if span), default=None)
    if last and recent.start and last < recent.start.date():
        return Period.of_days(last - timedelta(days=29), last + timedelta(days=1))
    return recent


def choice_in_url(
    request: SignedInRequest, field: str, choices: Iterable[str], default: str
) -> str:
    value = request.GET.get(field) or default
    if value not in choices:
        raise BadRequestError(field, f"choose from {', '.join(choices)}")
    return value
