"""The rows of a table of jobs, with their meters and notes."""

from dataclasses import dataclass

from jobs.models import Job
from reports.job.listing import ArrayTotals
from reports.job.meters import Meter, brief_meters
from reports.models import NoteRule
from reports.notes.matching import RuleBook


@dataclass(frozen=True)
class TableRow:
    """A row of the job table."""

    job: Job
    meters: dict[str, Meter]
    rules: list[NoteRule]
    array: ArrayTotals | None


def table_rows(
    jobs: list[Job], rules: RuleBook, arrays: dict[int, ArrayTotals] | None = None
) -> list[TableRow]:
    shown = rules.shown_on([job.pk for job in jobs]) if jobs else {}
    return [
        TableRow(job, brief_meters(job), shown[job.pk], (arrays or {}).get(job.pk)) for job in jobs
    ]
