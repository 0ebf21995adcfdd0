"""Where a currency stands beside an amount."""

from decimal import Decimal


def with_currency(amount: Decimal | str, currency: str) -> str:
    """Put a code such as EUR after the amount, and a sign such as $ before it."""
    digits = str(amount)
    if currency.isalpha():
        return f"{digits} {currency}"
    if digits.startswith("-"):
        return f"-{currency}{digits.removeprefix('-')}"
    return f"{currency}{digits}"
