"""Questions that no rollup covers, each beside the GROUP BY that someone would write for it.

The bare SQL counts a whole run where it ended, while the portal splits it between steps of time.
It is run inside an installation, through `Site.call_named`.
"""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from django.db import connection

from jobs.models import Cluster, User
from reports.explore.question import Question
from reports.periods import Period
from tests.benchmarks.measuring import milliseconds

_CALENDAR = {
    "sqlite": {
        "day": "date(until, 'unixepoch')",
        "month": "strftime('%Y-%m', until, 'unixepoch')",
    },
    "postgresql": {
        "day": "date_trunc('day', to_timestamp(until))",
        "month": "date_trunc('month', to_timestamp(until))",
    },
}
_CORE_SECONDS = "cores * elapsed_seconds"
_BARE_MEASURES = {
    "runs": "COUNT(*)",
    "people": 'COUNT(DISTINCT "user")',
    "core_hours": f"SUM({_CORE_SECONDS}) / 3600.0",
    "gpu_hours": "SUM(gpus * elapsed_seconds) / 3600.0",
    "mean_wait_seconds": "AVG(start - COALESCE(eligible, submit))",
    "cpu_efficiency": (
        f"SUM(cpu_efficiency * {_CORE_SECONDS}) / "
        f"NULLIF(SUM({_CORE_SECONDS}) FILTER (WHERE cpu_efficiency IS NOT NULL), 0)"
    ),
}


class _Case(NamedTuple):
    by: str
    show: str
    # It reads the same in the rules' language and in SQL.
    where: str = ""


_CASES = [
    _Case("account,month", "gpu_hours,core_hours", "nodes > 4"),
    _Case("account,month", "core_hours", "cores > 1"),
    _Case("user,state", "runs,core_hours"),
    _Case("kind,queue", "cpu_efficiency"),
    _Case("account", "mean_wait_seconds"),
    _Case("kind,month", "people"),
    _Case("kind,day", "core_hours"),
]


def time_questions(start, end):
    """Return the milliseconds that the portal and the bare SQL take, by each question's name."""
    cluster = Cluster.objects.get()
    period = Period(datetime.fromisoformat(start), datetime.fromisoformat(end))
    timings = {}
    for case in _CASES:
        question = Question.read(*case)
        ask = partial(question.rows, User.operator(), [cluster], period)
        ask_bare = partial(_fetch, _bare_sql(case, cluster, period))
        name = f"{case.show} by {case.by} {case.where}"
        timings[name] = milliseconds(ask, ask_bare, repeats=3)
    return timings


def _bare_sql(case, cluster, period):
    since, before = period.bounds(cluster.zone)
    calendar = _CALENDAR[connection.vendor]
    groups = ", ".join(calendar.get(name, f'"{name}"') for name in case.by.split(","))
    figures = ", ".join(_BARE_MEASURES[name] for name in case.show.split(","))
    return (
        f"SELECT {groups}, {figures} FROM jobs_job WHERE cluster_id = {cluster.pk} "
        f"AND until >= {since} AND until < {before} AND {case.where or 'TRUE'} GROUP BY {groups}"
    )


def _fetch(sql):
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchall()
