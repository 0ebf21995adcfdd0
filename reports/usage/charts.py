"""The charts of the usage pages."""

from collections import Counter
from functools import partial

from jobs.figures.efficiency import ratio
from jobs.sources.records import Outcome
from jobs.sums.dimensions import CORES_BAND, WAIT_BAND
from reports.display import charts
from reports.display.charts import Chart, percentages
from reports.query.totals import TRES, Totals
from reports.usage.cluster import ClusterUse, RunsByKind
from reports.usage.demand import Demand
from reports.usage.group import EVERYONE_ELSE, Group
from reports.usage.outcomes import Outcomes
from reports.usage.year import Year, YearLine

_SUCCEEDED = "Succeeded"
_OVER_TIME = "Over the time limit"
_FAILED_OTHERWISE = "Failed otherwise"


def charges_by_member(group: Group) -> Chart:
    return charts.over_time(
        "Who used it, and when?",
        f"SU a {group.steps.unit}",
        group.steps.days,
        bars=group.charges_over_time(),
        colours={EVERYONE_ELSE: "muted"},
        note=group.steps.note,
    )


def of_cluster(use: ClusterUse) -> list[Chart]:
    drawn = [
        _use_over_time(use, "cpu", "How much of the allocated core time was used?"),
        _use_over_time(use, "gres/gpu", "How much of the allocated GPU time was used?"),
        _waits(use.runs),
        _sizes(use.runs),
        _endings(use.runs),
    ]
    return [chart for chart in drawn if chart]


def _use_over_time(use: ClusterUse, tres: str, title: str) -> Chart | None:
    resource = TRES[tres]
    if not use.totals[resource.column]:
        return None
    parts = {
        "Used": Totals.used_seconds,
        "Allocated but unused": Totals.unused_seconds,
        "Allocated, not measured": Totals.unmeasured_seconds,
    }
    bars = {}
    for name, seconds_of in parts.items():
        seconds = use.steps.line_of_sums(use.by_step, partial(seconds_of, column=resource.column))
        if any(seconds):
            bars[name] = [resource.in_units(amount) for amount in seconds]
    capacity = [resource.in_units(seconds) for seconds in use.capacity_at_each_step(tres)]
    return charts.over_time(
        title,
        f"{resource.unit} a {use.steps.unit}",
        use.steps.days,
        bars=bars,
        limit=("Capacity", capacity) if any(capacity) else None,
        colours=dict(zip(parts, ("c1", "c2", "muted"), strict=True)),
        note=use.steps.note,
    )


def _waits(ended: RunsByKind) -> Chart | None:
    queues = ended.by_queue_and_wait_band
    if not queues:
        return None
    bars = {}
    colours = {}
    for place, (band, name) in enumerate(WAIT_BAND.bands.items()):
        bars[name] = percentages(_share(runs, band) for runs in queues.values())
        colours[name] = f"r{place + 1}"
    title = "How long did jobs wait?"
    return charts.by_category(title, "% of runs", "Queue", list(queues), bars, colours)


def _sizes(ended: RunsByKind) -> Chart | None:
    runs = ended.by_size_band
    core_seconds = ended.core_seconds_by_size_band
    if not runs:
        return None
    bands = [band for band in CORES_BAND.bands if band <= max(runs)]
    bars = {
        "Runs": percentages(_share(runs, band) for band in bands),
        "Core-hours": percentages(_share(core_seconds, band) for band in bands),
    }
    labels = [CORES_BAND.bands[band] for band in bands]
    title = "How large are the jobs?"
    return charts.by_category(title, "% of all", "Cores", labels, bars, stacked=False)


def _share(counts: Counter[int], band: int) -> float:
    return ratio(counts[band], counts.total()) or 0


def _endings(ended: RunsByKind) -> Chart | None:
    runs = ended.by_outcome
    if not runs:
        return None
    counts = {
        _SUCCEEDED: runs[Outcome.SUCCESS],
        _OVER_TIME: runs[Outcome.EXCEEDED_TIME_LIMIT],
        _FAILED_OTHERWISE: runs[Outcome.FAIL],
    }
    bars = {"Runs": list(counts.values())}
    chart = charts.by_category("How did runs end?", "runs", "Outcome", list(counts), bars)
    chart.note = ended.what_counts_as_failed
    return chart


def cpu_time_by_outcome(outcomes: Outcomes) -> Chart:
    lines = outcomes.lines
    bars = {
        _SUCCEEDED: percentages(line.succeeded.fraction for line in lines),
        _OVER_TIME: percentages(line.over_time_limit.fraction for line in lines),
        _FAILED_OTHERWISE: percentages(line.failed_otherwise_fraction for line in lines),
    }
    return charts.by_category(
        "How much CPU time went to runs that failed?",
        "% of CPU time",
        outcomes.heading,
        [line.group for line in lines],
        bars,
        colours={_SUCCEEDED: "c1", _OVER_TIME: "c2", _FAILED_OTHERWISE: "bad"},
    )


def backlog(demand: Demand) -> list[Chart]:
    drawn = [_backlog_of(demand, "cores", TRES["cpu"].column)]
    if demand.has_gpus:
        drawn.append(_backlog_of(demand, "GPUs", TRES["gres/gpu"].column))
    return drawn


def _backlog_of(demand: Demand, things: str, column: str) -> Chart:
    return charts.over_time(
        f"How many {things} were jobs waiting for?",
        f"{things}, mean of each {demand.steps.unit}",
        demand.steps.days,
        bars={
            "Held by running jobs": demand.mean_at_each_step(column),
            "Waited for": demand.mean_at_each_step(f"planned_{column}"),
        },
        note=demand.steps.note,
    )


def months_of_two_years(year: Year) -> Chart:
    months = year.month_lines
    bars = {
        str(year.number): [month.now.used.core_hours if month.now else None for month in months],
        str(year.number_before): [
            month.before.used.core_hours if month.before else None for month in months
        ],
    }
    return charts.by_category(
        "How much ran in each month?",
        "Core-hours",
        "Month",
        [_month_label(month) for month in months],
        {name: values for name, values in bars.items() if any(values)},
        colours={str(year.number_before): "muted"},
        stacked=False,
    )


def _month_label(month: YearLine) -> str:
    if all(figures.is_fully_recorded for figures in (month.now, month.before) if figures):
        return month.name
    return f"{month.name}, in part"
