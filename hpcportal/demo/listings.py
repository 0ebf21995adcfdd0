"""Sample text in the form that the schedulers' commands print, for the real readers to read."""

from collections.abc import Iterable, Mapping, Sequence

from hpcportal.demo.cast import Habit
from jobs.sources.parsing.text import TextFile

Row = Mapping[str, object]


def text_file(lines: Iterable[str]) -> TextFile:
    return TextFile.of("".join(f"{line}\n" for line in lines))


def table(rows: Sequence[Row]) -> TextFile:
    """The first row names every column. A later row leaves out those that are blank."""
    if not rows:
        return text_file([])
    columns = list(rows[0])
    # A listing can have two columns of one name, which a trailing blank tells apart here.
    lines = ["|".join(column.strip() for column in columns)]
    lines.extend("|".join(str(row.get(column, "")) for column in columns) for row in rows)
    return text_file(lines)


def tres_of(habit: Habit) -> str:
    partition = habit.partition
    gib = habit.node_memory_gib * habit.nodes
    billing = (
        habit.cores * partition.core_weight
        + gib * partition.gib_weight
        + habit.gpus * partition.gpu_weight
    )
    tres = f"billing={int(billing)},cpu={habit.cores},mem={gib}G,node={habit.nodes}"
    if habit.gpus:
        tres += f",gres/gpu:a100={habit.gpus},gres/gpu={habit.gpus}"
    return tres
