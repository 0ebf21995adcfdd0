"""Plotly figures as plain dicts, each with its numbers as a table.

A trace names its colour, such as "c1", and the page's script looks that up in the style sheet.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.utils.html import escape

from reports.display.formatting import number

Values = Sequence[float | None]

_PALETTE_SIZE = 8
# A line through fewer points than this shows the points too.
_FEW_POINTS = 20
_MAX_HEIGHT_PIXELS = 900
_HOVER_NUMBER_FORMAT = ",.4~r"
_DAY_MS = 86_400_000
# How to write a tick, by the distance between ticks. "M1" is Plotly's word for a month.
_TIME_TICKS = [
    {"dtickrange": [None, _DAY_MS - 1], "value": "%H:%M"},
    {"dtickrange": [_DAY_MS, "M1"], "value": "%-d %b"},
    {"dtickrange": ["M1", None], "value": "%b %Y"},
]


@dataclass
class Chart:
    """`title` is the question that it answers, and `axis` says what the labels are."""

    title: str
    unit: str
    axis: str
    labels: Sequence[Any]
    lines: dict[str, Values] = field(default_factory=dict)
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 240
    note: str = ""

    def add(self, name: str, values: Values, colour: str | None, **style: Any) -> None:
        """Draw one more series, in the palette's next colour unless it has its own."""
        colour = colour or f"c{len(self.lines) % _PALETTE_SIZE + 1}"
        self.lines[name] = values
        labels = [_as_plain_text(label) for label in self.labels]
        rounded = [value and round(value, 3) for value in values]
        if style.get("orientation") == "h":
            points = {"x": rounded, "y": labels}
        else:
            points = {"x": labels, "y": rounded}
        self.traces.append({"name": _as_plain_text(name), "meta": colour, **points, **style})

    def add_limit(self, name: str, values: Values) -> None:
        dashed = {"dash": "dash", "width": 1.25}
        self.add(name, values, "text", type="scatter", mode="lines", line=dashed)

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": self.layout}

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        """Each label, with its number in every series."""
        return [
            (str(label), [number(line[index]) for line in self.lines.values()])
            for index, label in enumerate(self.labels)
        ]


def _as_plain_text(label: Any) -> str:
    """Plotly draws the tags in a label, links among them, but does not decode escaped quotes."""
    return escape(label).replace("&#x27;", "'").replace("&quot;", '"')


def percentages(fractions: Iterable[float | None]) -> list[float | None]:
    return [fraction and fraction * 100 for fraction in fractions]


def over_time(
    title: str,
    unit: str,
    times: Sequence[date | str],
    *,
    bars: Mapping[str, Values] | None = None,
    lines: Mapping[str, Values] | None = None,
    points: Mapping[str, Values] | None = None,
    limit: tuple[str, Values] | None = None,
    colours: Mapping[str, str] | None = None,
    note: str = "",
) -> Chart:
    """Bars are stacked. `limit` is a dashed line: the request, the capacity or the budget.

    `times` are days, or moments written as text.
    """
    colours = colours or {}
    chart = Chart(title, unit, "When", times, note=note)
    for name, values in (bars or {}).items():
        chart.add(name, values, colours.get(name), type="bar")
    line_mode = "lines+markers" if len(times) < _FEW_POINTS else "lines"
    for name, values in (lines or {}).items():
        chart.add(name, values, colours.get(name), type="scatter", mode=line_mode)
    for name, values in (points or {}).items():
        chart.add(name, values, colours.get(name), type="scatter", mode="markers")
    if limit:
        chart.add_limit(*limit)

    hover_format = "%-d %b %Y"
    if times and isinstance(times[0], str):
        hover_format += " %H:%M"
    chart.layout = {
        "barmode": "stack",
        "hovermode": "x unified",
        "xaxis": {"type": "date", "tickformatstops": _TIME_TICKS, "hoverformat": hover_format},
        "yaxis": _value_axis(unit) | {"rangemode": "tozero"},
    }
    return chart


def by_category(
    title: str,
    unit: str,
    axis: str,
    labels: Sequence[str],
    bars: Mapping[str, Values],
    colours: Mapping[str, str] | None = None,
    stacked: bool = True,
) -> Chart:
    """Draw a row of bars for each label."""
    colours = colours or {}
    row_pixels = 26 if stacked else 30
    height = min(110 + row_pixels * len(labels), _MAX_HEIGHT_PIXELS)
    chart = Chart(title, unit, axis, labels, height=height)
    for name, values in bars.items():
        chart.add(name, values, colours.get(name), type="bar", orientation="h")
    chart.layout = {
        "barmode": "relative" if stacked else "group",
        "hovermode": "y unified",
        "xaxis": _value_axis(unit),
        "yaxis": {"type": "category", "autorange": "reversed"},
    }
    return chart


def by_step(
    title: str, unit: str, axis: str, labels: Sequence[str], *, name: str, values: Values
) -> Chart:
    """Draw a line through evenly spaced labels, such as sizes that double."""
    chart = Chart(title, unit, axis, labels)
    chart.add(name, values, None, type="scatter", mode="lines+markers")
    chart.layout = {
        "hovermode": "x unified",
        "showlegend": True,
        "xaxis": {"type": "category"},
        "yaxis": _value_axis(unit) | {"rangemode": "tozero"},
    }
    return chart


def _value_axis(unit: str) -> dict[str, Any]:
    return {"title": {"text": unit}, "hoverformat": _HOVER_NUMBER_FORMAT}
