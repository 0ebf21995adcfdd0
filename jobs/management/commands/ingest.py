import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from jobs.management.base import SOME_REFUSED, PortalCommand, printable, wrong_call
from jobs.models import Cluster
from jobs.sources.detect import Reader, reader_for
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import ReadOptions, Refusal
from jobs.storing import sql, upkeep
from jobs.storing.loading import adopt_scheduler, load
from jobs.storing.runs import Counts
from jobs.storing.table import BATCH_RUNS

MAX_REFUSALS_SHOWN = 100


class Command(PortalCommand):
    help = "Load sacct text or JSON, sacctmgr listings, or PBS or Grid Engine logs."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "paths",
            nargs="+",
            metavar="PATH",
            help="files (gzipped too), folders, or - for standard input",
        )
        parser.add_argument("--cluster", help="the cluster to load into; it is made if new")
        parser.add_argument("--timezone", help="the cluster's time zone, such as Europe/Berlin")
        parser.add_argument(
            "--fields",
            default="",
            metavar="A,B",
            help="the columns of sacct text that has no header",
        )
        parser.add_argument(
            "--delimiter",
            default="",
            help="what separates the columns, if not told from the header",
        )
        parser.add_argument(
            "--date-order",
            choices=["dmy", "mdy"],
            default="",
            help="how to read a date such as 01/02/2026",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        self.options, self.counts = options, Counts()
        self.touched: dict[int, Cluster] = {}
        paths, unreadable = self._files(options["paths"]), 0
        with Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as self.progress:
            for path in paths:
                try:
                    with _opened(path) as file:
                        self._load(path, file)
                except (SourceError, OSError) as error:
                    unreadable += 1
                    self.warn(f"{path}: {error.strerror if isinstance(error, OSError) else error}")
        for cluster in self.touched.values():
            upkeep.catch_up(cluster)
        if self.counts.new >= BATCH_RUNS:
            sql.refresh_statistics()
        self.say(str(self.counts))
        if self.counts.without_cores:
            self.warn(
                f"{self.counts.without_cores:,} runs give no cores, so usage and charges leave them out."
            )
        if unreadable or self.counts.refused:
            stored = self.counts.runs or self.counts.listed
            what = (
                f"{unreadable} of {len(paths)} files could not be read"
                if unreadable
                else "some records were refused"
            )
            raise CommandError(
                f"{what}; {'the rest is' if stored else 'nothing was'} stored",
                returncode=SOME_REFUSED if stored else 1,
            )

    def warn(self, message: str) -> None:
        if hasattr(self, "progress") and self.progress.live.is_started:
            self.progress.console.out(printable(message), highlight=False)
        else:
            super().warn(message)

    def _files(self, names: list[str]) -> list[str]:
        files = []
        for name in names:
            if Path(name).is_dir():
                inside = (path for path in sorted(Path(name).rglob("*")) if path.is_file())
                files += [
                    str(p)
                    for p in inside
                    if not any(part.startswith(".") for part in p.relative_to(name).parts)
                ]
            elif name == "-" or Path(name).exists():
                files.append(name)
            else:
                raise CommandError(f"{name}: there is no such file or folder")
        return files

    def _reader(self, file: TextFile, defaults: ReadOptions) -> Reader | None:
        fields = tuple(filter(None, self.options["fields"].replace("|", ",").split(",")))
        delimiter = self.options["delimiter"].replace("\\t", "\t")
        return reader_for(
            file,
            replace(
                defaults, fields=fields, delimiter=delimiter, date_order=self.options["date_order"]
            ),
        )

    def _load(self, path: str, file: TextFile) -> None:
        reader = self._reader(file, ReadOptions())
        if reader is None:
            self.warn(f"{path}: the file is empty")
            return
        named = reader.clusters()
        bar = self.progress.add_task(escape(printable(Path(path).name)), total=file.size_bytes)
        reported: set[Refusal] = set()

        def report(refusal: Refusal) -> None:
            if refusal in reported:
                self.counts.refused -= 1  # a file of several clusters is read once for each
            elif self.counts.refused <= MAX_REFUSALS_SHOWN:
                reported.add(refusal)
                self.warn(f"{path}:{refusal.line}: {refusal.cause}".replace(":0: ", ": "))
            elif self.counts.refused == MAX_REFUSALS_SHOWN + 1:
                self.warn("Further refusals are counted but not shown.")

        for name in named if len(named) > 1 else [self._cluster_name(named, reader)]:
            cluster = self.cluster_made_if_new(
                name, self.options["timezone"], scheduler=reader.scheduler.value
            )
            self.touched[cluster.pk] = cluster
            if cluster.rollups_are_stale:
                upkeep.catch_up(
                    cluster
                )  # runs that were read in the old zone must move, to be known again
            if reader.scheduler != "slurm":
                reader = self._reader(file, cluster.read_options) or reader
            adopt_scheduler(cluster, reader)
            records = reader.read(cluster.zone, name if len(named) > 1 else "")
            load(
                cluster,
                records,
                self.counts,
                report,
                lambda: self.progress.update(bar, completed=file.position_bytes),
            )
        self.progress.remove_task(bar)

    def _cluster_name(self, named: list[str], reader: Reader) -> str:
        if name := self.options["cluster"] or next(iter(named), None):
            return str(name)
        known = list(Cluster.objects.values_list("name", flat=True))
        if len(known) > 1:
            raise wrong_call(
                f"the file does not name its cluster. Say which with --cluster: {', '.join(known)}"
            )
        return known[0] if known else reader.scheduler.value


@contextmanager
def _opened(path: str) -> Iterator[TextFile]:
    with sys.stdin.buffer if path == "-" else Path(path).open("rb") as stream:
        if stream.seekable():
            yield TextFile(stream)
            return
        # Telling a file's kind, clusters and date order can take more than one reading.
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield TextFile(copy)
