"""To leads: what their group used last month, and what would save most."""

from collections.abc import Iterator

from jobs.models import Cluster
from jobs.sums.dimensions import USER
from reports.advice.ranking import rank
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.display.formatting import money, number, percent, service_units
from reports.display.links import url_with
from reports.mail.drafts import Draft, Figure, MailLink, MailSection, one_line, one_paragraph
from reports.mail.mailing import Mailing
from reports.mail.recipients import Recipient, lead_names, recipients_named
from reports.models.mail import MailKind
from reports.periods import Period, today
from reports.query.sums import Sums
from reports.query.totals import Totals

MAX_MEMBERS = 5


def due(mailing: Mailing) -> Iterator[Draft]:
    for cluster in mailing.clusters:
        month = Period.named("last-month", today([cluster]))
        if not _is_ready(mailing, cluster, month):
            continue
        names_by_account = lead_names(cluster)
        for lead in recipients_named(set().union(*names_by_account.values())):
            if not mailing.is_for(lead, MailKind.SUMMARY):
                continue
            for account, names in names_by_account.items():
                if lead.name in names:
                    yield from _drafts_unless_mailed(mailing, cluster, account, month, lead)


def _is_ready(mailing: Mailing, cluster: Cluster, month: Period) -> bool:
    if not mailing.has_just_settled(month, cluster):
        return False
    # The total of a month that is only partly known would mislead.
    return not Coverage(cluster).is_partial(month)


def _drafts_unless_mailed(
    mailing: Mailing, cluster: Cluster, account: str, month: Period, lead: Recipient
) -> Iterator[Draft]:
    topic = f"{cluster.pk}:{month.last_day:%Y-%m}:{account}"
    if topic in mailing.mailed_topics(lead, MailKind.SUMMARY):
        return
    by_member = Sums(cluster, month, lead.user, account=account).by(USER)
    total = Totals.of(by_member.values())
    if not total.service_units:
        return

    month_name = f"{month.last_day:%B %Y}"
    news = f"{one_line(account)} used {service_units(total.service_units)} in {month_name}"
    group_url = url_with("group", cluster.name, account, period=Period(month.start, month.end))
    yield Draft(
        kind=MailKind.SUMMARY,
        recipient=lead,
        cluster_names=cluster.name,
        topics=[topic],
        subject=f"{cluster}: {news}",
        summary=f"On {cluster}, your group {news}.",
        sections=[
            MailSection(month_name, figures=_month_figures(cluster, month, total)),
            MailSection("Who used most", figures=_member_figures(by_member)),
            *_savings(cluster, account, month, lead),
        ],
        link=MailLink("Open the group's page", group_url),
    )


def _month_figures(cluster: Cluster, month: Period, total: Totals) -> list[Figure]:
    figures = [Figure("Charge, in service units", service_units(total.service_units))]
    cost = money(total.cost, shared_currency([cluster], month))
    if cost:
        figures.append(Figure("Cost", cost))
    figures.append(Figure("Jobs that ended", number(total.runs)))
    figures.append(Figure("Core-hours", number(total.core_hours)))
    if total.gpu_hours:
        figures.append(Figure("GPU-hours", number(total.gpu_hours)))
    efficiencies = {
        "Cores that were busy": total.cpu_efficiency,
        "Memory that was used": total.memory_efficiency,
        "GPUs that were busy": total.gpu_efficiency,
    }
    for label, share in efficiencies.items():
        if share is not None:
            figures.append(Figure(label, percent(share)))
    return figures


def _member_figures(by_member: dict[str, Totals]) -> list[Figure]:
    logins = sorted(by_member, key=lambda login: by_member[login].service_units, reverse=True)
    return [
        Figure(one_line(login), service_units(by_member[login].service_units))
        for login in logins[:MAX_MEMBERS]
    ]


def _savings(
    cluster: Cluster, account: str, month: Period, lead: Recipient
) -> Iterator[MailSection]:
    ranking = rank(lead.user, [cluster], month, account=account)
    paragraphs = [
        one_paragraph(
            f"{workload.user}, {one_line(workload.label)}: {workload.fix} That would have saved "
            f"{service_units(workload.charges.avoidable_service_units)}."
        )
        for workload in ranking.with_savings
        if workload.fix
    ]
    saved = ranking.total.saved_service_units
    if saved > 0:
        paragraphs.append(f"Requests that your members already cut saved {service_units(saved)}.")
    if paragraphs:
        yield MailSection("Savings", paragraphs)
