"""Erases a person from every table. Their runs stay, nameless, so that the sums do too."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

from axes.models import AccessAttempt, AccessFailureLog, AccessLog
from django.apps import apps
from django.contrib.admin.models import LogEntry
from django.db import transaction
from django.db.models import CharField, Model, Q, QuerySet, TextField

from jobs.models import (
    Association,
    CapacityEvent,
    Cluster,
    ClusterLogin,
    Coordinator,
    Job,
    PendingJob,
    Poll,
    Share,
    User,
)
from jobs.storing import derived, sql, upkeep
from jobs.storing.forgotten import ForgottenPeople, nameless, note_forgotten
from jobs.storing.history import note_change
from jobs.storing.revisions import note_that_every_run_may_differ
from jobs.storing.runs import revise_runs
from jobs.storing.table import BATCH_RUNS, locked
from reports.models.labels import Label
from reports.models.mail import Mail, MailChoice, MailSettings, MailTopic
from reports.models.notes import NoteRule
from reports.models.prepared import Preparation
from reports.models.saved_questions import SavedQuestion
from reports.models.statements import ClosedMonth, Credit

# Their rows in these tables go. In any other table with a login, the alias takes its place.
_TABLES_WITHOUT_SUMS = (Association, Coordinator, Label, PendingJob, Share)
# Text that may mention a person among other words.
_PROSE: dict[type[Model], tuple[str, ...]] = {
    CapacityEvent: ("reason",),
    ClosedMonth: ("closed_by",),
    Credit: ("reason",),
    Label: ("value",),
    LogEntry: ("object_repr", "change_message"),
    Mail: ("error",),
    MailTopic: ("key",),
    Poll: ("warning", "error", "last_refusal"),
    SavedQuestion: ("name",),
}
_ERASED_MAIL = "This mail named a person who has since been forgotten."


def owners_of(login: str, clusters: Sequence[Cluster]) -> list[User]:
    """Return the portal's users who have this login on any of these clusters."""
    candidates = User.objects.filter(Q(username=login) | Q(logins__login=login)).distinct()
    return [
        user
        for user in candidates
        if any(user.access.logins.get(cluster.pk) == login for cluster in clusters)
    ]


def is_known(login: str) -> bool:
    has_rows = any(_rows(table).filter(user=login).exists() for table in _tables_with_logins())
    return has_rows or Mail.objects.filter(recipient=login).exists()


def forget(login: str, only_cluster: Cluster | None, users: Collection[User]) -> tuple[str, int]:
    """Return the alias, and how many runs were erased. If it is interrupted, it can be repeated."""
    alias = note_forgotten(login, only_cluster)
    clusters = [only_cluster] if only_cluster else list(Cluster.objects.all())
    runs = 0
    for cluster in clusters:
        upkeep.catch_up(cluster)
        runs += _erase_runs(cluster, login, alias)
        _erase_other_rows(cluster, login, alias)
        note_change(cluster, f"A person was erased. Their runs are those of {alias}.", by=None)

    names = {user.username for user in users}
    has_namesake = User.objects.filter(username=login).exclude(username__in=names).exists()
    if not has_namesake and not Job.objects.filter(user=login).exists():
        names.add(login)
    addresses = {address for user in users for address in (user.email, user.outside_email)}
    full_names = {user.get_full_name() for user in users}
    mentions = _any_of({login, *names, *addresses, *full_names} - {""})
    with transaction.atomic():
        if not only_cluster:
            Label.objects.filter(user=login).delete()
        _erase_mail(names, mentions)
        _erase_users(users, names, alias)
        _erase_mentions(mentions, alias)
        _erase_from_conditions(login, alias)
    sql.wipe_deleted_rows()
    return alias, runs


def _erase_runs(cluster: Cluster, login: str, alias: str) -> int:
    erased = 0
    theirs = cluster.jobs.filter(user=login).values_list("pk", flat=True)
    while pks := list(theirs[:BATCH_RUNS]):
        erased += revise_runs(cluster, pks, partial(nameless, alias=alias))
    return erased


