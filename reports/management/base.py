"""What the report commands share: --cluster, --format, and printing."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.core.management.base import CommandError, CommandParser
from rich.console import Console

from jobs.management.base import PortalCommand, moment, printable, wrong_call
from reports.display import export
from reports.display.text_table import aligned_lines
from reports.errors import BadRequestError, NotReadyError


class ReportCommand(PortalCommand):
    has_period = False

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--cluster", help="by default, all of them")
        parser.add_argument("--format", choices=["table", "csv", "json"], default="table")
        if self.has_period:
            parser.add_argument(
                "--start",
                type=moment,
                metavar="DATE",
                help="in the cluster's zone; it may carry a time",
            )
            parser.add_argument("--end", type=moment, metavar="DATE", help="exclusive")

    def execute(self, *args: Any, **options: Any) -> Any:
        self.format = options["format"]
        try:
            return super().execute(*args, **options)
        except BadRequestError as error:
            raise wrong_call(str(error)) from None
        except NotReadyError as error:
            raise CommandError(f"{error} `hpcportal poll` finishes that.") from None

    def print_data(self, row_type: type, rows: Iterable[Any]) -> bool:
        """Print CSV or JSON if that was asked for. Otherwise return False, to call for a table."""
        if self.format == "json":
            pieces = export.json_list(rows)
        elif self.format == "csv":
            pieces = export.csv_lines(row_type, rows)
        else:
            return False
        for piece in pieces:
            # A file gets the exact text, and a terminal none that could steer it.
            if self.stdout.isatty():
                piece = printable(piece.replace("\r\n", "\n"))
            self.stdout.write(piece, ending="")
        return True

    def console(self) -> Console:
        return _Console(file=self.stdout._out, width=80, highlight=False, markup=False, emoji=False)

    def print_table(self, headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
        lines = aligned_lines(headings, rows)
        self.stdout.write(next(lines))
        is_empty = True
        for line in lines:
            self.stdout.write(line)
            is_empty = False
        if is_empty:
            self.warn("Nothing matches.")


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with a failure, though the reader has only had enough."""
        raise BrokenPipeError
