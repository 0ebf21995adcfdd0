"""What some runs were charged, and how much of that advice would have saved or did save."""

from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Charges:
    """None is not known."""

    runs: int = 0
    service_units: float | None = None
    unused_service_units: float | None = None
    avoidable_service_units: float | None = None
    saved_service_units: float = 0
    # The cuts that were first run among them, and those of the cuts that killed a run.
    cuts: int = 0
    fatal_cuts: int = 0


def total_of(parts: Iterable[Charges]) -> Charges:
    parts = list(parts)
    return Charges(
        runs=sum(part.runs for part in parts),
        service_units=sum_of_known(part.service_units for part in parts),
        unused_service_units=sum_of_known(part.unused_service_units for part in parts),
        avoidable_service_units=sum_of_known(part.avoidable_service_units for part in parts),
        saved_service_units=sum(part.saved_service_units for part in parts),
        cuts=sum(part.cuts for part in parts),
        fatal_cuts=sum(part.fatal_cuts for part in parts),
    )


def sum_of_known(amounts: Iterable[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    if not known:
        return None
    return sum(known)
