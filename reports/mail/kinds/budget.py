"""To leads: a budget is nearly spent, is spent, or will run out early."""

from collections.abc import Iterator
from datetime import timedelta
from enum import StrEnum

from jobs.models import Account, Cluster, User
from jobs.models.gate import ROOT
from jobs.storing import upkeep
from reports.billing.budget_status import BudgetStatus
from reports.billing.budgets import budget_statuses
from reports.coverage.recorded import Coverage
from reports.display.formatting import percent, service_units
from reports.mail.drafts import Draft, Figure, MailLink, MailSection, one_line
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient, nearest_leads
from reports.models.mail import MailKind
from reports.periods import Period, day_label, today


class Alarm(StrEnum):
    SPENT = "spent"
    NEARLY_SPENT = "nearly spent"
    RUNS_OUT_EARLY = "runs out early"


def due(mailing: Mailing) -> Iterator[Draft]:
    for cluster in mailing.clusters:
        if upkeep.is_behind(cluster):
            continue
        for status in _budgets_in_use(mailing, cluster):
            alarms = _alarms(status, mailing.settings.budget_warning_percent)
            if not alarms:
                continue
            for lead in nearest_leads(cluster, status.budget.account.name):
                if mailing.is_for(lead, MailKind.BUDGET):
                    yield from _drafts_unless_mailed(mailing, status, alarms, lead)


def _budgets_in_use(mailing: Mailing, cluster: Cluster) -> Iterator[BudgetStatus]:
    """A budget that nothing was charged to this week is history."""
    operator = User.operator()
    tree = operator.access.tree(cluster.pk)
    recent_jobs = cluster.jobs.filter(until__gte=mailing.week_ago)
    accounts = Account.objects.filter(cluster=cluster, budgets__last_day__gte=today([cluster]))
    if mailing.sole_recipient:
        led = mailing.sole_recipient.user.access.led_accounts.get(cluster.pk, set())
        if ROOT not in led:
            accounts = accounts.filter(name__in=led)
    for account in accounts.distinct():
        if recent_jobs.charged_to(account.name, tree).exists():
            yield from budget_statuses(operator, cluster, account.name)


def _alarms(status: BudgetStatus, warning_percent: int) -> list[Alarm]:
    """Return the alarms that hold, the gravest first."""
    if status.left <= 0:
        return [Alarm.SPENT]
    alarms = []
    if status.spent * 100 >= warning_percent * status.budget.service_units:
        alarms.append(Alarm.NEARLY_SPENT)
    runs_out_early = status.runs_out and status.runs_out < status.budget.last_day
    if runs_out_early and _has_a_week_of_evidence(status):
        alarms.append(Alarm.RUNS_OUT_EARLY)
    return alarms


def _has_a_week_of_evidence(status: BudgetStatus) -> bool:
    """With less, a few large jobs would decide the forecast."""
    cluster = status.budget.account.cluster
    week_ago = today([cluster]) - timedelta(days=7)
    if status.budget.first_day > week_ago:
        return False
    return not Coverage(cluster).is_partial(Period.of_days(week_ago, today([cluster])))


def _topic(status: BudgetStatus, alarm: Alarm) -> str:
    # With the amount in it, a budget that is raised warns anew.
    return f"{status.budget.pk}:{status.budget.service_units}:{alarm}"


def _drafts_unless_mailed(
    mailing: Mailing, status: BudgetStatus, alarms: list[Alarm], lead: Recipient
) -> Iterator[Draft]:
    mailed = mailing.mailed_topics(lead, MailKind.BUDGET)
    unmailed = [alarm for alarm in alarms if _topic(status, alarm) not in mailed]
    if not unmailed:
        return
    account = status.budget.account
    news = f"{one_line(account.name)} {_news(status, unmailed[0])}"
    yield Draft(
        kind=MailKind.BUDGET,
        recipient=lead,
        cluster_names=account.cluster.name,
        topics=[_topic(status, alarm) for alarm in unmailed],
        subject=f"{account.cluster}: {news}",
        summary=f"On {account.cluster}, your group {news}. {status.verdict}",
        sections=[_figures(status)],
        link=MailLink("See who used it, and what could be saved", account.get_absolute_url()),
    )


def _news(status: BudgetStatus, alarm: Alarm) -> str:
    if alarm is Alarm.SPENT:
        return "has spent its whole budget"
    if alarm is Alarm.NEARLY_SPENT:
        at_least = "at least " if status.unrecorded_days else ""
        return f"has spent {at_least}{percent(min(status.spent_share, 0.99))} of its budget"
    return "is likely to run out of its budget early"


def _figures(status: BudgetStatus) -> MailSection:
    budget = status.budget
    at_least = ", at least" if status.unrecorded_days else ""
    at_most = ", at most" if status.unrecorded_days else ""
    figures = [
        Figure("Budget", service_units(budget.service_units)),
        Figure(f"Spent{at_least}", service_units(status.spent)),
    ]
    if status.overspent:
        figures.append(Figure(f"Over by{at_least}", service_units(status.overspent)))
    else:
        figures.append(Figure(f"Left{at_most}", service_units(status.left)))
    if status.daily_pace is not None:
        figures.append(Figure("Recent pace", f"{service_units(status.daily_pace)} a day"))
    heading = f"{day_label(budget.first_day)} to {day_label(budget.last_day)}"
    return MailSection(heading, figures=figures)
