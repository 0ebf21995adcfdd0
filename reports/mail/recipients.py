"""Who a login belongs to, where their mail goes, and which mail they want."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from jobs import present
from jobs.models import Cluster, ClusterLogin, Coordinator, Lead, User
from jobs.models.accounts import AccountTree
from reports.models.mail import MailChoice, MailKind

SENT_ONLY_ON_REQUEST = {MailKind.ENDED}


def address_of(user: User) -> str:
    """Return the user's address, or nothing if there is none."""
    address = user.email or user.outside_email or f"{user.username}@{settings.EMAIL_DOMAIN}"
    try:
        validate_email(address)
    except ValidationError:
        return ""
    return address


@dataclass(frozen=True)
class Recipient:
    name: str
    # Someone who never signed in has an unsaved user, which passes the same gate as any other.
    user: User = field(compare=False)
    # By kind of mail. Kinds that they never chose about are missing.
    choices: dict[str, MailChoice] = field(compare=False)
    # Before these logins were mapped to the user, their mail went out under their own names.
    mappings: list[ClusterLogin] = field(compare=False)

    @property
    def names(self) -> set[str]:
        return {self.name, *(mapping.login for mapping in self.mappings)}

    def is_meant_by(self, name: str, cluster_names: str) -> bool:
        """Tell whether a mail to a name was theirs. On another cluster, a login may not be."""
        clusters = cluster_names.split(", ")
        return name == self.name or any(
            mapping.login == name and mapping.cluster.name in clusters for mapping in self.mappings
        )

    @property
    def address(self) -> str:
        return address_of(self.user)

    def wants(self, kind: str) -> bool:
        if kind in self.choices:
            return self.choices[kind].is_wanted
        return kind not in SENT_ONLY_ON_REQUEST

    def why_not_mailed(self, kind: str) -> str:
        if not self.user.is_active:
            return "deactivated"
        if not self.address:
            return "no address"
        if not self.wants(kind):
            return "unsubscribed"
        return ""

    def gets(self, kind: str) -> bool:
        return not self.why_not_mailed(kind)


def choose(name: str, kind: str, is_wanted: bool) -> None:
    choice = {"is_wanted": is_wanted, "chosen_at": present.now()}
    MailChoice.objects.update_or_create(recipient=name, kind=kind, defaults=choice)


def recipients_named(names: Collection[str]) -> list[Recipient]:
    """Return them in the order of their names, at the cost of three queries for any number."""
    users = User.objects.in_bulk(names, field_name="username")
    mapped = ClusterLogin.objects.filter(user__username__in=names).exclude(login="")
    mappings = defaultdict(list)
    for mapping in mapped.select_related("user", "cluster"):
        mappings[mapping.user.username].append(mapping)
    recipients = [
        Recipient(name, users.get(name) or User(username=name), {}, mappings[name])
        for name in sorted(names)
    ]

    by_name = by_each_name(recipients)
    # Of the choices that were made under a person's names, the latest stands.
    for choice in MailChoice.objects.filter(recipient__in=by_name).order_by("chosen_at", "pk"):
        for recipient in by_name[choice.recipient]:
            recipient.choices[choice.kind] = choice
    return recipients


def by_each_name(recipients: Iterable[Recipient]) -> dict[str, list[Recipient]]:
    by_name = defaultdict(list)
    for recipient in recipients:
        for name in recipient.names:
            by_name[name].append(recipient)
    return by_name


def recipient_named(name: str) -> Recipient:
    [recipient] = recipients_named([name])
    return recipient


class Directory:
    """Who would see each login's jobs as their own. It is `Access.logins` the other way round."""

    def __init__(self, clusters: Iterable[Cluster]) -> None:
        self._matching_cluster_ids = {
            cluster.pk for cluster in clusters if cluster.match_users_by_name
        }
        # Where several users share a login, the last one wins: the oldest that is active.
        mappings = ClusterLogin.objects.select_related("user").order_by("user__is_active", "-pk")
        self._mapped_names = {(row.cluster_id, row.login): row.user.username for row in mappings}
        self._mapped_users = {(row.cluster_id, row.user.username) for row in mappings}

    def owner_name(self, cluster_id: int, login: str) -> str:
        """Return a user's name, or nothing if the login is nobody's."""
        if not login:
            return ""
        key = (cluster_id, login)
        if key in self._mapped_names:
            return self._mapped_names[key]
        if cluster_id in self._matching_cluster_ids and key not in self._mapped_users:
            return login
        return ""

    def possible_logins(self, names: Collection[str]) -> set[str]:
        """Return every login that these users may have, on any cluster."""
        mapped = {login for (_, login), name in self._mapped_names.items() if name in names}
        return mapped | set(names)


def nearest_leads(cluster: Cluster, account: str) -> list[Recipient]:
    """Return the account's leads or, if it has none, those of the nearest account above it."""
    names_by_account = lead_names(cluster)
    for name in AccountTree.of(cluster.pk).lineage(account):
        leads = [lead for lead in recipients_named(names_by_account[name]) if lead.user.is_active]
        if leads:
            return leads
    return []


def lead_names(cluster: Cluster) -> defaultdict[str, set[str]]:
    """Return, by account, those who lead that very account."""
    names = defaultdict(set)
    for lead in Lead.objects.filter(account__cluster=cluster).select_related("user", "account"):
        names[lead.account.name].add(lead.user.username)
    if cluster.coordinators_lead:
        directory = Directory([cluster])
        for coordinator in Coordinator.objects.filter(cluster=cluster):
            name = directory.owner_name(cluster.pk, coordinator.user)
            if name:
                names[coordinator.account].add(name)
    return names


def admins() -> list[Recipient]:
    names = User.objects.filter(is_superuser=True).values_list("username", flat=True)
    return recipients_named(list(names))
