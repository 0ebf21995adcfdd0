"""Portal users, and what each may see."""

from collections import defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from django.contrib.auth.models import AbstractUser
from django.core.exceptions import ValidationError
from django.db import models, transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from jobs.models.accounts import Account, AccountTree, Association, Coordinator
from jobs.models.cluster import Cluster
from jobs.models.compiled_once import compiled_once
from jobs.models.gate import ROOT
from jobs.models.plain_queries import rows_where
from jobs.models.rates import Repricing
from jobs.models.rollups import MonthlyUsage


class User(AbstractUser):
    is_support = models.BooleanField(
        "support", default=False, help_text="Sees everything, and changes nothing."
    )
    signs_in_outside = models.BooleanField(
        default=False,
        help_text="OpenID Connect, LDAP or the proxy may sign this user in. Without it they are "
        "refused for admins, support and anyone with a password.",
    )
    outside_email = models.EmailField(
        "address from sign-in",
        blank=True,
        editable=False,
        help_text="What OpenID Connect or LDAP last gave. The address above wins.",
    )
    # Sessions, links and tokens from before this moment no longer work.
    reactivated_at = models.DateTimeField(null=True, editable=False)

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.is_staff = self.is_superuser  # The Django admin is for admins alone.
        if self.is_active and User.objects.filter(pk=self.pk, is_active=False).exists():
            self.reactivated_at = timezone.now()
        super().save(*args, **kwargs)

    def clean(self) -> None:
        super().clean()
        if not (self.is_superuser and self.is_active):
            self._check_is_not_last_admin()

    def delete(self, *args: Any, **kwargs: Any) -> tuple[int, dict[str, int]]:
        with transaction.atomic():
            self._check_is_not_last_admin()
            return super().delete(*args, **kwargs)

    @transaction.atomic
    def _check_is_not_last_admin(self) -> None:
        # The lock lasts until the caller commits, so two admins cannot remove each other at once.
        admins = User.objects.filter(is_superuser=True, is_active=True).select_for_update()
        if list(admins.order_by("pk").values_list("pk", flat=True)) == [self.pk]:
            raise ValidationError("This is the only admin. Make someone else an admin first.")

    def get_session_auth_hash(self) -> str:
        """Django ends every session that was started under another value of this."""
        password_hash = super().get_session_auth_hash()
        if self.reactivated_at is None:
            return password_hash
        return f"{password_hash}:{self.reactivated_at.timestamp()}"

    @classmethod
    def operator(cls) -> "User":
        """Whoever runs a command. They can read the database, so nothing is kept from them."""
        return cls(is_superuser=True)

    @property
    def sees_everything(self) -> bool:
        return self.is_superuser or self.is_support

    @cached_property
    def access(self) -> "Access":
        return Access(self)


class Lead(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="leads")
    account = models.ForeignKey(Account, models.CASCADE, related_name="leads")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["user", "account"], name="lead_key")]

    def __str__(self) -> str:
        return f"{self.user} leads {self.account}"


class ClusterLogin(models.Model):
    """Overrides matching by name, for one user on one cluster."""

    user = models.ForeignKey(User, models.CASCADE, related_name="logins")
    cluster = models.ForeignKey(Cluster, models.CASCADE)
    login = models.CharField(
        max_length=255, blank=True, help_text="Blank: no login on this cluster."
    )

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["user", "cluster"], name="cluster_login_key")
        ]

    def __str__(self) -> str:
        return f"{self.login} on {self.cluster}"


class AccountKey(NamedTuple):
    cluster_id: int
    name: str


@compiled_once
def _clusters() -> QuerySet[Cluster]:
    # Every page asks this of each cluster, so it comes with the same query.
    is_repricing = Exists(Repricing.objects.filter(cluster=OuterRef("pk")))
    return Cluster.objects.annotate(is_repricing=is_repricing)  # type: ignore[no-redef]


