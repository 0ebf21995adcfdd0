"""Reads the cluster, the period and other choices out of an address."""

from collections.abc import Collection
from datetime import date, datetime

from django.http import Http404

from jobs.models import Cluster
from reports.coverage.recorded import last_day_with_usage
from reports.display.http import SignedInRequest
from reports.errors import BadRequestError
from reports.periods import (
    DEFAULT_PRESET,
    EARLIEST_DAY,
    LATEST_DAY,
    ONE_DAY,
    PRESETS,
    Period,
    today,
)

PERIOD_FIELDS = ("period", "start", "end", "last")


def cluster_named(request: SignedInRequest, name: str) -> Cluster:
    for cluster in request.user.access.clusters.values():
        if name == cluster.name or name in cluster.former_names:
            return cluster
    raise Http404


def chosen_clusters(request: SignedInRequest, name: str) -> list[Cluster]:
    """Return the cluster of that name, or all of them if the name is blank."""
    if name:
        return [cluster_named(request, name)]
    return list(request.user.access.clusters.values())


def choice_in_url(
    request: SignedInRequest, field: str, choices: Collection[str], default: str
) -> str:
    value = request.GET.get(field)
    if not value:
        return default
    if value not in choices:
        raise BadRequestError(field, f"choose from {', '.join(filter(None, choices))}")
    return value


def wants_all_rows(request: SignedInRequest) -> bool:
    return choice_in_url(request, "all", ["1"], default="") == "1"


def date_in_url(request: SignedInRequest, field: str) -> datetime | None:
    text = request.GET.get(field)
    if not text:
        return None
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise BadRequestError(field, "it must be a date such as 2026-01-31") from None


def year_in_url(request: SignedInRequest) -> int | None:
    # The year before it, and the whole of itself, must be days that a period can hold.
    years = range(EARLIEST_DAY.year + 1, LATEST_DAY.year)
    text = request.GET.get("year")
    if not text:
        return None
    if text not in map(str, years):
        raise BadRequestError("year", f"it must be between {years[0]} and {years[-1]}")
    return int(text)


def period_in_url(request: SignedInRequest, clusters: list[Cluster]) -> Period | None:
    """`end` is left out, as everywhere. The period menu sends `last`, a day that is included."""
    start = date_in_url(request, "start")
    end = date_in_url(request, "end")
    last = date_in_url(request, "last")
    if last and not end:
        return _period_between(start, last)
    if start or end:
        return Period(start, end)
    preset = choice_in_url(request, "period", PRESETS, default="")
    if not preset:
        return None
    return Period.named(preset, today(clusters))


def _period_between(first: datetime | None, last: datetime) -> Period:
    """Two days picked from a calendar mean the same in either order."""
    if first and first.date() > last.date():
        return _period_between(first=last, last=first)
    if last.date() == date.max:
        return Period(first, None)
    return Period(first, last + ONE_DAY)


def chosen_period(request: SignedInRequest, clusters: list[Cluster]) -> Period:
    return period_in_url(request, clusters) or _default_period(clusters)


def _default_period(clusters: list[Cluster]) -> Period:
    """Return the last 30 days or, where the records stop before those, their own last 30."""
    recent = Period.named(DEFAULT_PRESET, today(clusters))
    last_day = last_day_with_usage(clusters)
    if last_day and recent.start and last_day < recent.start.date():
        latest = Period.named(DEFAULT_PRESET, last_day)
        return Period(latest.start, latest.end)
    return recent
