"""Judges the cells of unescaped text by the patterns of its columns."""

import re
import string
from dataclasses import dataclass, replace

from jobs.sources.parsing.layout import Layout, Row, Schema, wrong_width_cause
from jobs.sources.parsing.text import OVERLONG_CAUSE, OVERLONG_LINE
from jobs.sources.records import Refusal

MAX_SURPLUS_DELIMITERS = 200
# Fewer digits than this at the end of a name are too likely to be chance.
DIGITS_OF_TELLTALE_ID = 4


@dataclass(frozen=True)
class _Split:
    """One way of giving a record's first cells to its first columns."""

    unlikeliness: int = 0
    values: tuple[str, ...] = ()


class RecordShape:
    """What the records of one layout look like."""

    def __init__(self, schema: Schema, layout: Layout) -> None:
        columns = layout.columns
        self._schema = schema
        self._layout = layout
        self.width = len(columns)
        self.ends_in_text = columns[-1] in schema.free_text
        self._first_text_index = next(
            (index for index, name in enumerate(columns) if name in schema.free_text), self.width
        )
        self._figure_columns = {
            name
            for name in columns
            if name not in schema.free_text and not self._fits(name, "any-word")
        }
        self.id_index = None
        self.has_text_before_id = False
        if schema.id_column and schema.id_column in columns:
            self.id_index = columns.index(schema.id_column)
            self.has_text_before_id = self._first_text_index < self.id_index

    def is_open(self, cell_count: int) -> bool:
        """Whether a record of so many cells could have stopped at a line break in its text."""
        return self._first_text_index < cell_count < self.width

    def has_id(self, cells: list[str]) -> bool:
        index = self.id_index
        if index is None or len(cells) <= max(index, 1):
            return False
        id_column = self._schema.id_column
        if not self.has_text_before_id:
            return self._fits(id_column, cells[index])
        # Delimiters in that text may have moved the id to the right.
        return len(cells) >= self.width and any(
            self._fits(id_column, cell) for cell in cells[index:]
        )

    def begins_like_record(self, cells: list[str]) -> bool:
        if not self.has_id(cells):
            return False
        # The last cell of a short line may have been cut.
        return len(cells) >= self.width or self._all_fit(cells[:-1])

    def ends_like_record(self, cells: list[str]) -> bool:
        """Whether the last cells hold a time, a number or a state, just where a record has one."""
        from_the_end = zip(reversed(self._layout.columns), reversed(cells), strict=False)
        return any(
            cell and name in self._figure_columns and self._fits(name, cell)
            for name, cell in from_the_end
        )

    def is_whole_record(self, line: str) -> bool:
        cells = line.split(self._layout.delimiter)
        return self.begins_like_record(cells) and len(cells) == self.width and self._all_fit(cells)

    def mended(self, row: Row) -> Row | Refusal:
        """Return the row with one cell for each column, or the reason why it cannot have that."""
        if row.cells == [OVERLONG_LINE]:
            return Refusal(row.line, OVERLONG_CAUSE)
        if self._has_second_record(row.cells):
            return Refusal(row.line, "it is cut short, and another record follows on the same line")
        cells = self.fitted(row.cells)
        if cells is None:
            return Refusal(row.line, wrong_width_cause(len(row.cells), self.width))
        if self._layout.is_padded:
            cells = [cell.strip() for cell in cells]
        return replace(row, cells=cells)

    def fitted(self, cells: list[str]) -> list[str] | None:
        """Give surplus cells to the text columns, in the likeliest way that suits the others."""
        surplus = len(cells) - self.width
        if surplus == 0:
            return cells
        if surplus == -1 and self._layout.columns[-1] == "":
            # The header ends with the delimiter, as `sacct -p` has it, but this line does not.
            return [*cells, ""]
        if not 0 < surplus <= MAX_SURPLUS_DELIMITERS:
            return None
        splits = {0: _Split()}
        for name in self._layout.columns:
            splits = self._with_next_column(splits, name, cells)
        if len(cells) not in splits:
            return None
        return list(splits[len(cells)].values)

    def _with_next_column(
        self, splits: dict[int, _Split], name: str, cells: list[str]
    ) -> dict[int, _Split]:
        """Extend each split by a column. Of those that use as many cells, keep the likeliest."""
        rank = self._schema.free_text.get(name, 0)
        extended: dict[int, _Split] = {}
        for used, split in splits.items():
            later_columns = self.width - len(split.values) - 1
            most_used = len(cells) - later_columns if rank else used + 1
            for now_used in range(used + 1, most_used + 1):
                unlikeliness = split.unlikeliness + rank * (now_used - used - 1)
                if now_used in extended and extended[now_used].unlikeliness <= unlikeliness:
                    continue
                value = self._layout.delimiter.join(cells[used:now_used])
                if self._fits(name, value):
                    extended[now_used] = _Split(unlikeliness, (*split.values, value))
        return extended

    def _has_second_record(self, cells: list[str]) -> bool:
        """Whether the line ends in a whole record, with an id as long as the first one's."""
        if self.id_index != 0 or len(cells) <= self.width:
            return False
        first_id = cells[0]
        second_id, *rest = cells[-self.width :]
        digits = len(first_id) - len(first_id.lstrip(string.digits))
        if not re.search(rf"\d{{{digits}}}([_+.]\S+)?$", second_id[-100:]):
            return False
        # A name such as "run1|a" ends in a digit by chance, but it never displaces a figure.
        lost_columns = self._layout.columns[1 : len(cells) - self.width]
        has_lost_figures = not self._figure_columns.isdisjoint(lost_columns)
        is_beyond_chance = digits >= DIGITS_OF_TELLTALE_ID or has_lost_figures
        return is_beyond_chance and self._all_fit([first_id, *rest])

    def _all_fit(self, cells: list[str]) -> bool:
        return all(map(self._fits, self._layout.columns, cells))

    def _fits(self, column: str, cell: str) -> bool:
        pattern = self._schema.patterns.get(column)
        return pattern is None or pattern.fullmatch(cell.strip()) is not None