@compiled_once
def _top_led_accounts(username: str, own: Q) -> QuerySet[Any, tuple[int, str]]:
    named = Account.objects.filter(leads__user__username=username).order_by()
    coordinated = Coordinator.objects.filter(own, cluster__coordinators_lead=True)
    return named.values_list("cluster", "name").union(coordinated.values_list("cluster", "account"))


@compiled_once
def _member_accounts(own: Q) -> QuerySet[Any, tuple[int, str]]:
    associated = Association.objects.filter(own).values_list("cluster", "account")
    is_listed = Exists(Association.objects.filter(cluster=OuterRef("cluster")))
    charged = MonthlyUsage.objects.filter(own, ~is_listed).exclude(account="")
    return associated.union(charged.values_list("cluster", "account"))


class Access:
    """One user's logins and accounts, by cluster id. Worked out once per request."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._trees: dict[int, AccountTree] = {}

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        return {cluster.pk: cluster for cluster in _clusters()}

    def tree(self, cluster_id: int) -> AccountTree:
        if cluster_id not in self._trees:
            self._trees[cluster_id] = AccountTree.of(cluster_id)
        return self._trees[cluster_id]

    @cached_property
    def logins(self) -> dict[int, str]:
        name = self._user.username
        mappings = rows_where(ClusterLogin, Q(user=self._user.pk) | Q(login=name))
        own_mappings = {row.cluster_id: row for row in mappings if row.user_id == self._user.pk}
        # A login that is given to someone else is not also this user's by name.
        given_away = {row.cluster_id for row in mappings if row.user_id != self._user.pk}
        logins = {}
        for pk, cluster in self.clusters.items():
            if pk in own_mappings:
                logins[pk] = own_mappings[pk].login
            elif cluster.match_users_by_name and pk not in given_away:
                logins[pk] = name
        return {pk: login for pk, login in logins.items() if login}

    @cached_property
    def own(self) -> Q:
        """The filter for rows that carry one of the user's logins."""
        clusters_by_login = defaultdict(list)
        for cluster_id, login in self.logins.items():
            clusters_by_login[login].append(cluster_id)
        own = Q(pk__in=[])
        for login, cluster_ids in clusters_by_login.items():
            own |= Q(user=login, cluster__in=cluster_ids)
        return own

    @cached_property
    def top_led_accounts(self) -> set[AccountKey]:
        return set(map(AccountKey._make, _top_led_accounts(self._user.username, self.own)))

    @cached_property
    def led_accounts(self) -> dict[int, set[str]]:
        """The accounts that the user leads, and all those below them."""
        led: dict[int, set[str]] = defaultdict(set)
        for cluster_id, name in self.top_led_accounts:
            led[cluster_id] |= self.tree(cluster_id).subtree(name)
        return dict(led)

    @cached_property
    def led(self) -> Q:
        """The filter for rows that are charged to an account that the user leads."""
        led = Q(pk__in=[])
        for cluster_id, names in self.led_accounts.items():
            if ROOT in names:
                led |= Q(cluster=cluster_id)
            else:
                led |= Q(cluster=cluster_id, account__in=names)
        return led

    @property
    def visible(self) -> Q:
        """The filter for rows that the user may see."""
        if self._user.sees_everything:
            return Q()
        return self.own | self.led

    @cached_property
    def member_accounts(self) -> set[AccountKey]:
        """The user's associations or, where the scheduler lists none, the accounts they charged."""
        return set(map(AccountKey._make, _member_accounts(self.own)))

    def sees_jobs_of(self, cluster_id: int, account: str) -> bool:
        if self._user.sees_everything:
            return True
        led = self.led_accounts.get(cluster_id, set())
        return account in led or ROOT in led

    def sees_totals_of(self, cluster_id: int, account: str) -> bool:
        if self.sees_jobs_of(cluster_id, account):
            return True
        if not self.clusters[cluster_id].shows_totals_to_members:
            return False
        return AccountKey(cluster_id, account) in self.member_accounts
