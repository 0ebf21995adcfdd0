"""The chart on a person's overview."""

from reports.display import charts
from reports.display.charts import Chart, percentages
from reports.overview.personal import Overview


def efficiency_trend(overview: Overview) -> Chart | None:
    weeks = overview.weeks
    lines = {
        "CPU": percentages(used.cpu_efficiency for used in weeks.values()),
        "Memory": percentages(used.memory_efficiency for used in weeks.values()),
        "GPU": percentages(used.gpu_efficiency for used in weeks.values()),
    }
    measured = {name: line for name, line in lines.items() if set(line) - {None}}
    if not measured:
        return None
    title = "Is efficiency improving?"
    return charts.over_time(title, "% used, by week", list(weeks), lines=measured)
