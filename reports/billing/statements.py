"""A month's statement, as one person may see it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cached_property

from django.urls import reverse

from jobs.models import Cluster, Job, JobQuerySet, MonthlyUsage, User
from jobs.models.gate import ROOT
from jobs.storing import upkeep
from reports.billing.charges import Accounts, Charge
from reports.billing.ledger import Ledger
from reports.billing.lines import Grouping, StatementLine, account_lines
from reports.billing.months import has_ended, month_text, period_of, ran_in
from reports.models.statements import BilledMember
from reports.periods import Period
from reports.spans import Span


@dataclass(slots=True)
class StatementRow:
    """An account's own charges, without those below it. These columns are public."""

    cluster: str
    month: str
    closed: bool
    account: str
    parent: str | None
    user: str | None
    job_id: str | None
    service_units: Decimal
    # Changes to closed months, and credits.
    adjustment_service_units: Decimal
    # It includes the adjustment.
    cost: Decimal | None
    currency: str | None
    note: str | None
    # What a service unit of the adjustment is billed at. Each month and credit may have its own.
    adjustment_prices: list[Decimal]


@dataclass(frozen=True)
class Total:
    service_units: Decimal
    adjustment_service_units: Decimal
    # None unless all the rows have one currency.
    cost: Decimal | None
    currency: str | None

    @classmethod
    def of(cls, rows: Sequence[StatementRow]) -> "Total":
        zero = Decimal(0)
        currencies = {row.currency for row in rows}
        currency = currencies.pop() if len(currencies) == 1 else None
        return cls(
            service_units=sum((row.service_units for row in rows), zero),
            adjustment_service_units=sum((row.adjustment_service_units for row in rows), zero),
            cost=sum((row.cost or zero for row in rows), zero) if currency else None,
            currency=currency,
        )


@dataclass(frozen=True)
class Section:
    """An account, and those of its members that the viewer may see."""

    account: StatementRow
    members: list[StatementRow]


