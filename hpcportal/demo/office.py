"""What the sample site's staff have done: labels, budgets, a credit, closed months and mail."""

import math
from datetime import timedelta
from decimal import Decimal

from dateutil.relativedelta import relativedelta

from hpcportal.demo.cast import ACCOUNT_LABELS
from jobs.models import Cluster, User
from jobs.sources.labels import read_labels
from jobs.sources.parsing.text import TextFile
from reports.billing.closing import close_month
from reports.explore.labels import store_labels
from reports.mail import outbox
from reports.mail.due import due_drafts
from reports.mail.mailing import Mailing
from reports.models import Budget
from reports.models.mail import Mail
from reports.models.statements import Credit
from reports.periods import Period, today
from reports.usage.group import Group

# Each budget is this many times what has been spent. Physics will run out early.
_BUDGET_MARGINS = {"physics": 1.2, "astro": 1.55, "chemistry": 1.9, "medicine": 1.8}


def label_accounts() -> None:
    store_labels(read_labels(TextFile.of(ACCOUNT_LABELS)))


def enter_watts_and_carbon(cluster: Cluster) -> None:
    """The GPU nodes have no meters, and the large-memory nodes have no figure at all."""
    cluster.queues.filter(name="gpu").update(watts_per_core=11, watts_per_gpu=310)
    cluster.carbon_factors.create(pue=1.25, carbon_grams_per_kwh=205)
    greener_from = today([cluster]) - relativedelta(months=1, day=1)
    cluster.carbon_factors.create(valid_from=greener_from, carbon_grams_per_kwh=180)


def write_mail(cluster: Cluster, moment: int) -> None:
    """Keep the mail that was due as if it had been sent then."""
    outbox.add_all(due_drafts(Mailing(clusters=[cluster], now=moment)))
    waiting = Mail.objects.filter(state=Mail.State.WAITING)
    waiting.update(state=Mail.State.SENT, created_at=moment, sent_at=moment)


def settle_accounts(cluster: Cluster, days: int) -> None:
    """Close the months before the last, which is left for the visitor to close."""
    this_day = today([cluster])
    month = (this_day - timedelta(days=days)).replace(day=1)
    last_month = this_day - relativedelta(months=1, day=1)
    while month < last_month:
        close_month(cluster, month, by=None)
        month += relativedelta(months=1)
    Credit.objects.create(
        account=cluster.accounts.get(name="astro"),
        day=this_day,
        service_units=Decimal(400),
        reason="Runs lost to a failed memory module",
    )


def set_budgets(cluster: Cluster, days: int) -> None:
    """Each budget is two thirds of the way through its time."""
    first_day = today([cluster]) - timedelta(days=days * 2 // 3)
    last_day = today([cluster]) + timedelta(days=days // 3)
    for name, margin in _BUDGET_MARGINS.items():
        group = Group(User.operator(), cluster, name, Period.of_days(first_day, None))
        Budget.objects.create(
            account=cluster.accounts.get(name=name),
            first_day=first_day,
            last_day=last_day,
            service_units=math.ceil(group.totals.service_units * margin / 1000) * 1000,
        )
