"""Picks a chart for each measure: time runs along the bottom, and only sums are stacked."""

from collections.abc import Mapping

from jobs.sums.measures import Measure, Unit
from jobs.sums.time_steps import DAY, WEEK, TimeStep
from reports.display import charts
from reports.display.charts import Chart, Values
from reports.explore.answer import Answer
from reports.explore.axes import Axis, Folded, regroup
from reports.explore.measures import is_a_mean, is_a_sum, weight_of
from reports.explore.question import Question
from reports.query.questions import Row

MOST_CHARTS = 4
MOST_BARS = 20
# The palette has eight colours, and bars side by side need room.
MOST_SERIES = 8
MOST_SERIES_SIDE_BY_SIDE = 4
# More days or weeks than this get an axis of dates, which names only some.
MOST_STEPS_NAMED = 10
_TIME_CHART_PIXELS = 300
_SECONDS_IN = {"minutes": 60, "hours": 3600}


def charts_of(answer: Answer) -> list[Chart]:
    if not answer.question.by:
        return []
    total = Row.of((), answer.rows)
    known = [measure for measure in answer.question.show if total.figure(measure)]
    return [_chart(answer, measure, total) for measure in known[:MOST_CHARTS]]


def _chart(answer: Answer, measure: Measure, total: Row) -> Chart:
    axes = _axes(answer, measure)
    along = axes[0]
    drawn = [axis.dimension for axis in axes]
    by = tuple(dimension for dimension in answer.question.by if dimension in drawn)
    title = Question(by, (measure,)).title
    unit, per_unit = _unit_of(measure, total)
    series = _series(answer, axes, measure, per_unit)
    colours = _colours(axes[-1])
    words = [along.words(value) for value in along.values]
    if not along.is_time:
        return charts.by_category(
            title, unit, along.dimension.title, words, series, colours, stacked=is_a_sum(measure)
        )

    is_dated = along.dimension in (DAY, WEEK) and len(words) > MOST_STEPS_NAMED
    times = along.values if is_dated else words
    if is_a_sum(measure) or (len(axes) == 1 and not is_a_mean(measure)):
        chart = charts.over_time(title, unit, times, bars=series, colours=colours)
    else:
        chart = charts.over_time(title, unit, times, lines=series, colours=colours)
    if not is_dated:
        chart.layout["xaxis"] = {"type": "category"}
    chart.height = _TIME_CHART_PIXELS
    return chart


def _axes(answer: Answer, measure: Measure) -> list[Axis]:
    """Return the axis that the chart runs along and, if there is another, that of its series."""
    by = answer.question.by
    steps = [dimension for dimension in by if isinstance(dimension, TimeStep)]
    others = [dimension for dimension in by if dimension not in steps]
    along = steps[0] if steps else others.pop(0)
    most_series = MOST_SERIES if steps or is_a_sum(measure) else MOST_SERIES_SIDE_BY_SIDE
    # Another measure may have brought in groups that have none of this one.
    rows = [row for row in answer.rows if weight_of(measure, row)]
    axes = [Axis(along, by, rows, measure, MOST_BARS)]
    if others:
        axes.append(Axis(others[0], by, rows, measure, most_series))
    return axes


def _series(
    answer: Answer, axes: list[Axis], measure: Measure, per_unit: float
) -> dict[str, Values]:
    groups = regroup(answer.rows, axes)

    def figures(*series_value: object) -> Values:
        rows = [groups.get((value, *series_value)) for value in axes[0].values]
        amounts = [row.figure(measure) if row else None for row in rows]
        return [amount / per_unit if amount is not None else None for amount in amounts]

    if len(axes) == 1:
        return {measure.title: figures()}
    return {axes[1].words(value): figures(value) for value in axes[1].values}


def _colours(axis: Axis) -> Mapping[str, str]:
    """What has no name of its own is grey."""
    colours = {axis.words(Folded.OTHERS): "soft"}
    for value in filter(axis.is_no_value, axis.values):
        colours[axis.words(value)] = "muted"
    return colours


def _unit_of(measure: Measure, total: Row) -> tuple[str, float]:
    """Return the words on the axis, and how much of the measure makes one of them."""
    match measure.unit:
        case Unit.SHARE:
            return "%", 0.01
        case Unit.SECONDS:
            unit = "hours" if (total.figure(measure) or 0) >= _SECONDS_IN["hours"] else "minutes"
            return unit, _SECONDS_IN[unit]
        case Unit.MONEY:
            return total.currency or measure.title, 1
        case Unit.SERVICE_UNITS:
            return "SU", 1
        case Unit.KWH:
            return "kWh", 1
        case Unit.CARBON_KG:
            return "kg CO₂e", 1
        case Unit.CORES:
            return "cores", 1
    return measure.title, 1
