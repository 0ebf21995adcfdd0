from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.models import User
from reports.management.base import ReportCommand
from reports.periods import local
from reports.waiting.priority import PriorityRow, all_entries_named, priority_rows, queue_is_stale
from reports.waiting.text import waiting_text


class Command(ReportCommand):
    help = "Say why a job is waiting, and when it is likely to start, as of the last poll."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("job_id", metavar="JOB_ID")

    def handle(self, *args: Any, **options: Any) -> None:
        operator = User.operator()
        clusters = self.clusters(options["cluster"])
        job_id = options["job_id"]
        entries = all_entries_named(operator, clusters, job_id)
        best = entries.first()
        if best is None:
            raise CommandError(
                f"job {job_id} was not waiting at the last poll. "
                f"If it has started, try `hpcportal report {job_id}`"
            )
        if queue_is_stale(best.cluster):
            read_at = local(best.cluster.queue_read_at, best.cluster)
            self.warn(
                f"The queue has not been read since {read_at:%Y-%m-%d %H:%M}. "
                "`hpcportal doctor` says why."
            )
        if not self.print_data(PriorityRow, priority_rows(entries)):
            self.say(waiting_text(operator, clusters, job_id))
