"""sacct's text output, with any fields in any order: a row for each run, and then its steps."""

from collections.abc import Iterator
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.parsing.clock import Clock
from jobs.sources.parsing.layout import Header, Layout, Row
from jobs.sources.parsing.table import Table
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import ReadOptions, Refusal, Run, Scheduler
from jobs.sources.slurm.runs import Steps
from jobs.sources.slurm.sacct_fields import (
    EXPORT_COMMAND,
    FIELDS,
    SCHEMA,
    STATE,
    layout_without_header,
)
from jobs.sources.slurm.sacct_rows import RowReader, cluster_in

__all__ = ["FIELDS", "SacctText"]

_KEEP_THE_ORDER = "keep the rows in sacct's order"


class SacctText:
    scheduler = Scheduler.SLURM

    def __init__(self, table: Table, options: ReadOptions) -> None:
        if missing := SCHEMA.missing_columns(table.layout.columns):
            raise SourceError(
                f"too few fields: there is no {', '.join(missing)}. Export with\n  {EXPORT_COMMAND}"
            )
        self._table = table
        self._options = options

    @classmethod
    def recognise(cls, file: TextFile, options: ReadOptions) -> "SacctText | None":
        table = Table.find(file, SCHEMA, options.delimiter)
        if options.fields and not _starts_with_header(table):
            layout = layout_without_header(file.head, options.fields, options.delimiter)
            table = Table(file, SCHEMA, Header(layout, last_line=0))
        if table is None:
            return None
        return cls(table, options)

    def clusters(self) -> list[str]:
        if "cluster" not in self._table.layout.columns:
            return []
        if name := self._cluster_of_every_line():
            return [name]
        return list(dict.fromkeys(self._cluster_of_each_row()))

    def _cluster_of_every_line(self) -> str:
        """Most files hold one cluster, which this shows far faster than reading their rows."""
        delimiter = self._table.layout.delimiter
        if not delimiter or self._table.layout.is_quoted or self._table.layout.is_padded:
            return ""
        index = self._table.layout.columns.index("cluster")
        name = next(self._cluster_of_each_row(), "")
        for _, line in self._table.lines():
            if line and line.split(delimiter, index + 1)[index : index + 1] != [name]:
                return ""
        return name

    def _cluster_of_each_row(self) -> Iterator[str]:
        layout = self._table.layout
        for row in self._table.rows():
            if isinstance(row, Layout):
                layout = row
            elif isinstance(row, Row):
                name = cluster_in(row.cells, layout)
                # A damaged row must not pass for a second cluster.
                if name and STATE.fullmatch(row.cells[layout.columns.index("state")]):
                    yield name

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Run | Refusal]:
        clock = Clock(zone, self._options.date_order, self._table.file.lines)
        reader = RowReader(self._table.layout, clock)
        job = _Job("")
        for row in self._table.rows():
            if isinstance(row, Layout):
                reader = RowReader(row, clock)
                continue
            if isinstance(row, Refusal):
                yield row
                continue
            job_id, step_id = reader.ids(row.cells, job.job_id)
            try:
                if step_id is not None:
                    job.add_step(job_id, step_id, row.cells, reader)
                    continue
                if job.steps:
                    yield job.steps.finish()
                job = _Job(job_id, previous=job)
                if not only_cluster or reader.cluster(row.cells) == only_cluster:
                    job.begin(reader.run(row.cells))
            except ValueError as error:
                yield Refusal(row.line, reader.explain(error, row.cells))
            except SourceError as error:
                raise SourceError(f"line {row.line}: {error}") from None
        if job.steps:
            yield job.steps.finish()


def _starts_with_header(table: Table | None) -> bool:
    """A header that has records above it is only text in some job's name."""
    if table is None:
        return False
    above = table.file.head[: table.header.last_line - 1]
    return not any(line[:1].isdigit() and ("|" in line or "~" in line) for line in above)


class _Job:
    """The job whose rows are being read. It has no `steps` if it waits, or is passed over."""

    __slots__ = ("_follows_run_without_steps", "job_id", "steps")

    def __init__(self, job_id: str, previous: "_Job | None" = None) -> None:
        self.job_id = job_id
        self.steps: Steps | None = None
        # In a sheet that was sorted by id, the steps of all of a job's runs follow its last row.
        self._follows_run_without_steps = False
        if previous and previous.job_id == job_id and previous.steps:
            self._follows_run_without_steps = previous.steps.may_be_elsewhere

    def begin(self, run: Run | None) -> None:
        if run:
            self.steps = Steps(run)

    def add_step(self, job_id: str, step_id: str, cells: list[str], reader: RowReader) -> None:
        if job_id != self.job_id:
            raise ValueError(
                f"step {job_id[:40]}.{step_id[:40]} does not follow a readable row of its job: "
                f"that row is missing or was refused, or the file was sorted ({_KEEP_THE_ORDER})"
            )
        if self.steps is None:
            return
        if self._follows_run_without_steps and reader.starts_before(cells, self.steps.run):
            raise ValueError(
                f"step {job_id[:40]}.{step_id[:40]} is of an earlier run; {_KEEP_THE_ORDER}"
            )
        self.steps.add(reader.step(step_id, cells))
