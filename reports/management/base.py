"""What the report commands share: --cluster, --format, and printing."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice
from typing import Any

from django.core.management.base import CommandParser
from rich.cells import cell_len, set_cell_size
from rich.console import Console

from jobs.management.base import PortalCommand, moment, printable, wrong_call
from reports.display import export
from reports.errors import BadRequestError

MAX_CELL_WIDTH = 40
ROWS_MEASURED = 1000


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
        return Console(file=self.stdout._out, width=80, highlight=False, markup=False, emoji=False)

    def print_table(self, headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
        """Stream aligned columns. A heading that starts with > is aligned right."""
        lines = ([_on_one_line(cell) for cell in row] for row in rows)
        first_lines = list(islice(lines, ROWS_MEASURED))
        titles = [heading.removeprefix(">") for heading in headings]
        columns = zip(titles, *first_lines, strict=True)
        widths = [min(max(map(cell_len, column)), MAX_CELL_WIDTH) for column in columns]
        aligners = [str.rjust if heading.startswith(">") else _left_aligned for heading in headings]
        for line in chain([titles], first_lines, lines):
            cells = zip(aligners, line, widths, strict=True)
            padded = [align(cell, width) for align, cell, width in cells]
            self.stdout.write("  ".join(padded).rstrip())
        if not first_lines:
            self.warn("Nothing matches.")


def _on_one_line(cell: str | None) -> str:
    return printable(cell or "").replace("\n", " ").replace("\t", " ")


def _left_aligned(cell: str, width: int) -> str:
    """Widths are in the terminal's cells, of which some characters take two."""
    if cell_len(cell) > MAX_CELL_WIDTH:
        return set_cell_size(cell, MAX_CELL_WIDTH - 1) + "…"
    return cell + " " * (width - cell_len(cell))
