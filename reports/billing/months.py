"""A calendar month, which is always given by its first day."""

import re
from datetime import date

from dateutil.relativedelta import relativedelta

from jobs.models import Cluster, JobQuerySet
from jobs.models.rates import FIRST_YEAR, LAST_YEAR
from reports.errors import BadRequestError
from reports.periods import Period, today

ONE_MONTH = relativedelta(months=1)
_MONTH = re.compile(r"(?P<year>[0-9]{4})-(?P<month>0[1-9]|1[0-2])")


def parse_month(text: str) -> date:
    match = _MONTH.fullmatch(text)
    if not match or not FIRST_YEAR <= int(match["year"]) <= LAST_YEAR:
        problem = f"write it as 2026-01, with a year from {FIRST_YEAR} to {LAST_YEAR}"
        raise BadRequestError("month", problem)
    return date(int(match["year"]), int(match["month"]), 1)


def month_text(month: date) -> str:
    return f"{month:%Y-%m}"


def period_of(month: date) -> Period:
    return Period.of_days(month, month + ONE_MONTH)


def has_ended(cluster: Cluster, month: date) -> bool:
    return month + ONE_MONTH <= today([cluster])


def ran_in(cluster: Cluster, month: date, jobs: JobQuerySet) -> JobQuerySet:
    since, before = period_of(month).bounds(cluster.zone)
    return jobs.filter(cluster=cluster, until__gte=since, start__lt=before)
