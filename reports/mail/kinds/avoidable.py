"""To a person: their avoidable charge in 7 days has passed the threshold. Here is the fix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from django.db.models import Q, Sum

from jobs.models import Job
from reports.advice.charges import total_of
from reports.advice.workloads import Workload, batches_of_users, largest_first, workloads_among
from reports.display.formatting import counted, from_micro, service_units
from reports.display.links import url_with
from reports.mail.drafts import Draft, MailLink, MailSection, cluster_names, one_line, one_paragraph
from reports.mail.mailing import Mailing, last_mail, topic_after
from reports.mail.recipients import Directory, Recipient, recipients_named
from reports.models.mail import MailKind

MAX_FIXES = 3


def due(mailing: Mailing) -> Iterator[Draft]:
    threshold = mailing.settings.avoidable_service_units
    cool_down_days = mailing.settings.avoidable_cool_down_days
    last_mails = {owner: last_mail(owner, MailKind.AVOIDABLE) for owner in _large_users(mailing)}
    owners = [
        owner
        for owner, last in last_mails.items()
        if not mailing.is_cooling_down(last, cool_down_days)
    ]
    for owner, workloads in fixable_workloads(mailing, owners).items():
        if _avoidable_service_units(workloads) >= threshold:
            yield draft_for(mailing, owner, workloads, topic_after(last_mails[owner]))


def _large_users(mailing: Mailing) -> list[Recipient]:
    """Nobody can avoid more than they were charged, so most people need no closer look."""
    runs = mailing.unexempt_jobs().filter(until__gte=mailing.week_ago)
    rows = runs.values("cluster", "user").annotate(micro_su=Sum("charge_micro_su", default=0))
    directory = Directory(mailing.clusters)
    charges: dict[str, float] = defaultdict(float)
    for row in rows:
        name = directory.owner_name(row["cluster"], row["user"])
        if name:
            charges[name] += from_micro(row["micro_su"]) or 0
    threshold = mailing.settings.avoidable_service_units
    names = [name for name, charge in charges.items() if charge >= threshold]
    return [owner for owner in recipients_named(names) if owner.gets(MailKind.AVOIDABLE)]


def fixable_workloads(
    mailing: Mailing, owners: Sequence[Recipient]
) -> dict[Recipient, list[Workload]]:
    """Return each person's workloads of the week that have a saving and lines to change."""
    directory = Directory(mailing.clusters)
    owners_by_name = {owner.name: owner for owner in owners}
    fixable = defaultdict(list)
    for workload in _workloads_of_week(mailing, directory.possible_logins(owners_by_name)):
        owner = owners_by_name.get(directory.owner_name(workload.cluster.pk, workload.user))
        if owner and workload.charges.avoidable_service_units and workload.snippet:
            fixable[owner].append(workload)
    return fixable


def _workloads_of_week(mailing: Mailing, logins: set[str]) -> list[Workload]:
    """Exempt runs are not counted, but the advice must still fit them."""
    is_counted = Q(until__gte=mailing.week_ago) & ~mailing.is_exempt
    workloads = []
    for cluster in mailing.clusters:
        for users in batches_of_users(cluster.jobs.filter(is_counted, user__in=logins)):
            workloads += workloads_among(Job.objects.filter(user__in=users), cluster, is_counted)
    return sorted(workloads, key=largest_first)


def _avoidable_service_units(workloads: Sequence[Workload]) -> float:
    return total_of(workload.charges for workload in workloads).avoidable_service_units or 0


def draft_for(mailing: Mailing, owner: Recipient, workloads: list[Workload], topic: str) -> Draft:
    clusters = cluster_names(workload.cluster for workload in workloads)
    avoidable = service_units(_avoidable_service_units(workloads))
    summary = (
        f"In the last 7 days, your jobs on {clusters} could have done the same work for "
        f"{avoidable} (service units) less."
    )
    if len(workloads) > MAX_FIXES:
        summary += f" These {MAX_FIXES} changes save most."
    return Draft(
        kind=MailKind.AVOIDABLE,
        recipient=owner,
        cluster_names=clusters,
        topics=[topic],
        subject=f"{clusters}: Your jobs could have cost {avoidable} less this week",
        opening_words=mailing.settings.opening_words,
        summary=summary,
        sections=[_section(workload) for workload in workloads[:MAX_FIXES]],
        link=MailLink("See all your workloads", url_with("workloads", period="7d")),
    )


def _section(workload: Workload) -> MailSection:
    charges = workload.charges
    saving = (
        f"That would have saved {service_units(charges.avoidable_service_units)} of the "
        f"{service_units(charges.service_units)} charged for {counted(charges.runs, 'run')}."
    )
    section = MailSection(
        heading=f"{one_line(workload.label)} on {workload.cluster}",
        paragraphs=[f"{one_paragraph(workload.fix)} {saving} {workload.sureness}"],
        link=MailLink("See the runs behind this", workload.url),
    )
    return section.with_snippet(workload.snippet)
