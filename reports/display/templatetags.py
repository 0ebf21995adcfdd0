"""Filters and tags that every template has. They format; they work nothing out."""

from html import escape
from typing import Any
from urllib.parse import urlencode

from django import template
from django.template import Context
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe

from jobs import present
from jobs.figures.currency import with_currency
from jobs.figures.efficiency import ratio
from jobs.models import Cluster
from reports import periods
from reports.coverage.freshness import Freshness
from reports.display import formatting
from reports.display.links import url_with
from reports.display.navigation import Navigation
from reports.display.parameters import PERIOD_FIELDS
from reports.display.workloads import label_of

_PAGING_FIELDS = ("after", "page")

register = template.Library()
register.filter(formatting.number)
register.filter(formatting.counted)
register.filter(formatting.percent)
register.filter(formatting.growth)
register.filter(formatting.points_gained)
register.filter(formatting.size)
register.filter(formatting.duration)
register.filter(formatting.hours)
register.filter(formatting.service_units)
register.filter(formatting.money)
register.filter(formatting.to_the_cent)
register.filter(with_currency)
register.filter(formatting.from_micro)
register.filter(formatting.state_word)
register.filter("share_of", ratio)
register.filter("workload_label", label_of)
register.simple_tag(url_with)


@register.filter
def when(seconds: int | None, cluster: Cluster) -> str:
    """Give a moment in the cluster's zone, with its year unless that is this one."""
    moment = periods.local(seconds, cluster)
    if moment is None:
        return formatting.UNKNOWN
    if moment.year == present.now_in(cluster.zone).year:
        return f"{moment.day} {moment:%b %H:%M}"
    return f"{moment.day} {moment:%b %Y %H:%M}"


@register.filter
def ago(seconds: int) -> str:
    minutes = (present.now() - seconds) // 60
    if minutes < 1:
        return "just now"
    return f"{formatting.duration(minutes * 60)} ago"


@register.filter
def wckey_label(wckey: str | None) -> str:
    """Slurm writes * for none."""
    if not wckey or wckey == "*":
        return "(none)"
    return wckey


@register.filter
def state_badge(state: str) -> SafeString:
    word = formatting.state_word(state)
    return SafeString(f'<span class="state {escape(state.lower())}">{escape(word)}</span>')


@register.filter
def cut_to(text: str, characters: int) -> str:
    """For names of nodes. `truncatechars` looks for accents, which makes it slow."""
    if len(text) <= characters:
        return text
    return f"{text[: characters - 1]}…"


@register.filter
def code_spans(text: str) -> SafeString:
    """Set `commands` in a typewriter face. Everything is escaped first."""
    pieces = []
    for index, part in enumerate(text.split("`")):
        is_between_backticks = index % 2 == 1
        if is_between_backticks:
            pieces.append(format_html("<code>{}</code>", part))
        else:
            pieces.append(conditional_escape(part))
    return mark_safe("".join(pieces))


@register.simple_tag
def current(value: object, chosen: object = True) -> SafeString:
    """Mark the chosen link: `{% current is_chosen %}` or `{% current key chosen_key %}`."""
    if value == chosen:
        return mark_safe('aria-current="true"')
    return mark_safe("")


@register.simple_tag
def bar(value: float | None, flag: str = "") -> SafeString:
    filled_percent = round(100 * min(max(value or 0, 0), 1))
    css = escape(flag or "")
    return SafeString(f'<span class="bar {css}"><i style="width:{filled_percent}%"></i></span>')


@register.simple_tag
def mini_meter(value: float | None, flag: str = "") -> SafeString:
    """A meter for a table. Its flag ("low", "over" or "doubtful") is shown as a word."""
    if value is None:
        return mark_safe('<span class="muted" title="not measured">–</span>')
    word = escape(flag or "")
    percent = formatting.percent(value)
    return SafeString(
        f'<span class="mini {word}"><span>{word} {bar(value, flag)}</span><b>{percent}</b></span>'
    )


@register.simple_tag
def meter_cells(meters: Any, gpus: object) -> SafeString:
    """A row's four meters. As a template, they would take a third of the time of a table's row."""
    gpu_cell = _meter_cell(meters.gpu) if gpus else "<td></td>"
    cells = [
        _meter_cell(meters.cpu),
        _meter_cell(meters.memory),
        gpu_cell,
        _meter_cell(meters.time),
    ]
    return mark_safe("\n".join(cells))


def _meter_cell(meter: Any) -> str:
    drawn = mini_meter(meter.value, meter.flag)
    return f'<td class="num use" data-label="{escape(meter.label)}">{drawn}</td>'


@register.simple_tag(takes_context=True)
def sort_header(context: Context, label: str, key: str, css: str = "num") -> SafeString:
    """A column's heading. Numbers sort largest first, text from A, and a second click reverses."""
    if context["sort"] == key:
        order = "ascending"
        next_sort = f"-{key}"
    elif context["sort"] == f"-{key}":
        order = "descending"
        next_sort = key
    else:
        order = "none"
        next_sort = f"-{key}" if css == "num" else key
    query = _query_without(context, *_PAGING_FIELDS) | {"sort": next_sort}
    return format_html(
        '<th scope="col" class="{css}" aria-sort="{order}"><a href="?{query}">{label}</a></th>',
        css=css,
        order=order,
        query=urlencode(query),
        label=label,
    )


@register.simple_tag(takes_context=True)
def same_period(context: Context) -> str:
    """Carry the page's period into a link."""
    period = context.get("period")
    if not period:
        return ""
    return urlencode(period.parameters)


@register.inclusion_tag("display/prepared.html")
def age_label(prepared_at: int | None) -> dict[str, object]:
    """Say how old a prepared answer is. One that was worked out afresh has no label."""
    return {"prepared_at": prepared_at}


@register.inclusion_tag("display/period.html", takes_context=True)
def period_picker(context: Context) -> dict[str, object]:
    kept = _query_without(context, *PERIOD_FIELDS, *_PAGING_FIELDS)
    presets = [
        {"key": key, "label": label, "query": urlencode(kept | {"period": key})}
        for key, label in periods.PRESETS.items()
    ]
    return {"period": context["period"], "presets": presets, "kept": kept.items()}


def _query_without(context: Context, *fields: str) -> dict[str, str]:
    return {name: value for name, value in context["request"].GET.items() if name not in fields}


@register.simple_tag(takes_context=True)
def navigation(context: Context) -> Navigation:
    return Navigation(context["request"], context.get("cluster"))


@register.simple_tag(takes_context=True)
def freshness(context: Context) -> list[Freshness]:
    """For the page's cluster, or for all if it has none."""
    cluster = context.get("cluster")
    if cluster:
        return [Freshness(cluster)]
    user: Any = context["user"]
    return list(map(Freshness, user.access.clusters.values()))
