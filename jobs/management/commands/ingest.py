import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from django.core.management.base import CommandError, CommandParser

from jobs.management.base import SOME_REFUSED, PortalCommand, printable, wrong_call
from jobs.models import Cluster
from jobs.sources.detect import Reader, reader_for
from jobs.sources.errors import SourceError
from jobs.sources.gridengine import GridEngineLog
from jobs.sources.parsing.dates import DAY_FIRST, MONTH_FIRST
from jobs.sources.parsing.text import LOST_LETTER, LOST_LETTER_CAUSE, TextFile
from jobs.sources.read_ahead import read_ahead
from jobs.sources.records import AssociationLine, ReadOptions, Record, Refusal, Run, Scheduler
from jobs.sources.slurm.sacct import SacctText
from jobs.storing import sql, upkeep
from jobs.storing.corrections import Origin
from jobs.storing.loading import load, reading
from jobs.storing.runs import Counts
from jobs.storing.table import BATCH_RUNS

MAX_REFUSALS_SHOWN = 100
MIN_READ_AHEAD_BYTES = 2**21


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
            choices=[DAY_FIRST, MONTH_FIRST],
            default="",
            help="how to read a date such as 01/02/2026",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        self._options = options
        self._counts = Counts()
        self._garbled_job_id = ""
        self._loaded_clusters: dict[int, Cluster] = {}
        paths = _files_named(options["paths"])
        unreadable = [path for path in paths if not self._try_to_load(path)]
        for cluster in self._loaded_clusters.values():
            upkeep.catch_up(cluster)
        if self._counts.new >= BATCH_RUNS:
            sql.refresh_statistics()

        self.say(str(self._counts))
        if runs := self._counts.without_cores:
            self.warn(f"{runs:,} runs give no cores, so usage and charges leave them out.")
        if runs := self._counts.with_other_end:
            self.warn(
                f"{runs:,} runs keep the end that was stored, as the file is older or seems cut by "
                "`sacct -T`. To take its ends, remove those runs in the admin and load it again."
            )
        if self._garbled_job_id:
            self.warn(f"The name of job {self._garbled_job_id} {LOST_LETTER_CAUSE}.")
        if unreadable:
            raise self._failure(f"{len(unreadable)} of {len(paths)} files could not be read")
        if self._counts.refused:
            raise self._failure("some records were refused")

    def _failure(self, problem: str) -> CommandError:
        if self._counts.runs or self._counts.listed:
            return CommandError(f"{problem}; the rest is stored", returncode=SOME_REFUSED)
        return CommandError(f"{problem}; nothing was stored")

    def _try_to_load(self, path: str) -> bool:
        try:
            with _opened(path) as file:
                self._load_file(path, file)
        except SourceError as error:
            self.warn(f"{path}: {error}")
            return False
        except OSError as error:
            self.warn(f"{path}: {error.strerror}")
            return False
        return True

    def _load_file(self, path: str, file: TextFile) -> None:
        reader = self._reader(file, ReadOptions())
        if reader is None:
            self.warn(f"{path}: the file is empty")
            return
        refusals = _Refusals(path, self._counts)
        origin = Origin(written_at=_written_at(path))
        try:
            with _progress_bar(path, file) as show_progress:
                for name, only_cluster in self._destinations(reader):
                    cluster = self._prepared_cluster(name, reader.scheduler)
                    with self._records(file, reader, cluster, only_cluster) as records:
                        legible = self._legible(records)
                        load(cluster, legible, self._counts, refusals.note, show_progress, origin)
                    refusals.start_another_reading()
        finally:
            for message in refusals.messages:
                self.warn(message)

    @contextmanager
    def _records(
        self, file: TextFile, reader: Reader, cluster: Cluster, only_cluster: str
    ) -> Iterator[Iterator[Record]]:
        if reader.scheduler != Scheduler.SLURM:
            # How a log is read depends on the cluster's settings.
            reader = self._reader(file, cluster.read_options) or reader
        # Another process can neither hand back PBS's open jobs, nor leave the file fit to reread.
        can_read_ahead = isinstance(reader, SacctText | GridEngineLog) and not only_cluster
        with reading(cluster, reader, only_cluster) as records:
            if can_read_ahead and file.size_bytes >= MIN_READ_AHEAD_BYTES:
                records = read_ahead(records, BATCH_RUNS)
            yield records

    def _legible(self, records: Iterator[Record]) -> Iterator[Record]:
        """Refuse what would be charged to a garbled name. A job's own name costs no run."""
        for record in records:
            if isinstance(record, Run | AssociationLine):
                if LOST_LETTER in record.user + record.account + record.queue:
                    names = [name for name in (record.user, record.account, record.queue) if name]
                    yield Refusal(0, f"{' / '.join(names)[:200]} {LOST_LETTER_CAUSE}")
                    continue
                if isinstance(record, Run) and LOST_LETTER in record.name:
                    self._garbled_job_id = record.job_id
            yield record

    def _reader(self, file: TextFile, settings: ReadOptions) -> Reader | None:
        fields = self._options["fields"].replace("|", ",").split(",")
        options = replace(
            settings,
            fields=tuple(filter(None, fields)),
            delimiter=self._options["delimiter"].replace("\\t", "\t"),
            date_order=self._options["date_order"],
        )
        return reader_for(file, options)

    def _destinations(self, reader: Reader) -> list[tuple[str, str]]:
        """Return each cluster to load into, with the name that picks its records, or "" for all."""
        named = reader.clusters()
        if len(named) > 1:
            return [(name, name) for name in named]
        if self._options["cluster"]:
            return [(self._options["cluster"], "")]
        known = named or list(Cluster.objects.values_list("name", flat=True))
        if len(known) > 1:
            raise wrong_call(
                f"the file does not name its cluster. Say which with --cluster: {', '.join(known)}"
            )
        return [(known[0] if known else reader.scheduler.value, "")]

    def _prepared_cluster(self, name: str, scheduler: Scheduler) -> Cluster:
        timezone = self._options["timezone"]
        cluster = self.cluster_made_if_new(name, timezone, scheduler=scheduler.value)
        self._loaded_clusters[cluster.pk] = cluster
        if cluster.rollups_are_stale:
            # Runs that were read in the old zone must move first, to be known again.
            upkeep.catch_up(cluster)
        return cluster


