"""Plotly figures as plain dicts, each with its numbers as a table. The page's script supplies the colours."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Any

from django.utils.html import escape

from reports.display.formatting import number

Values = Sequence[float | None]
_DAY_MS = 86_400_000
_TICKS = {"%H:%M": [None, _DAY_MS - 1], "%-d %b": [_DAY_MS, "M1"], "%b %Y": ["M1", None]}
_TIME_AXIS = {
    "type": "date",
    "tickformatstops": [{"dtickrange": steps, "value": text} for text, steps in _TICKS.items()],
}


@dataclass
class Chart:
    """`title` is the question that it answers."""

    title: str
    unit: str
    axis: str
    labels: Sequence[Any]
    lines: Mapping[str, Values]
    traces: list[dict[str, Any]] = field(default_factory=list)
    layout: dict[str, Any] = field(default_factory=dict)
    height: int = 240

    @property
    def figure(self) -> dict[str, Any]:
        return {"data": self.traces, "layout": self.layout}

    @property
    def rows(self) -> list[tuple[str, list[str]]]:
        return [
            (str(label), [number(line[index]) for line in self.lines.values()])
            for index, label in enumerate(self.labels)
        ]


def _literal(label: Any) -> str:
    """Plotly draws tags in labels, links among them."""
    return escape(label).replace("&#x27;", "'").replace("&quot;", '"')


def _trace(chart: Chart, name: str, colour: str, **style: Any) -> dict[str, Any]:
    values = [None if value is None else round(value, 3) for value in chart.lines[name]]
    labels = [_literal(label) for label in chart.labels]
    x, y = (values, labels) if style.get("orientation") == "h" else (labels, values)
    return {"name": _literal(name), "x": x, "y": y, "meta": colour, **style}


def _colours(names: Sequence[str], chosen: Mapping[str, str]) -> dict[str, str]:
    return {name: chosen.get(name, f"c{index % 8 + 1}") for index, name in enumerate(names)}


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
) -> Chart:
    """Bars are stacked. `limit` is a dashed line: the request, the capacity or the budget."""
    every = {**(bars or {}), **(lines or {}), **(points or {}), **dict([limit] if limit else [])}
    chart = Chart(title, unit, "When", times, every)
    colour = _colours(list(every), colours or {})
    chart.traces = [
        *(_trace(chart, name, colour[name], type="bar") for name in bars or ()),
        *(
            _trace(
                chart,
                name,
                colour[name],
                type="scatter",
                mode="lines+markers" if len(times) < 20 else "lines",
            )
            for name in lines or ()
        ),
        *(
            _trace(chart, name, colour[name], type="scatter", mode="markers")
            for name in points or ()
        ),
    ]
    if limit:
        chart.traces.append(
            _trace(
                chart,
                limit[0],
                "text",
                type="scatter",
                mode="lines",
                line={"dash": "dash", "width": 1.25},
            )
        )
    value_axis = {"title": {"text": unit}, "rangemode": "tozero", "hoverformat": ",.4~r"}
    has_times = any(isinstance(time, str) for time in times[:1])
    time_axis = _TIME_AXIS | {"hoverformat": "%-d %b %Y" + " %H:%M" * has_times}
    chart.layout = {
        "barmode": "stack",
        "hovermode": "x unified",
        "xaxis": time_axis,
        "yaxis": value_axis,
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
    chart = Chart(
        title,
        unit,
        axis,
        labels,
        bars,
        height=min(110 + (26 if stacked else 30) * len(labels), 900),
    )
    chart.traces = [
        _trace(chart, name, colour, type="bar", orientation="h")
        for name, colour in _colours(list(bars), colours or {}).items()
    ]
    chart.layout = {
        "barmode": "relative" if stacked else "group",
        "hovermode": "y unified",
        "xaxis": {"title": {"text": unit}, "hoverformat": ",.4~r"},
        "yaxis": {"type": "category", "autorange": "reversed"},
    }
    return chart
