"""To a person: their avoidable charge in 7 days has passed the threshold. Here is the fix."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from urllib.parse import urlencode

from django.db.models import Q, Sum

from jobs.models import Cluster
from jobs.models.job_filters import overlaps
from reports.advice.charges import total_of
from reports.advice.workloads import (
    Workload,
    batches_of_users,
    largest_first,
    workloads_among,
    workloads_in,
)
from reports.display.formatting import counted, from_micro, service_units
from reports.display.links import url_with
from reports.mail.drafts import Draft, MailLink, MailSection, cluster_names, one_line, one_paragraph
from reports.mail.mailing import Mailing, topic_after
from reports.mail.recipients import Directory, Recipient, recipients_named
from reports.models.mail import MailKind
from reports.periods import Period, day_of

MAX_FIXES = 3


def due(mailing: Mailing) -> Iterator[Draft]:
    cool_down_days = mailing.settings.avoidable_cool_down_days
    owners = _large_users(mailing)
    last_mails = {owner: mailing.last_mail(owner, MailKind.AVOIDABLE) for owner in owners}
    owners = [
        each for each in owners if not mailing.is_cooling_down(last_mails[each], cool_down_days)
    ]
    for owner, workloads in _fixable_workloads(mailing, owners).items():
        if _avoidable_service_units(workloads) >= _threshold(mailing):
            yield _draft(mailing, owner, workloads, topic_after(last_mails[owner]))


def _threshold(mailing: Mailing) -> int:
    if mailing.is_by_hand:
        return 0
    return mailing.settings.avoidable_service_units


def _week(mailing: Mailing) -> Period:
    """Return the pages' last 7 days, with fixed ends, so that a link shows them on a later day."""
    last_day = max(day_of(mailing.now, cluster) for cluster in mailing.clusters)
    next_minute = mailing.now // 60 * 60 + 60
    end = datetime.fromtimestamp(next_minute, mailing.clusters[0].zone)
    return Period(Period.named("7d", last_day).start, end)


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
    names = [name for name, charge in charges.items() if charge >= _threshold(mailing)]
    return [owner for owner in recipients_named(names) if mailing.is_for(owner, MailKind.AVOIDABLE)]


def _fixable_workloads(
    mailing: Mailing, owners: Sequence[Recipient]
) -> dict[Recipient, list[Workload]]:
    """Return each person's workloads of the week that have a saving and a fix."""
    directory = Directory(mailing.clusters)
    owners_by_name = {owner.name: owner for owner in owners}
    fixable = defaultdict(list)
    for workload in _workloads_of_week(mailing, directory.possible_logins(owners_by_name)):
        owner = owners_by_name.get(directory.owner_name(workload.cluster.pk, workload.user))
        if owner and workload.charges.avoidable_service_units and workload.fix:
            fixable[owner].append(workload)
    return fixable


def _workloads_of_week(mailing: Mailing, logins: set[str]) -> Iterator[Workload]:
    """Exempt runs are not counted, but the advice must still fit them."""
    for cluster in mailing.clusters:
        is_counted = overlaps(*_week(mailing).bounds(cluster.zone)) & ~mailing.is_exempt
        for users in batches_of_users(cluster.jobs.filter(is_counted, user__in=logins)):
            yield from workloads_among(Q(user__in=users), cluster, is_counted)


def _avoidable_service_units(workloads: Sequence[Workload]) -> float:
    return total_of(workload.charges for workload in workloads).avoidable_service_units or 0


def _draft(mailing: Mailing, owner: Recipient, fixable: list[Workload], topic: str) -> Draft:
    """Exemptions have chosen the workloads. Every figure is the one that its link shows."""
    week = _week(mailing)
    keys = {(workload.cluster, workload.label) for workload in fixable}
    logins = {workload.cluster: workload.user for workload in fixable}
    workloads = []
    lists = []
    for cluster, login in logins.items():
        listed = workloads_in(Q(), [cluster], week, user=login)
        mailed = [workload for workload in listed if (cluster, workload.label) in keys]
        workloads += mailed
        lists.append(_list_section(cluster, login, week, listed, mailed))
    workloads.sort(key=largest_first)

    clusters = cluster_names(logins)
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
        sections=[_section(workload, week) for workload in workloads[:MAX_FIXES]] + lists,
    )


def _section(workload: Workload, week: Period) -> MailSection:
    charges = workload.charges
    saving = (
        f"That would have saved {service_units(charges.avoidable_service_units)} of the "
        f"{service_units(charges.service_units)} charged for {counted(charges.runs, 'run')}."
    )
    section = MailSection(
        heading=f"{one_line(workload.label)} on {workload.cluster}",
        paragraphs=[f"{one_paragraph(workload.fix)} {saving} {workload.sureness}".strip()],
        link=MailLink("See the runs behind this", f"{workload.url}&{urlencode(week.parameters)}"),
    )
    return section.with_snippet(workload.snippet)


def _list_section(
    cluster: Cluster, login: str, week: Period, listed: list[Workload], mailed: list[Workload]
) -> MailSection:
    of_listed = service_units(_avoidable_service_units(listed))
    of_mailed = service_units(_avoidable_service_units(mailed))
    paragraph = f"Together, they could have cost {of_mailed} less."
    if of_listed != of_mailed:
        paragraph += f" With those that this mail leaves out, it is {of_listed}."
    path = url_with("workloads", cluster=cluster.name, user=login, period=week)
    return MailSection(
        heading=f"Your workloads on {cluster}",
        paragraphs=[paragraph],
        link=MailLink("See them all", path),
    )
