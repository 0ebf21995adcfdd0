import sys
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.management.base import wrong_call
from jobs.models import Cluster, User
from jobs.sources.errors import SourceError
from reports.cost import text
from reports.cost.estimate import Estimate, Estimator
from reports.cost.requests import JobRequest, typed_request
from reports.cost.scripts.reading import MAX_SCRIPT_CHARACTERS, read_script, script_text
from reports.display import export
from reports.management.base import ReportCommand

_SIZE_OPTIONS = ("ncpus", "nodes", "mem", "time", "gpus")
# A character takes up to four bytes. One character more shows that a script is too long.
_MAX_SCRIPT_BYTES = 4 * (MAX_SCRIPT_CHARACTERS + 1)


class Command(ReportCommand):
    help = "Estimate what a job will cost."

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("-q", "--queue", default="")
        parser.add_argument("-n", "--ncpus", metavar="CORES")
        parser.add_argument("--nodes", metavar="N", help="by default, as few as it fits on")
        parser.add_argument(
            "-m", "--mem", default="", help="in all, such as 60GB; GB and G are GiB"
        )
        parser.add_argument(
            "-t",
            "--time",
            default="",
            help="H[:MM[:SS]], so 2:30 is two and a half hours; by default, one hour",
        )
        parser.add_argument("--gpus", metavar="N")
        parser.add_argument("--qos", default="")
        parser.add_argument(
            "--script",
            metavar="FILE",
            help="read the request from a job script, or - for standard input",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        cluster = self.one_cluster(options["cluster"])
        request = _request(cluster, options)
        estimator = Estimator(cluster, User.operator())
        estimate = estimator.estimate(request)
        for warning in text.warnings(estimate):
            self.warn(warning)
        if self.format == "json":
            self.stdout.write(export.to_json(estimate))
        elif not self.print_data(Estimate, [estimate]):
            self.say(text.estimate_text(estimate, estimator.alternatives(request)))


def _request(cluster: Cluster, options: dict[str, Any]) -> JobRequest:
    sizes = {name: options[name] for name in _SIZE_OPTIONS}
    if options["script"]:
        if any(sizes.values()):
            raise wrong_call("with --script, only --queue and --qos can be given too")
        script = _text_of(options["script"])
        return read_script(script, cluster, queue=options["queue"], qos=options["qos"])
    if options["ncpus"] is None:
        raise wrong_call("ncpus: give the cores with -n, or a job script with --script")
    return typed_request(queue=options["queue"], qos=options["qos"], **sizes)


def _text_of(path: str) -> str:
    try:
        content = _bytes_of(path)
        return script_text(content)
    except (OSError, SourceError) as error:
        raise CommandError(f"script: {error}") from None


def _bytes_of(path: str) -> bytes:
    if path == "-":
        return sys.stdin.buffer.read(_MAX_SCRIPT_BYTES)
    with Path(path).open("rb") as file:
        return file.read(_MAX_SCRIPT_BYTES)
