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
        """Print CSV or JSON if that was asked for. Otherwise return False, for the caller to print a table."""
        if self.format == "table":
            return False
        for piece in (
            export.json_list(rows) if self.format == "json" else export.csv_lines(row_type, rows)
        ):
            self.stdout.write(
                printable(piece.replace("\r\n", "\n")) if self.stdout.isatty() else piece, ending=""
            )
        return True

    def console(self) -> Console:
        return Console(file=self.stdout._out, width=80, highlight=False, markup=False, emoji=False)

    def print_table(self, headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> None:
        """Stream aligned columns. A heading that starts with > is aligned right."""
        cells = (
            [printable(cell or "").replace("\n", " ").replace("\t", " ") for cell in row]
            for row in rows
        )
        first = [[heading.removeprefix(">") for heading in headings], *islice(cells, ROWS_MEASURED)]
        widths = [
            min(max(map(cell_len, column)), MAX_CELL_WIDTH) for column in zip(*first, strict=True)
        ]
        for row in chain(first, cells):
            columns = zip(headings, row, widths, strict=True)
            padded = (
                cell.rjust(width) if name.startswith(">") else _fitted(cell, width)
                for name, cell, width in columns
            )
            self.stdout.write("  ".join(padded).rstrip())
        if len(first) == 1:
            self.warn("Nothing matches.")


def _fitted(cell: str, width: int) -> str:
    if cell_len(cell) > MAX_CELL_WIDTH:
        return set_cell_size(cell, MAX_CELL_WIDTH - 1) + "…"
    return cell + " " * (width - cell_len(cell))
