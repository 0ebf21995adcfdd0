"""Figures as people read them. Each has one spelling, on pages, in notes and in the terminal."""

import math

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
    if 0 < abs(value) < 0.005:
        return "<0.01"
    decimals = 0 if abs(value) >= 9.95 else 1 if abs(value) >= 0.995 else 2
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def counted(amount: float | None, noun: str) -> str:
    return f"{number(amount)} {noun}{'' if number(amount) == '1' else 's'}"


def percent(fraction: float | None) -> str:
    return UNKNOWN if fraction is None else f"{math.floor(fraction * 100 + 0.5):,}%"


def size(byte_count: float | None) -> str:
    if byte_count is None:
        return UNKNOWN
    units = ("B", "KiB", "MiB", "GiB", "TiB", "PiB")
    power = next((power for power in range(5) if byte_count < 1023.5 * 1024**power), 5)
    return f"{number(byte_count / 1024**power)} {units[power]}"


def duration(seconds: float | None) -> str:
    if seconds is None:
        return UNKNOWN
    whole = max(round(seconds), 0)
    if whole < 60:
        return f"{whole} s"
    if whole < 300:
        parts = [(whole // 60, "min"), (whole % 60, "s")]
    elif (minutes := round(whole / 60)) < 48 * 60:
        parts = [(minutes // 60, "h"), (minutes % 60, "min")]
    else:
        days, hours = divmod(round(whole / 3600), 24)
        parts = [(days, "d"), (hours, "h")]
    return " ".join(f"{amount:,} {unit}" for amount, unit in parts if amount)


def clock(seconds: float) -> str:
    """As a scheduler reads a duration: 36:00:00."""
    whole = int(seconds)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02}"


def hours(seconds: float | None) -> str:
    return number(None if seconds is None else seconds / 3600)


def service_units(amount: float | None) -> str:
    return UNKNOWN if amount is None else f"{number(amount)} SU"


def service_units_scaled(amount: float) -> str:
    """As NCI writes them: 90 SU, 6.5 KSU, 1.2 MSU."""
    power = next(
        (power for power, below in enumerate((999.5, 999_950, 999_950_000)) if amount < below), 3
    )
    return f"{amount / 1000**power:,.1f} {' KMG'[power]}SU" if power else service_units(amount)


def money(amount: float | None, currency: str) -> str:
    if amount is None or not currency:
        return ""
    digits = f"{amount:,.0f}" if amount >= 1000 else f"{amount:,.2f}"
    return f"{digits} {currency}" if currency.isalpha() else f"{currency}{digits}"


def from_micro(amount: int | None) -> float | None:
    return None if amount is None else amount / 1e6


def state_word(state: str) -> str:
    return _STATE_WORDS.get(state) or state.replace("_", " ").capitalize()
