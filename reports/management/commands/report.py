from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.management.base import wrong_call
from jobs.models import Cluster, Job, User
from reports.job.lookup import latest_run, part_of, runs_named
from reports.job.report import JobReport, ReportRow
from reports.job.text import coloured_report
from reports.management.base import ReportCommand
from reports.notes.matching import RuleBook
from reports.waiting.priority import entries_named


class Command(ReportCommand):
    help = "Report on the latest run of each job."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("job_ids", nargs="+", metavar="JOB_ID")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters = self.clusters(options["cluster"])
        operator = User.operator()
        rules = RuleBook()
        job_ids = options["job_ids"]
        reports = []
        for job_id in job_ids:
            job = _latest_run(operator, clusters, job_id)
            if job:
                reports.append(JobReport(operator, job, rules))
            else:
                self.warn(_why_no_report(operator, clusters, job_id))

        if not self.print_data(ReportRow, (report.row() for report in reports)):
            for report in reports:
                self.console().print(coloured_report(report), soft_wrap=True)
        missing = len(job_ids) - len(reports)
        if missing:
            raise CommandError(f"{missing} of {len(job_ids)} jobs have no report")


def _latest_run(operator: User, clusters: list[Cluster], job_id: str) -> Job | None:
    runs = runs_named(operator, clusters, job_id)
    names = sorted(set(Job.objects.filter(runs).values_list("cluster__name", flat=True)))
    if len(names) > 1:
        raise wrong_call(
            f"there is a job {job_id} on each of {', '.join(names)}. Say which with --cluster"
        )
    return latest_run(runs, clusters)


def _why_no_report(operator: User, clusters: list[Cluster], job_id: str) -> str:
    part = part_of(operator, clusters, job_id)
    if part:
        return f"Job {job_id} has several parts. Name one, such as {part.job_id}."
    if entries_named(operator, clusters, job_id):
        return f"Job {job_id} is still waiting. `hpcportal priority {job_id}` says why."
    return f"There is no job {job_id}."
