import textwrap
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.text import Text

from jobs.management.base import printable, wrong_call
from jobs.models import Cluster, Job, User
from reports.display import formatting
from reports.display.formatting import counted, duration, from_micro, percent, size
from reports.job.lookup import part_of, runs_named
from reports.job.report import JobReport, ReportRow
from reports.management.base import ReportCommand
from reports.notes.matching import RuleBook
from reports.periods import local
from reports.waiting.priority import entries_named

BAR_WIDTH = 20
_COLOURS = {
    "critical": "red",
    "warning": "yellow",
    "info": "",
    "low": "yellow",
    "over": "red",
    "doubtful": "dim",
    "": "green",
}


class Command(ReportCommand):
    help = "Report on the latest run of each job."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("job_ids", nargs="+", metavar="JOB_ID")

    def handle(self, *args: Any, **options: Any) -> None:
        clusters, operator, rules = self.clusters(options["cluster"]), User.operator(), RuleBook()
        jobs = [self._latest_run(operator, clusters, job_id) for job_id in options["job_ids"]]
        reports = [JobReport(operator, job, rules) for job in jobs if job]
        if not self.print_data(ReportRow, (report.row() for report in reports)):
            for report in reports:
                _print(self.console(), report)
        if not all(jobs):
            raise CommandError(f"{len(jobs) - len(reports)} of {len(jobs)} jobs have no report")

    def _latest_run(self, operator: User, clusters: list[Cluster], job_id: str) -> Job | None:
        runs = list(runs_named(operator, clusters, job_id))
        if len(names := {run.cluster.name for run in runs}) > 1:
            raise wrong_call(
                f"there is a job {job_id} on each of {', '.join(sorted(names))}. Say which with --cluster"
            )
        if runs:
            return runs[0]
        if entries_named(operator, clusters, job_id):
            self.warn(f"Job {job_id} is still waiting. `hpcportal priority {job_id}` says why.")
        elif part := part_of(operator, clusters, job_id):
            self.warn(f"Job {job_id} has several parts. Name one, such as {part.job_id}.")
        else:
            self.warn(f"There is no job {job_id}.")
        return None


def _print(console: Console, report: JobReport) -> None:
    job = report.job

    def say(text: str, style: str = "", indent: str = "") -> None:
        lines = textwrap.wrap(
            printable(text), 80, initial_indent=indent, subsequent_indent=" " * len(indent)
        )
        console.print("\n".join(lines), style=style or None)

    shape = [
        counted(amount, noun)
        for amount, noun in ((job.nodes, "node"), (job.cores, "core"), (job.gpus, "GPU"))
        if amount
    ]
    shape += [size(job.memory_limit_bytes)] if job.memory_limit_bytes else []
    times = [f"submitted {local(job.submit, job.cluster):%Y-%m-%d %H:%M}"]
    times += [f"waited {duration(job.wait_seconds)}"] * (job.wait_seconds is not None)
    times += [f"ended {local(job.end, job.cluster):%Y-%m-%d %H:%M}"] if job.end else []
    console.print("─" * 80, style="dim")
    say(f"{job.name}  {job.job_id}  [{formatting.state_word(job.state)}]", "bold")
    say(
        " · ".join(
            filter(None, (job.cluster.name, job.user, job.account, job.queue, ", ".join(shape)))
        )
    )
    say(", ".join(times))
    console.print()
    say(report.verdict, "bold")
    if job.charge_micro_su is not None:
        unused = (
            f", about {formatting.number(from_micro(job.unused_micro_su))} unused"
            if (job.unused_micro_su or 0) >= 5000
            else ""
        )
        price = formatting.money(from_micro(job.cost_micros), job.cluster.currency)
        say(
            f"Charged {formatting.service_units(from_micro(job.charge_micro_su))}{price and f' ({price})'}{unused}."
        )
    console.print()
    for meter in report.meters:
        if meter.value is None:
            say(f"not measured. {meter.caption}", "dim", f"{meter.label:<11}")
        else:
            filled = round(meter.width_percent * BAR_WIDTH / 100)
            bar = ("█" * filled, _COLOURS[meter.flag]), ("░" * (BAR_WIDTH - filled), "dim")
            caption = f" {meter.caption}" + f" ({meter.flag})" * bool(meter.flag)
            console.print(
                Text.assemble(f"{meter.label:<11}{percent(meter.value):>5} ", *bar, caption)
            )
        if meter.remark:
            say(meter.remark, "dim", " " * 11)
    if sources := sorted({meter.source for meter in report.meters if meter.source}):
        say(f"From {' and '.join(sources)}.", "dim")
    for note in report.notes:
        console.print()
        say(note.text, _COLOURS[note.severity], "· " if note.severity == "info" else "! ")
    if report.snippet:
        console.print("\nNext time", style="bold")
        console.print("\n".join(f"  {printable(line)}" for line in report.snippet.lines))
        say(report.snippet.where, "dim")
    parts = [
        (node.node, "CPU", node.cpu_efficiency, node.memory_used_bytes, node.idle)
        for node in report.per_node
    ]
    parts += [
        (f"{gpu.node} GPU {gpu.gpu}", "GPU", gpu.efficiency, gpu.memory_used_bytes, gpu.idle)
        for gpu in report.per_gpu
    ]
    if len(parts) > 1:
        console.print()
        for name, kind, share, peak, is_idle in parts:
            say(
                f"{name:<24} {kind} {percent(share):>4}   memory {size(peak):>8}{'   idle' * is_idle}",
                "red" * is_idle,
            )
