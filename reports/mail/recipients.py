"""Who a login belongs to, where their mail goes, and which mail they want."""

from dataclasses import dataclass, field
from functools import cached_property

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from jobs.models import Cluster, ClusterLogin, Coordinator, Lead, User
from jobs.models.accounts import AccountTree
from jobs.sources import present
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

    @cached_property
    def address(self) -> str:
        return address_of(self.user)

    @cached_property
    def _choices(self) -> dict[str, MailChoice]:
        return {choice.kind: choice for choice in MailChoice.objects.filter(recipient=self.name)}

    def wants(self, kind: str) -> bool:
        if kind in self._choices:
            return self._choices[kind].is_wanted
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


def recipient_named(name: str) -> Recipient:
    user = User.objects.filter(username=name).first() or User(username=name)
    return Recipient(name, user)


def owner_of(cluster: Cluster, login: str) -> Recipient | None:
    """Return the person who would see this login's jobs as their own."""
    if not login:
        return None
    mappings = ClusterLogin.objects.filter(cluster=cluster, login=login)
    mapping = mappings.order_by("-user__is_active", "pk").first()
    if mapping:
        return Recipient(mapping.user.username, mapping.user)
    namesake = recipient_named(login)
    if namesake.user.access.logins.get(cluster.pk) == login:
        return namesake
    return None


def nearest_leads(cluster: Cluster, account: str) -> list[Recipient]:
    """Return the account's leads or, if it has none, those of the nearest account above it."""
    for name in AccountTree.of(cluster.pk).lineage(account):
        leads = [lead for lead in _leads_of(cluster, name) if lead.user.is_active]
        if leads:
            return sorted(leads, key=lambda lead: lead.name)
    return []


def _leads_of(cluster: Cluster, account: str) -> set[Recipient]:
    named = Lead.objects.filter(account__cluster=cluster, account__name=account)
    leads = {Recipient(lead.user.username, lead.user) for lead in named.select_related("user")}
    if cluster.coordinators_lead:
        for coordinator in Coordinator.objects.filter(cluster=cluster, account=account):
            owner = owner_of(cluster, coordinator.user)
            if owner:
                leads.add(owner)
    return leads


def admins() -> list[Recipient]:
    return [Recipient(user.username, user) for user in User.objects.filter(is_superuser=True)]
