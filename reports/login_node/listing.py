"""A short list of jobs, with arrays and pipeline runs folded."""

from collections.abc import Iterator

from jobs.models import Cluster, Job, PendingJob, User
from jobs.sources.parsing.values import capped
from reports.display.formatting import counted, duration, percent, state_word
from reports.display.text_table import aligned_lines
from reports.job.filters import Selection
from reports.job.listing import folded_entries, run_entries
from reports.job.meters import Meter
from reports.job.ordering import DEFAULT_SORT, Sort
from reports.job.table import FoldRow, RunRow, rows_of_entries
from reports.notes.judgement import Flag
from reports.periods import Period, local

MAX_RUNS = 15
MAX_WAITING = 5
MAX_NAME_CHARACTERS = 18
_HEADINGS = ["Job", "Name", "State", "Ended", ">Ran", ">CPU", ">Memory", ">GPU"]
_LATEST_FIRST = Sort.parse(DEFAULT_SORT)


def recent_jobs_text(viewer: User, clusters: list[Cluster]) -> str:
    selection = Selection(viewer, clusters, Period(None, None), {"mine": True})
    entries = folded_entries(selection.condition, _LATEST_FIRST, after=None, count=MAX_RUNS)
    own_waiting = PendingJob.objects.owned_by(viewer).filter(cluster__in=clusters, is_best=True)
    waiting = own_waiting.select_related("cluster").order_by("pk")[:MAX_WAITING]
    lines = _table(list(waiting), rows_of_entries(entries, selection))
    if not lines:
        return f"The portal has no jobs of {viewer}'s yet."
    if unlisted := own_waiting.count() - len(waiting):
        lines.append(f"Not shown: {counted(unlisted, 'more waiting job')}.")
    return "\n".join([*lines, "", "`hpcjob JOB_ID` says how a job went, or why it waits."])


def array_text(viewer: User, task: Job) -> str:
    """List the latest tasks of the array that this task is in."""
    selection = Selection(viewer, [task.cluster], Period(None, None), {"array": task.array_id})
    entries = run_entries(selection.condition, _LATEST_FIRST, after=None, count=MAX_RUNS)
    heading = f"Array {task.array_id} has had {counted(selection.runs.count(), 'run')}. The latest:"
    lines = _table([], rows_of_entries(entries, selection))
    return "\n".join([heading, "", *lines, "", f"`hpcjob {task.job_id}` reports on one task."])


def _table(waiting: list[PendingJob], rows: list[RunRow | FoldRow]) -> list[str]:
    """Where the jobs are of several clusters, each cluster has a table of its own."""
    cells_by_cluster: dict[str, list[list[str]]] = {}
    for job in waiting:
        cells_by_cluster.setdefault(job.cluster.name, []).append(_waiting_cells(job))
    for row in rows:
        cells = _fold_cells(row) if isinstance(row, FoldRow) else _run_cells(row)
        cells_by_cluster.setdefault(row.job.cluster.name, []).append(cells)
    lines: list[str] = []
    for name, cluster_cells in cells_by_cluster.items():
        if lines:
            lines.append("")
        if len(cells_by_cluster) > 1:
            lines.append(f"On {name}")
        lines += aligned_lines(_HEADINGS, cluster_cells)
    return lines


def _waiting_cells(job: PendingJob) -> list[str]:
    job_id = job.base_id if "[" in job.job_id else job.job_id
    return [job_id, _shortened(job.name), "Waiting", "", "", "", "", ""]


def _run_cells(row: RunRow) -> list[str]:
    job = row.job
    return [
        job.job_id,
        _shortened(row.title),
        state_word(job.state),
        _day(job.end, job.cluster),
        duration(job.elapsed_seconds),
        *_shares(row),
    ]


def _fold_cells(row: FoldRow) -> list[str]:
    fold = row.fold
    state = counted(fold.tasks, "task")
    if fold.failed:
        state = f"{fold.failed:,}/{fold.tasks:,} failed"
    return [
        row.job.array_id or row.job.job_id,
        _shortened(row.title),
        state,
        _day(fold.until, row.job.cluster) if row.has_ended else "",
        duration(fold.longest_seconds),
        *_shares(row),
    ]


def _shares(row: RunRow | FoldRow) -> Iterator[str]:
    for meter in (row.meters.cpu, row.meters.memory, row.meters.gpu):
        yield _share(meter)


def _share(meter: Meter) -> str:
    if meter.flag == Flag.DOUBTFUL:
        return f"{percent(meter.value)}?"
    return percent(meter.value)


def _day(moment: int | None, cluster: Cluster) -> str:
    if moment is None:
        return ""
    return f"{local(moment, cluster):%-d %b}"


def _shortened(name: str) -> str:
    return capped(name, MAX_NAME_CHARACTERS)
