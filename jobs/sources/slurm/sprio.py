"""What each waiting job's priority is made of, from sprio."""

from dataclasses import dataclass
from functools import lru_cache

from jobs.sources.parsing import table
from jobs.sources.parsing.text import TextFile
from jobs.sources.slurm import tres

# These have no widths, because sprio cuts values to fit them.
POINTS_FIELDS = "%i %r %Y %S %A %B %F %J %P %Q %N %T".split()
FACTOR_FIELDS = "%i %r %y %a %b %f %j %p %q %t".split()
# The name of the QOS, which sprio has from 23.02.
QOS_FIELD = "%n"

# Our name for each term of a priority, and the heading that sprio gives it.
_HEADINGS = {
    "age": "age",
    "assoc": "assoc",
    "fairshare": "fairshare",
    "job_size": "jobsize",
    "partition": "partition2",
    "qos": "qos",
    "site": "site",
    "nice": "nice",
}
TERMS = tuple(_HEADINGS)
_SPRIO = table.Schema(lambda names: "jobid" in names and names.count("partition") == 2)


@dataclass(slots=True)
class PriorityLine:
    """One row of sprio: points, factors from 0 to 1, or weights, according to how it was called."""

    job_id: str
    queue: str
    qos: str
    priority: float
    terms: dict[str, float]
    tres: dict[str, float]


@dataclass(frozen=True)
class Priorities:
    points: list[PriorityLine]
    factors: list[PriorityLine]
    weights: PriorityLine | None


def read_priorities(points: TextFile, factors: TextFile, weights: TextFile) -> Priorities:
    weight_lines = _read_sprio(weights)
    return Priorities(
        points=_read_sprio(points),
        factors=_read_sprio(factors),
        weights=weight_lines[0] if weight_lines else None,
    )


def _read_sprio(file: TextFile) -> list[PriorityLine]:
    return [_priority_line(row) for row in table.complete_rows(file, _SPRIO)]


def _priority_line(row: dict[str, str]) -> PriorityLine:
    terms = {}
    for term, heading in _HEADINGS.items():
        if text := row.get(heading, "").strip():
            terms[term] = float(text)
    return PriorityLine(
        job_id=row["jobid"].strip(),
        queue=row["partition"],
        qos=row.get("qosname", ""),
        priority=float(row["priority"].strip() or 0),
        terms=terms,
        tres=_tres_terms(row["tres"]),
    )


@lru_cache(maxsize=4096)
def _tres_terms(text: str) -> dict[str, float]:
    return {name.lower(): float(value) for name, value in tres.pairs(text).items()}
