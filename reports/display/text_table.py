"""Tables for a terminal."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from rich.cells import cell_len, set_cell_size

from jobs.management.base import printable

MAX_CELL_WIDTH = 40
ROWS_MEASURED = 1000


def aligned_lines(headings: Sequence[str], rows: Iterable[Sequence[str | None]]) -> Iterator[str]:
    """Stream the headings and then the rows. A heading that starts with > is aligned right."""
    lines = ([_on_one_line(cell) for cell in row] for row in rows)
    first_lines = list(islice(lines, ROWS_MEASURED))
    titles = [heading.removeprefix(">") for heading in headings]
    columns = zip(titles, *first_lines, strict=True)
    widths = [min(max(map(cell_len, column)), MAX_CELL_WIDTH) for column in columns]
    aligners = [str.rjust if heading.startswith(">") else _left_aligned for heading in headings]
    for line in chain([titles], first_lines, lines):
        cells = zip(aligners, line, widths, strict=True)
        padded = [align(cell, width) for align, cell, width in cells]
        yield "  ".join(padded).rstrip()


def _on_one_line(cell: str | None) -> str:
    return printable(cell or "").replace("\n", " ").replace("\t", " ")


def _left_aligned(cell: str, width: int) -> str:
    """Widths are in the terminal's cells, of which some characters take two."""
    if cell_len(cell) > MAX_CELL_WIDTH:
        return set_cell_size(cell, MAX_CELL_WIDTH - 1) + "…"
    return cell + " " * (width - cell_len(cell))