class Statement:
    """With an account, it is narrowed to that one and those that were below it in that month."""

    def __init__(self, viewer: User, ledger: Ledger, month: date, account: str = ROOT) -> None:
        self.cluster = ledger.cluster
        self.month = month
        self.month_text = month_text(month)
        self.account = account
        self.closed = ledger.closed_months.get(month)
        self.terms = ledger.terms(month)
        self._viewer = viewer
        self._ledger = ledger

    def rows(self, by: Grouping) -> Iterator[StatementRow]:
        """The charges are read at once, so that a refusal comes before a download has begun."""
        return self._rows(account_lines(self._charges(by), by), by)

    def _rows(self, accounts: list[StatementLine], by: Grouping) -> Iterator[StatementRow]:
        for account in accounts:
            if by == "account":
                if self._sees_total_of(account.name):
                    yield self._row(account, account.name)
                continue
            for member in self._visible_members(account):
                if by == "user":
                    yield self._row(member, account.name, member.name)
                    continue
                for job in member.parts:
                    yield self._row(job, account.name, member.name, job.name)
            yield from self._rows_for_members_moved_away(account)

    def _rows_for_members_moved_away(self, account: StatementLine) -> list[StatementRow]:
        """Its former lead keeps the account's total, so that the rows add up, but not its names."""
        visible = {member.name for member in self._visible_members(account)}
        hidden = [member for member in account.parts if member.name not in visible]
        if not hidden or account.name not in self._led_then:
            return []
        row = self._row(StatementLine.sum_of(hidden), account.name)
        row.note = "It has since moved to another group, so its members are not shown."
        return [row]

    @cached_property
    def by_account(self) -> list[StatementRow]:
        return list(self.rows("account"))

    @cached_property
    def by_member(self) -> list[StatementRow]:
        return list(self.rows("user"))

    @cached_property
    def total(self) -> Total:
        return Total.of(self.by_account)

    @property
    def is_visible(self) -> bool:
        access = self._viewer.access
        exists = self.account in self.terms.tree or self.account in access.tree(self.cluster.pk)
        return exists and self._sees_total_of(self.account)

    def _sees_total_of(self, account: str) -> bool:
        if self._viewer.access.sees_totals_of(self.cluster.pk, account):
            return True
        return account in self._led_then

    @cached_property
    def _led_then(self) -> set[str]:
        """The accounts that the viewer leads, with those that were below them in this month."""
        led = self.led_accounts
        if self.shows_all_members:
            led.append(self.account)
        return {name for account in led for name in self.terms.tree.subtree(account)}

    @property
    def shows_all_members(self) -> bool:
        return self._viewer.access.sees_jobs_of(self.cluster.pk, self.account)

    @property
    def led_accounts(self) -> list[str]:
        led = self._viewer.access.top_led_accounts
        return sorted(key.name for key in led if key.cluster_id == self.cluster.pk)

    @property
    def has_ended(self) -> bool:
        return has_ended(self.cluster, self.month)

    @property
    def is_behind(self) -> bool:
        return not self.closed and upkeep.is_behind(self.cluster)

    @property
    def url(self) -> str:
        if self.account == ROOT:
            return self.month_url
        return reverse("group-statement", args=[self.cluster.name, self.month_text, self.account])

    @property
    def month_url(self) -> str:
        return reverse("statement", args=[self.cluster.name, self.month_text])

    @property
    def jobs(self) -> JobQuerySet:
        """The runs that the viewer may see, of those that ran in the month."""
        return ran_in(self.cluster, self.month, Job.objects.visible_to(self._viewer))

    @property
    def prices(self) -> list[Decimal]:
        """What a service unit cost in the course of the month."""
        prices = self.terms.prices_by_first_day.values()
        return [Decimal(str(price)) for price in prices if price is not None]

    @cached_property
    def sections(self) -> list[Section]:
        members = defaultdict(list)
        for row in self.by_member:
            members[row.account].append(row)
        return [Section(row, members[row.account]) for row in self.by_account]

    @cached_property
    def own_rows(self) -> list[StatementRow]:
        login = self._viewer.access.logins.get(self.cluster.pk)
        if not any(charge.user == login for charge in self._member_charges):
            return []
        return [row for row in self.by_member if row.user == login]

    def _charges(self, by: Grouping) -> Sequence[Charge]:
        if by == "job":
            return self._ledger.charges_by_job(self.month, self._accounts)
        return self._member_charges

    @cached_property
    def _member_charges(self) -> Sequence[Charge]:
        return self._ledger.charges_by_member(self.month, self._accounts)

    @cached_property
    def _accounts(self) -> Accounts:
        """Whole accounts are read, even for one member's lines, since they are rounded together."""
        visible = self._accounts_with_visible_lines()
        if self.account == ROOT:
            return visible
        below = self.terms.tree.subtree(self.account)
        return below if visible is None else below & visible

    def _accounts_with_visible_lines(self) -> set[str] | None:
        access = self._viewer.access
        if access.sees_jobs_of(self.cluster.pk, ROOT):
            return None
        names = {key.name for key in access.member_accounts if key.cluster_id == self.cluster.pk}
        names |= self._led_then
        for rows in (MonthlyUsage.objects.all(), BilledMember.objects.all()):
            own = rows.owned_by(self._viewer).filter(cluster=self.cluster)
            names.update(own.values_list("account", flat=True).distinct())
        return names

    def _visible_members(self, account: StatementLine) -> list[StatementLine]:
        access = self._viewer.access
        if access.sees_jobs_of(self.cluster.pk, account.name):
            return account.parts
        login = access.logins.get(self.cluster.pk)
        return [member for member in account.parts if member.name == login]

    def _row(
        self, line: StatementLine, account: str, user: str = "", job_id: str = ""
    ) -> StatementRow:
        currency = self.terms.currency
        return StatementRow(
            cluster=self.cluster.name,
            month=self.month_text,
            closed=self.closed is not None,
            account=account,
            parent=self.terms.tree.parent(account),
            user=user or None,
            job_id=job_id or None,
            service_units=Decimal(line.own_micro_su(self.month)).scaleb(-6),
            adjustment_service_units=Decimal(line.adjustment_micro_su(self.month)).scaleb(-6),
            cost=Decimal(line.cents).scaleb(-2) if currency else None,
            currency=currency or None,
            note=_note(line, self.month),
            adjustment_prices=line.adjustment_prices(self.month) if currency else [],
        )


def statements_in(
    viewer: User, clusters: Iterable[Cluster], period: Period, account: str = ROOT
) -> list[Statement]:
    """Return those of the months that a period touches, latest first. None is added up yet."""
    statements = []
    for cluster in clusters:
        ledger = Ledger(cluster)
        span = Span.of(period, cluster)
        for month in ledger.months():
            if span.overlap(Span.of(period_of(month), cluster)).seconds:
                statements.append(Statement(viewer, ledger, month, account))
    return sorted(statements, key=lambda statement: statement.month, reverse=True)


def total_of_months(statements: Sequence[Statement]) -> Total | None:
    """Return nothing while any of them is being worked out again."""
    if any(statement.is_behind for statement in statements):
        return None
    return Total.of([row for statement in statements for row in statement.by_account])


def _note(line: StatementLine, month: date) -> str | None:
    """Say what a line's adjustment is for."""
    adjusted_months = set()
    reasons = []
    for charge in line.charges:
        if charge.for_month is None:
            reasons.append(f"Credit: {charge.reason}")
        elif charge.for_month != month:
            adjusted_months.add(charge.for_month)
    notes = [f"Adjustment for {adjusted:%B %Y}" for adjusted in sorted(adjusted_months)]
    return "; ".join(notes + sorted(reasons)) or None
