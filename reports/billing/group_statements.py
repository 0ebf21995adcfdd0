"""What a group's page says about its statements."""

from functools import cached_property

from django.urls import reverse

from jobs.models import Cluster, User
from reports.billing.ledger import Ledger
from reports.billing.months import ONE_MONTH, month_text
from reports.billing.statements import Statement, Total, total_of_months
from reports.display.links import url_with
from reports.periods import Period, today
from reports.spans import Span


class GroupStatements:
    """Those of the months that a period touches. The caller checks that the group may be seen."""

    def __init__(self, viewer: User, cluster: Cluster, account: str, period: Period) -> None:
        self._viewer = viewer
        self._cluster = cluster
        self._account = account
        self._period = period
        span = Span.of(period, cluster)
        self._first_month = span.first_day(cluster).replace(day=1)
        self._last_month = min(span.last_day(cluster), today([cluster])).replace(day=1)
        whole_months = Span.of_days(self._first_month, self._last_month + ONE_MONTH, cluster)
        self._is_whole_months = span == whole_months
        self.is_one_month = self._first_month == self._last_month

    @property
    def url(self) -> str:
        cluster = self._cluster.name
        if self.is_one_month:
            month = month_text(self._first_month)
            return reverse("group-statement", args=[cluster, month, self._account])
        return url_with("statements", cluster=cluster, account=self._account, period=self._period)

    @cached_property
    def billed(self) -> Total | None:
        """What the statements come to, if the period is made of closed months."""
        if not self._is_whole_months:
            return None
        ledger = Ledger(self._cluster)
        statements = []
        month = self._first_month
        while month <= self._last_month:
            if month not in ledger.closed_months:
                return None
            statements.append(Statement(self._viewer, ledger, month, self._account))
            month += ONE_MONTH
        return total_of_months(statements)
