"""Adds charges up into a statement's lines, and rounds their money.

Money is rounded once, for each account. Its cents are then shared out among its members, and each
member's among their jobs, so that every grouping adds up to the same.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from operator import attrgetter
from typing import Literal

from reports.billing.charges import Charge

Grouping = Literal["account", "user", "job"]
MICROS_PER_CENT = 10_000
PRICE_DECIMALS = 6


@dataclass(slots=True)
class StatementLine:
    """The charges of one account, member or job."""

    name: str
    charges: list[Charge]
    cost_micros: int
    cents: int = 0
    parts: list["StatementLine"] = field(default_factory=list)

    @classmethod
    def sum_of(cls, lines: Sequence["StatementLine"]) -> "StatementLine":
        return cls(
            name="",
            charges=[charge for line in lines for charge in line.charges],
            cost_micros=sum(line.cost_micros for line in lines),
            cents=sum(line.cents for line in lines),
        )

    def own_micro_su(self, month: date) -> int:
        return sum(charge.micro_su for charge in self.charges if charge.for_month == month)

    def adjustment_micro_su(self, month: date) -> int:
        return sum(charge.micro_su for charge in self.charges if charge.for_month != month)

    def adjustment_prices(self, month: date) -> list[Decimal]:
        """Return the price of each adjusted month, and of the credits. Two in one give a mean."""
        micro_su: Counter[date | None] = Counter()
        cost_micros: Counter[date | None] = Counter()
        for charge in self.charges:
            if charge.for_month != month:
                micro_su[charge.for_month] += charge.micro_su
                cost_micros[charge.for_month] += charge.cost_micros
        prices = {_price(cost_micros[each], micro_su[each]) for each in micro_su if micro_su[each]}
        return sorted(prices)


def account_lines(charges: Iterable[Charge], by: Grouping) -> list[StatementLine]:
    """Return a line for each account. Its `parts` are members, and theirs jobs, down to `by`."""
    accounts = _grouped(charges, attrgetter("account"))
    for account in accounts:
        account.cents = _nearest_cents(account.cost_micros)
        if by == "account":
            continue
        _split(account, attrgetter("user"))
        if by == "job":
            for member in account.parts:
                _split(member, attrgetter("job_id"))
    return accounts


def _grouped(charges: Iterable[Charge], name_of: Callable[[Charge], str]) -> list[StatementLine]:
    groups = defaultdict(list)
    for charge in charges:
        groups[name_of(charge)].append(charge)
    return [
        StatementLine(
            name, groups[name], cost_micros=sum(charge.cost_micros for charge in groups[name])
        )
        for name in sorted(groups)
    ]


def _price(cost_micros: int, micro_su: int) -> Decimal:
    """Return the price with the fewest decimals that gives this cost, which was itself rounded."""
    exact = Decimal(cost_micros) / micro_su
    for decimals in range(PRICE_DECIMALS):
        price = round(exact, decimals)
        if abs(price * micro_su - cost_micros) <= 1:
            return price
    return round(exact, PRICE_DECIMALS).normalize()


def _nearest_cents(micros: int) -> int:
    """Round half a cent away from zero, so that giving a charge back cancels it."""
    cents = (abs(micros) + MICROS_PER_CENT // 2) // MICROS_PER_CENT
    return cents if micros >= 0 else -cents


def _split(line: StatementLine, name_of: Callable[[Charge], str]) -> None:
    line.parts = _grouped(line.charges, name_of)
    _share_out(line.cents, line.parts)


def _share_out(cents: int, parts: Sequence[StatementLine]) -> None:
    """Round every part down, and give the cents left over to those that lost most by that."""
    for part in parts:
        part.cents = part.cost_micros // MICROS_PER_CENT
    left_over = cents - sum(part.cents for part in parts)
    by_loss = sorted(parts, key=lambda part: part.cost_micros % MICROS_PER_CENT, reverse=True)
    for part in by_loss[:left_over]:
        part.cents += 1
