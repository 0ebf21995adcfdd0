"""Figures as people read them. Each has one spelling, on pages, in notes and in the terminal."""

import math
from decimal import Decimal

from jobs.figures.currency import with_currency
from jobs.units import GIB

UNKNOWN = "–"
_STATE_WORDS = {
    "TIMEOUT": "Timed out",
    "NODE_FAIL": "Node failed",
    "BOOT_FAIL": "Boot failed",
    "RESIZING": "Resized",
}


def number(value: float | None) -> str:
    """Keep about two figures of a small number, and all the whole part of a large one."""
    if value is None:
        return UNKNOWN
    magnitude = abs(value)
    if 0 < magnitude < 0.005:
        return "<0.01"
    if magnitude >= 9.95:
        return f"{value:,.0f}"
    decimals = 1 if magnitude >= 0.995 else 2
    return f"{value:.{decimals}f}".rstrip("0").rstrip(".")


def counted(amount: float | None, noun: str) -> str:
    """Return "1 run" or "2 runs"."""
    digits = number(amount)
    if digits == "1":
        return f"1 {noun}"
    if noun == "person":
        return f"{digits} people"
    return f"{digits} {noun}s"


def percent(fraction: float | None) -> str:
    if fraction is None:
        return UNKNOWN
    # Python's own rounding would take a half to the nearest even number.
    return f"{math.floor(fraction * 100 + 0.5):,}%"


def growth(fraction: float | None) -> str:
    """Return "up 12%" or "down 3%", or nothing if there is nothing to compare with."""
    if fraction is None:
        return ""
    return _change(fraction, percent(abs(fraction)))


def points_gained(difference: float | None) -> str:
    """From 40% to 45% is "up 5 points"."""
    if difference is None:
        return ""
    return _change(difference, counted(math.floor(abs(difference) * 100 + 0.5), "point"))


def _change(fraction: float, amount: str) -> str:
    if abs(fraction) < 0.005:
        return "no change"
    if fraction > 0:
        return f"up {amount}"
    return f"down {amount}"


def size(byte_count: float | None) -> str:
    if byte_count is None:
        return UNKNOWN
    # Only a request is so round, and it is given exactly, as in the lines to paste.
    if GIB <= byte_count < 100 * GIB and byte_count % (GIB // 4) == 0:
        return f"{byte_count / GIB:g} GiB"
    amount = byte_count
    for unit in ("B", "KiB", "MiB", "GiB", "TiB"):
        if amount < 1023.5:
            return f"{number(amount)} {unit}"
        amount /= 1024
    return f"{number(amount)} PiB"


def energy(kwh: float | None) -> str:
    if kwh is None:
        return UNKNOWN
    if kwh < 0.0995:
        return f"{number(kwh * 1000)} Wh"
    if kwh < 100_000:
        return f"{number(kwh)} kWh"
    return f"{number(kwh / 1000)} MWh"


def carbon(kilograms: float | None) -> str:
    if kilograms is None:
        return UNKNOWN
    if kilograms < 0.995:
        return f"{number(kilograms * 1000)} g CO₂e"
    if kilograms < 10_000:
        return f"{number(kilograms)} kg CO₂e"
    return f"{number(kilograms / 1000)} t CO₂e"


def duration(seconds: float | None) -> str:
    """Give the two largest units that matter: "4 min 10 s", "6 h 12 min" or "3 d 2 h"."""
    if seconds is None:
        return UNKNOWN
    whole_seconds = max(round(seconds), 0)
    if whole_seconds < 60:
        return f"{whole_seconds} s"
    if whole_seconds < 5 * 60:
        return _in_two_units(whole_seconds, 60, "min", "s")
    minutes = round(whole_seconds / 60)
    if minutes < 48 * 60:
        return _in_two_units(minutes, 60, "h", "min")
    return _in_two_units(round(whole_seconds / 3600), 24, "d", "h")


def _in_two_units(amount: int, small_per_large: int, large_unit: str, small_unit: str) -> str:
    large, small = divmod(amount, small_per_large)
    parts = []
    if large:
        parts.append(f"{large:,} {large_unit}")
    if small:
        parts.append(f"{small} {small_unit}")
    return " ".join(parts)


def clock(seconds: float) -> str:
    """As a scheduler reads a duration: 36:00:00."""
    whole = int(seconds)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def hours(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    return number(seconds / 3600)


def service_units(amount: float | None) -> str:
    if amount is None:
        return UNKNOWN
    return f"{number(amount)} SU"


def service_units_scaled(amount: float) -> str:
    """As NCI writes them: 90 SU, 6.5 KSU, 1.2 MSU."""
    if amount < 999.5:
        return service_units(amount)
    if amount < 999_950:
        return f"{amount / 1e3:.1f} KSU"
    if amount < 999_950_000:
        return f"{amount / 1e6:.1f} MSU"
    return f"{amount / 1e9:,.1f} GSU"


def money(amount: float | None, currency: str) -> str:
    if amount is None or not currency:
        return ""
    decimals = 0 if amount >= 1000 else 2
    return with_currency(f"{amount:,.{decimals}f}", currency)


def to_the_cent(amount: Decimal | None, currency: str | None = None) -> str:
    """For a bill, on which nothing may be shortened."""
    if amount is None:
        return ""
    return with_currency(f"{amount:,.2f}", currency or "")


def from_micro(amount: int | None) -> float | None:
    if amount is None:
        return None
    return amount / 1e6


def state_word(state: str) -> str:
    return _STATE_WORDS.get(state) or state.replace("_", " ").capitalize()