class _Refusals:
    """The refusals of one file, which is read once for each cluster that it holds."""

    def __init__(self, path: str, counts: Counts) -> None:
        self.messages: list[str] = []
        self._path = path
        self._counts = counts
        self._in_this_reading: set[int] = set()
        self._in_earlier_readings: set[int] = set()

    def note(self, refusal: Refusal) -> None:
        if hash(refusal) in self._in_earlier_readings:
            self._counts.refused -= 1
            return
        self._in_this_reading.add(hash(refusal))
        if self._counts.refused <= MAX_REFUSALS_SHOWN:
            place = f"{self._path}:{refusal.line}" if refusal.line else self._path
            self.messages.append(f"{place}: {refusal.cause}")
        elif self._counts.refused == MAX_REFUSALS_SHOWN + 1:
            self.messages.append("Further refusals are counted but not shown.")

    def start_another_reading(self) -> None:
        self._in_earlier_readings |= self._in_this_reading


def _files_named(names: list[str]) -> list[str]:
    files: list[str] = []
    for name in names:
        if Path(name).is_dir():
            files.extend(_files_in(Path(name)))
        elif name == "-" or Path(name).exists():
            files.append(name)
        else:
            raise CommandError(f"{name}: there is no such file or folder")
    return files


def _files_in(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*")):
        is_hidden = any(part.startswith(".") for part in path.relative_to(folder).parts)
        if path.is_file() and not is_hidden:
            yield str(path)


def _written_at(path: str) -> int | None:
    if path == "-":
        return None
    return int(Path(path).stat().st_mtime)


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


@contextmanager
def _progress_bar(path: str, file: TextFile) -> Iterator[Callable[[], None]]:
    """Yield a function that shows how much of the file has been read, if anyone is watching."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    # Importing these takes as long as loading a few thousand jobs.
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, auto_refresh=False) as progress:
        bar = progress.add_task(escape(printable(Path(path).name)), total=file.size_bytes)
        yield lambda: progress.update(bar, completed=file.position_bytes, refresh=True)
