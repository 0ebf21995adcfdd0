"""What the name of a GPU model tells of it. The figures are from NVIDIA's data sheets."""

import re
from functools import lru_cache
from typing import NamedTuple


class _Card(NamedTuple):
    # Where a card is sold in several forms, these are of the least.
    rated_watts: int
    gigabytes: int


_CARDS = {
    "p100": _Card(250, 12),
    "v100": _Card(250, 16),
    "t4": _Card(70, 16),
    "a10": _Card(150, 24),
    "a30": _Card(165, 24),
    "a40": _Card(300, 48),
    "a100": _Card(250, 40),
    "l4": _Card(72, 24),
    "l40": _Card(300, 48),
    "l40s": _Card(350, 48),
    "h100": _Card(350, 80),
    "h200": _Card(600, 141),
}
_MIG_SLICE = re.compile(r"(?<!\d)(?P<slices>[1-7])g\.\d+gb")
_GIGABYTES = re.compile(r"(?<![a-z\d])(\d{1,3})gb?(?![a-z.])")
SLICES_OF_A_CARD = 7


def is_slice(model: str) -> bool:
    return bool(_MIG_SLICE.search(model.lower()))


def share_of_card(model: str) -> float:
    mig_slice = _MIG_SLICE.search(model.lower())
    return int(mig_slice["slices"]) / SLICES_OF_A_CARD if mig_slice else 1


def rated_watts(model: str) -> int | None:
    card = _card_named(model)
    return card.rated_watts if card else None


@lru_cache(maxsize=256)
def least_memory_bytes(model: str) -> int | None:
    stated = _GIGABYTES.findall(model.lower())
    if stated:
        return int(stated[-1]) * 10**9
    card = _card_named(model)
    return card.gigabytes * 10**9 if card else None


def _card_named(model: str) -> _Card | None:
    words = re.split(r"[^a-z\d]+", model.lower())
    return next((_CARDS[word] for word in words if word in _CARDS), None)
