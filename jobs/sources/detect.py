"""Tells from its content what kind of file this is."""

from collections.abc import Iterator
from typing import Protocol
from zoneinfo import ZoneInfo

from jobs.sources.errors import SourceError
from jobs.sources.gridengine import GridEngineLog
from jobs.sources.parsing.layout import is_slurm_error
from jobs.sources.parsing.text import TextFile
from jobs.sources.pbs import PbsLog
from jobs.sources.records import ReadOptions, Record, Scheduler
from jobs.sources.slurm.sacct import SacctText
from jobs.sources.slurm.sacct_fields import EXPORT_COMMAND
from jobs.sources.slurm.sacct_json import SacctJson, starts_as_json
from jobs.sources.slurm.sacctmgr import Listing


class Reader(Protocol):
    scheduler: Scheduler

    def clusters(self) -> list[str]:
        """Return the clusters that the file names, if it names any."""

    def read(self, zone: ZoneInfo, only_cluster: str = "") -> Iterator[Record]: ...


def reader_for(file: TextFile, options: ReadOptions) -> Reader | None:
    """Return the reader, or None for a file with nothing in it."""
    if file.is_blank:
        return None
    if starts_as_json(file):
        return GridEngineLog.recognise(file, options) or SacctJson(file)
    # sacct's text is tried first, as a job's name can hold a line that looks like anything.
    for kind in (SacctText, Listing, GridEngineLog, PbsLog):
        if reader := kind.recognise(file, options):
            return reader
    if slurm_error := next(filter(is_slurm_error, file.head), None):
        raise SourceError(f"there is no header, and Slurm wrote {slurm_error[:200]!r}")
    raise SourceError(
        "this is not sacct output with a header, a sacctmgr listing of associations, events or "
        "reservations, or a PBS or Grid Engine log. For sacct output with no header, name its "
        f"columns with --fields. Or export with\n  {EXPORT_COMMAND}"
    )
