import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.management.base import wrong_call
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from reports.cost.estimate import Estimate, Estimator
from reports.cost.requests import typed_request
from reports.cost.scripts import MAX_SCRIPT_CHARACTERS, read_script
from reports.display import export
from reports.display.formatting import counted, duration, money, service_units_scaled, size
from reports.management.base import ReportCommand

_CAUSES = {"cores": "Cores set", "memory": "Memory sets", "billing": "Slurm's billing weights set"}


class Command(ReportCommand):
    help = "Estimate what a job will cost."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        add = parser.add_argument
        add("-q", "--queue", default="")
        add("-n", "--ncpus", metavar="CORES")
        add("-m", "--mem", default="", help="in all, such as 60GB; GB and G are GiB")
        add(
            "-t",
            "--time",
            default="",
            help="H[:MM[:SS]], so 2:30 is two and a half hours; by default, one hour",
        )
        add("--gpus", metavar="N")
        add("--qos", default="")
        add(
            "--script",
            metavar="FILE",
            help="read the request from a job script, or - for standard input",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        estimator = Estimator(self.one_cluster(options["cluster"]))
        if not options["script"]:
            if options["ncpus"] is None:
                raise wrong_call("ncpus: give the cores with -n, or a job script with --script")
            request = typed_request(
                *(options[name] for name in ("queue", "ncpus", "mem", "time", "gpus", "qos"))
            )
        elif any(options[name] for name in ("ncpus", "mem", "time", "gpus")):
            raise wrong_call("with --script, only --queue and --qos can be given too")
        else:
            request = read_script(self._script(options["script"]), estimator.cluster)
            request.queue, request.qos = (
                options["queue"] or request.queue,
                options["qos"] or request.qos,
            )
        estimate = estimator.estimate(request)
        for remark in estimate.assumptions + [
            f"The queue would refuse this. {problem}" for problem in estimate.problems
        ]:
            self.warn(remark)
        if self.format == "json":
            self.stdout.write(export.to_json(estimate))
        elif not self.print_data(Estimate, [estimate]):
            self._print(
                estimate,
                [
                    other
                    for other in estimator.alternatives(request)
                    if other.queue != estimate.queue
                ],
            )

    def _script(self, path: str) -> str:
        try:
            with sys.stdin.buffer if path == "-" else Path(path).open("rb") as stream:
                return "\n".join(TextFile.of(stream.read(4 * MAX_SCRIPT_CHARACTERS + 4)).lines())
        except (OSError, SourceError) as error:
            raise CommandError(f"script: {error}") from None

    def _print(self, estimate: Estimate, others: list[Estimate]) -> None:
        shape = [
            counted(estimate.cores, "core"),
            *[counted(estimate.gpus, "GPU")] * bool(estimate.gpus),
        ]
        shape += [size(estimate.memory_bytes)] * bool(estimate.memory_bytes)
        price = money(estimate.cost, estimate.currency or "")
        self.say(f"{service_units_scaled(estimate.service_units)}{f' ({price})' * bool(price)}")
        self.say(
            f"for {', '.join(shape)} and {duration(estimate.hours * 3600)} in {estimate.queue}.\n\n"
        )
        self.say("\n".join(estimate.working))
        covered = estimate.memory_at_this_price_bytes
        self.say(
            f"{_CAUSES[estimate.charged_on]} the price"
            + (f", which covers up to {size(covered)}." if covered else ".")
        )
        if others:
            self.say(
                "\nIt also fits "
                + ", ".join(
                    f"{o.queue} ({service_units_scaled(o.service_units)})" for o in others[:5]
                )
                + "."
            )