def _erase_other_rows(cluster: Cluster, login: str, alias: str) -> None:
    with locked(cluster):
        # Any prepared answer may quote their runs, and all can be worked out again.
        Preparation.objects.filter(cluster=cluster).delete()
        note_that_every_run_may_differ(cluster)
        for table in _tables_with_logins():
            theirs = _rows(table).filter(cluster=cluster, user=login)
            if table in _TABLES_WITHOUT_SUMS:
                theirs.delete()
            elif table is not Job and table not in derived.TABLES:
                theirs.update(user=alias)
        cluster.jobs.filter(cancelled_by=login).update(cancelled_by=alias)
        ClusterLogin.objects.filter(cluster=cluster, login=login).update(login="")
        forgotten = ForgottenPeople(cluster)
        for job in cluster.open_pbs_jobs.filter(latest_entry__contains=login):
            if forgotten.owns_pbs_entry(job.latest_entry):
                job.delete()


def _erase_mail(names: Collection[str], mentions: re.Pattern[str]) -> None:
    """Other people's mail is only emptied. If it were deleted, it would be sent again."""
    Mail.objects.filter(recipient__in=names).delete()
    MailChoice.objects.filter(recipient__in=names).delete()
    # A login takes over the topics of a user who was deleted or renamed.
    MailTopic.objects.filter(recipient__in=names).delete()
    texts = Mail.objects.values_list("pk", "subject", "text")
    pks = [pk for pk, subject, text in texts.iterator() if mentions.search(f"{subject} {text}")]
    quoting = Mail.objects.filter(pk__in=pks)
    quoting.waiting().update(state=Mail.State.WITHDRAWN, error="it named a forgotten person")
    quoting.update(subject=_ERASED_MAIL, text=_ERASED_MAIL, html="")
    for settings in MailSettings.objects.all():
        settings.exempt_logins = mentions.sub("", settings.exempt_logins)
        settings.save()


def _erase_users(users: Collection[User], names: Collection[str], alias: str) -> None:
    # What they changed as an admin stays in the history, which needs a user.
    changes = LogEntry.objects.filter(user__in=users)
    if changes.exists():
        stand_in, _ = User.objects.get_or_create(username=alias, defaults={"is_active": False})
        changes.update(user=stand_in)
    for user in users:
        user.delete()
    for table in (AccessAttempt, AccessFailureLog, AccessLog):
        table.objects.filter(username__in=names).delete()


def _erase_mentions(mentions: re.Pattern[str], alias: str) -> None:
    for table, columns in _PROSE.items():
        for column in columns:
            for pk, text in list(_rows(table).exclude(**{column: ""}).values_list("pk", column)):
                if mentions.search(text):
                    _rows(table).filter(pk=pk).update(**{column: mentions.sub(alias, text)})


def _erase_from_conditions(login: str, alias: str) -> None:
    """A login may also be the name of a variable, so only one in quotes is the person."""
    quoted_login = re.compile(rf"""(?<=['"]){re.escape(login)}(?=['"])""")
    for rule in NoteRule.objects.filter(condition__contains=login):
        condition = quoted_login.sub(alias, rule.condition)
        NoteRule.objects.filter(pk=rule.pk).update(condition=condition)
    for question in SavedQuestion.objects.filter(parameters__has_key="where"):
        question.parameters["where"] = quoted_login.sub(alias, question.parameters["where"])
        question.save(update_fields=["parameters"])


def _any_of(names: Collection[str]) -> re.Pattern[str]:
    """Match a whole name, but not the start of another, such as ana in ana.lee or ana-b."""
    longest_first = sorted(names, key=len, reverse=True)
    return re.compile(rf"(?<!\w)(?<!\w[.-])({'|'.join(map(re.escape, longest_first))})(?![.-]?\w)")


def _tables_with_logins() -> list[type[Model]]:
    """A login is text in a column named `user`, where a user of the portal is a foreign key."""
    return [
        table
        for table in apps.get_models()
        for field in table._meta.fields
        if field.name == "user" and isinstance(field, CharField | TextField)
    ]


def _rows(table: type[Model]) -> QuerySet[Any]:
    return table._default_manager.all()
