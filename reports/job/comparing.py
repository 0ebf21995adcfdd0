"""Two to four runs side by side, with what differs from the first marked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from jobs.models import Job
from jobs.sources.errors import SourceError
from reports.display.charts import Chart
from reports.display.formatting import (
    UNKNOWN,
    duration,
    from_micro,
    growth,
    number,
    percent,
    points_gained,
    service_units,
    size,
    state_word,
)
from reports.job.parts import gpu_rows, node_rows
from reports.job.series import charts_of

FEWEST_RUNS = 2
MOST_RUNS = 4
# No two runs measure quite the same, so a smaller difference is not marked.
_CLEAR_SHARE = 0.05
_MAX_TEXT_CHARACTERS = 200
_MOST_PARTS_SHOWN = 8


@dataclass(frozen=True)
class Cell:
    text: str
    differs: bool = False
    # Such as "up 12%".
    change: str = ""
    is_doubtful: bool = False


@dataclass(frozen=True)
class Row:
    label: str
    cells: list[Cell]

    @property
    def differs(self) -> bool:
        return any(cell.differs for cell in self.cells)


class Comparison:
    def __init__(self, jobs: list[Job]) -> None:
        self.jobs = jobs

    @property
    def sections(self) -> list[tuple[str, list[Row]]]:
        """A row that no run has a value for is left out."""
        sections = {
            "Request": self._requests(),
            "Figures": self._figures(),
            "Where": self._places(),
        }
        return [
            (heading, [row for row in rows if any(cell.text != UNKNOWN for cell in row.cells)])
            for heading, rows in sections.items()
        ]

    def _requests(self) -> list[Row]:
        return [
            self._exact("Queue", lambda job: job.queue),
            self._exact("QOS", lambda job: job.qos),
            self._exact("Account", lambda job: job.account),
            self._exact("Nodes", lambda job: job.nodes, number),
            self._exact("Cores", lambda job: job.cores, number),
            self._exact("Memory", lambda job: job.memory_limit_bytes, size),
            *self._gpu_requests(),
            self._exact("Time limit", lambda job: job.time_limit_seconds, duration),
        ]

    def _gpu_requests(self) -> list[Row]:
        if not any(job.gpus for job in self.jobs):
            return []
        return [
            self._exact("GPUs", lambda job: job.gpus, number),
            self._exact("GPU model", lambda job: job.gpu_type),
        ]

    def _figures(self) -> list[Row]:
        return [
            self._exact("State", lambda job: job.state, state_word),
            self._exact("Exit code", lambda job: job.exit_code),
            self._measured("Waited", _wait_seconds, duration),
            self._measured("Ran", lambda job: job.elapsed_seconds, duration),
            self._measured("CPU time", lambda job: job.cpu_seconds_used, duration, _doubts_cpu),
            self._share("CPU use", lambda job: job.cpu_efficiency, _doubts_cpu),
            self._measured("Peak memory", lambda job: job.memory_used_bytes, size, _doubts_memory),
            self._share("Memory use", lambda job: job.memory_efficiency, _doubts_memory),
            self._share("GPU use", lambda job: job.gpu_efficiency),
            self._measured("Peak GPU memory", lambda job: job.gpu_memory_used_bytes, size),
            self._measured("Charge", lambda job: from_micro(job.charge_micro_su), service_units),
            self._measured("Unused", lambda job: from_micro(job.unused_micro_su), service_units),
        ]

    def _places(self) -> list[Row]:
        return [
            self._exact("Cluster", lambda job: job.cluster.name),
            self._exact("Person", lambda job: job.user),
            self._exact("Ran on", lambda job: job.node_list),
            Row("CPU use by node", [Cell(_use_by_node(job)) for job in self.jobs]),
            Row("Use of each GPU", [Cell(_use_by_gpu(job)) for job in self.jobs]),
            self._exact("Script", lambda job: job.script),
            self._exact("Folder", lambda job: job.work_dir),
        ]

    def _exact(
        self, label: str, value_of: Callable[[Job], Any], spell: Callable[[Any], str] = str
    ) -> Row:
        """What is not known is not known to differ."""
        values = [None if value == "" else value for value in map(value_of, self.jobs)]
        first = values[0]
        cells = []
        for value in values:
            if value is None:
                cells.append(Cell(UNKNOWN))
            else:
                cells.append(Cell(_shortened(spell(value)), differs=first not in (None, value)))
        return Row(label, cells)

    def _measured(
        self,
        label: str,
        value_of: Callable[[Job], float | None],
        spell: Callable[[float | None], str],
        is_doubtful: Callable[[Job], bool] = lambda job: False,
        change_between: Callable[[float, float], str] | None = None,
    ) -> Row:
        change_between = change_between or _growth_between
        first_job = self.jobs[0]
        first = None if is_doubtful(first_job) else value_of(first_job)
        cells = []
        for job in self.jobs:
            value = value_of(job)
            change = ""
            if first is not None and value is not None and not is_doubtful(job):
                change = change_between(first, value)
            doubt = value is not None and is_doubtful(job)
            cells.append(Cell(spell(value), differs=bool(change), change=change, is_doubtful=doubt))
        return Row(label, cells)

    def _share(
        self,
        label: str,
        value_of: Callable[[Job], float | None],
        is_doubtful: Callable[[Job], bool] = lambda job: False,
    ) -> Row:
        return self._measured(label, value_of, percent, is_doubtful, _points_between)


def _doubts_cpu(job: Job) -> bool:
    return bool(job.cpu_doubt)


def _doubts_memory(job: Job) -> bool:
    return bool(job.memory_doubt)


def _wait_seconds(job: Job) -> int | None:
    if job.start is None:
        return None
    return max(job.start - job.submit, 0)


def _growth_between(first: float, value: float) -> str:
    if abs(value - first) <= _CLEAR_SHARE * first:
        return ""
    if not first:
        return "up from none"
    if value >= 2 * first:
        return f"{value / first:,.1f} times as much"
    if 0 < value <= first / 10:
        return f"1/{first / value:,.0f} as much"
    return growth(value / first - 1)


def _points_between(first: float, value: float) -> str:
    if abs(value - first) <= _CLEAR_SHARE:
        return ""
    return points_gained(value - first)


def _shortened(text: str) -> str:
    if len(text) <= _MAX_TEXT_CHARACTERS:
        return text
    return f"{text[:_MAX_TEXT_CHARACTERS]}…"


def _use_by_node(job: Job) -> str:
    return _least_used_first([(node.cpu_efficiency, node.node) for node in node_rows(job)])


def _use_by_gpu(job: Job) -> str:
    return _least_used_first([(gpu.efficiency, f"{gpu.node}:{gpu.gpu}") for gpu in gpu_rows(job)])


def _least_used_first(parts: list[tuple[float | None, str]]) -> str:
    measured = sorted((share, name) for share, name in parts if share is not None)
    lines = [f"{name}: {percent(share)}" for share, name in measured[:_MOST_PARTS_SHOWN]]
    if len(measured) > _MOST_PARTS_SHOWN:
        lines.append(f"and {len(measured) - _MOST_PARTS_SHOWN:,} more, none less busy")
    return "\n".join(lines) or UNKNOWN


@dataclass(frozen=True)
class ChartRows:
    # A row for each question, with each run's chart, or None where it has none.
    rows: list[list[tuple[Job, Chart | None]]]
    errors: list[SourceError]


def charts_side_by_side(jobs: list[Job]) -> ChartRows:
    """A Prometheus that has failed is not waited for again."""
    errors_by_cluster: dict[int, SourceError] = {}
    charts_by_title: dict[str, dict[int, Chart]] = {}
    for job in jobs:
        if job.cluster_id in errors_by_cluster:
            continue
        try:
            for chart in charts_of(job):
                charts_by_title.setdefault(chart.title, {})[job.pk] = chart
        except SourceError as error:
            errors_by_cluster[job.cluster_id] = error

    rows = []
    for charts_by_run in charts_by_title.values():
        _give_one_scale(list(charts_by_run.values()))
        rows.append([(job, charts_by_run.get(job.pk)) for job in jobs])
    return ChartRows(rows, list(errors_by_cluster.values()))


def _give_one_scale(charts: list[Chart]) -> None:
    values = [value or 0 for chart in charts for line in chart.lines.values() for value in line]
    top = max(values, default=0) * 1.05
    for chart in charts:
        chart.layout["yaxis"]["range"] = [0, top or 1]
