import textwrap
from collections.abc import Iterator
from typing import Any

from django.core.management.base import CommandError, CommandParser
from django.template.defaultfilters import floatformat

from jobs.models import User
from reports.display.formatting import duration, number
from reports.management.base import ReportCommand
from reports.periods import local
from reports.waiting.priority import PriorityRow, Waiting, entries_named


class Command(ReportCommand):
    help = "Say why a job is waiting, as of the last poll."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("job_id", metavar="JOB_ID")

    def handle(self, *args: Any, **options: Any) -> None:
        operator, job_id = User.operator(), options["job_id"]
        entries = [
            Waiting(entry)
            for entry in entries_named(operator, self.clusters(options["cluster"]), job_id)
        ]
        if not entries:
            raise CommandError(
                f"job {job_id} was not waiting at the last poll. If it has started, try `hpcportal report {job_id}`"
            )
        if (row := entries[0].row()).is_stale:
            self.warn(
                f"The queue has not been read since {row.read_at:%Y-%m-%d %H:%M}. `hpcportal doctor` says why."
            )
        if self.print_data(PriorityRow, (entry.row() for entry in entries)):
            return
        for entry in entries:
            job, reason = entry.job, entry.reason
            place = (
                f", number {job.position:,} of {entry.eligible_count:,}"
                if job.position and not reason.never_starts
                else ""
            )
            self.say(f"{job.job_id} in {job.queue} (QOS {job.qos}){place}: {job.reason}")
            never = "It can never start as submitted. " * reason.never_starts
            self.say(textwrap.fill(f"{never}{reason.sentence} {reason.action}", 80) + "\n\n")
            if not reason.never_starts and (outlook := " ".join(_outlook(entry))):
                self.say(textwrap.fill(outlook, 80) + "\n\n")
            if entry.terms:
                lines = [
                    [
                        t.label,
                        "" if t.factor is None else floatformat(t.factor, 4),
                        number(t.weight) * bool(t.weight),
                        f"{t.points:,}",
                    ]
                    for t in entry.terms
                ]
                self.print_table(
                    ["Term", ">Factor", ">Weight", ">Points"],
                    [*lines, ["Priority", "", "", number(job.priority)]],
                )
                self.say("")


def _outlook(entry: Waiting) -> Iterator[str]:
    if start := local(entry.job.start_estimate, entry.job.cluster):
        yield f"Slurm estimates that it will start on {start:%Y-%m-%d at %H:%M}."
    if waits := entry.similar_waits:
        yield (
            f"Of {waits.runs:,} similar jobs, half started within {duration(waits.median_seconds)}, "
            f"and nine in ten within {duration(waits.ninetieth_percentile_seconds)}."
        )
    if gap := entry.gap:
        yield f"The jobs ahead lead mostly on {gap.label}, by {number(gap.points)} points on average."
