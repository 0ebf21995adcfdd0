"""Filters and tags that every template has. They format; they work nothing out."""

from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from jobs.figures.efficiency import ratio
from jobs.models import Cluster, Poll
from jobs.sources import present
from reports import periods
from reports.advice.workloads import label_of
from reports.display import formatting
from reports.waiting.reasons import family_of

register = template.Library()
for _name in (
    "number",
    "counted",
    "percent",
    "size",
    "duration",
    "hours",
    "service_units",
    "money",
    "from_micro",
    "state_word",
):
    register.filter(_name, getattr(formatting, _name))
register.filter("share_of", ratio)
register.filter("workload_label", label_of)
register.filter("reason_family", family_of)


@register.filter
def when(seconds: int | None, cluster: Cluster) -> str:
    moment = periods.local(seconds, cluster)
    if moment is None:
        return formatting.UNKNOWN
    year = "" if moment.year == periods.today([cluster]).year else f" {moment.year}"
    return f"{moment.day} {moment:%b}{year} {moment:%H:%M}"


@register.filter
def wckey_label(wckey: str | None) -> str:
    """Slurm writes * for none."""
    return wckey if wckey and wckey != "*" else "(none)"


@register.filter
def ago(seconds: int) -> str:
    gap = present.now() - seconds
    return "just now" if gap < 60 else f"{formatting.duration(gap // 60 * 60)} ago"


@register.filter
def code_spans(text: str) -> SafeString:
    """Set `commands` in a typewriter face. Everything is escaped first."""
    parts = (conditional_escape(part) for part in text.split("`"))
    return mark_safe(
        "".join(f"<code>{part}</code>" if index % 2 else part for index, part in enumerate(parts))
    )


@register.simple_tag
def bar(value: float | None, flag: str = "") -> SafeString:
    return format_html(
        '<span class="bar {}"><i style="width:{}%"></i></span>',
        flag,
        round(min(max(value or 0, 0), 1) * 100),
    )


@register.simple_tag
def mini_meter(value: float | None, flag: str = "") -> SafeString:
    if value is None:
        return mark_safe('<span class="muted" title="not measured">–</span>')
    mark = {"low": "↓", "over": "↑", "doubtful": "?"}.get(flag, "")
    return format_html(
        '<span class="mini {0}" title="{0}">{1}<b>{3}{2}</b></span>',
        flag,
        bar(value, flag),
        formatting.percent(value),
        mark,
    )


@register.simple_tag
def low_below(value: float | None, threshold: float) -> str:
    return "low" if value is not None and value < threshold else ""


@register.simple_tag
def change(now: float | None, before: float | None, in_points: bool = False) -> str:
    if now is None or before is None or not (before or in_points):
        return ""
    gap = round((now - before) * 100 if in_points else (now / before - 1) * 100)
    amount = formatting.counted(abs(gap), "point") if in_points else f"{abs(gap):,}%"
    return (
        f"{'▲' if gap > 0 else '▼'} {amount} on the period before"
        if gap
        else "As in the period before"
    )


@register.simple_tag(takes_context=True)
def sort_header(context: Context, label: str, key: str, css: str = "num") -> SafeString:
    current, query = context["sort"], context["request"].GET.copy()
    order = {key: "ascending", f"-{key}": "descending"}.get(current, "none")
    query["sort"] = key if current == f"-{key}" or (order == "none" and css != "num") else f"-{key}"
    query.pop("after", None)
    return format_html(
        '<th scope="col" class="{}" aria-sort="{}"><a href="?{}">{}</a></th>',
        css,
        order,
        query.urlencode(),
        label,
    )


@register.simple_tag(takes_context=True)
def same_period(context: Context) -> str:
    """Carries the chosen period into a link."""
    period = context.get("period")
    if not period:
        return ""
    if period.preset:
        return f"period={period.preset}"
    return urlencode(
        {
            name: moment.isoformat()
            for name, moment in (("start", period.start), ("end", period.end))
            if moment
        }
    )


@register.inclusion_tag("display/period.html", takes_context=True)
def period_picker(context: Context) -> dict[str, object]:
    request = context["request"]
    kept = [
        (name, value)
        for name, value in request.GET.items()
        if name not in ("period", "start", "end", "last", "after", "page")
    ]
    return {
        "period": context["period"],
        "presets": periods.PRESETS,
        "kept": kept,
        "query": urlencode(kept),
    }


@dataclass(frozen=True)
class Freshness:
    cluster: Cluster
    as_of: int | None
    has_stalled: bool
    is_backfilling: bool


@register.simple_tag(takes_context=True)
def freshness(context: Context) -> list[Freshness]:
    user: Any = context["user"]
    clusters = (
        [context["cluster"]] if context.get("cluster") else list(user.access.clusters.values())
    )
    polls = {
        (poll.cluster_id, poll.source): poll
        for poll in Poll.objects.filter(source__in=["jobs", "log", "backfill"])
    }
    now, found = present.now(), []
    for cluster in clusters:
        poll = (
            polls.get((cluster.pk, "jobs" if cluster.polls_slurm else "log"))
            if cluster.polls_slurm or cluster.log_path
            else None
        )
        backfill = polls.get((cluster.pk, "backfill")) if cluster.polls_slurm else None
        is_backfilling = bool(
            backfill
            and backfill.is_on
            and backfill.cursor.get("before", now) > now - cluster.backfill_days * 86400
        )
        as_of = poll.succeeded_at if poll and poll.succeeded_at else cluster.loaded_at
        found.append(
            Freshness(cluster, as_of, bool(poll and poll.has_stalled(now)), is_backfilling)
        )
    return found
