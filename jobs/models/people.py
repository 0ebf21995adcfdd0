"""Portal users, and what each may see."""

from collections import defaultdict
from functools import cached_property, reduce
from operator import or_
from typing import Any

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models import Q

from jobs.models.accounts import Account, AccountTree, Association, Coordinator
from jobs.models.cluster import Cluster
from jobs.models.gate import ROOT
from jobs.models.usage import MonthlyUsage


class User(AbstractUser):
    is_support = models.BooleanField(
        "support", default=False, help_text="Sees everything, and changes nothing."
    )
    signs_in_outside = models.BooleanField(
        default=False,
        help_text="OpenID Connect, LDAP or the proxy may sign this user in. Without it they are refused for "
        "admins, support and anyone with a password.",
    )

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.is_staff = self.is_superuser  # the Django admin is for admins alone
        super().save(*args, **kwargs)

    @classmethod
    def operator(cls) -> "User":
        """Whoever runs a command. They can read the data directory, so there is nothing to keep from them."""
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


class Access:
    """One user's logins and accounts, by cluster id. Worked out once per request."""

    def __init__(self, user: User) -> None:
        self._user = user
        self._trees: dict[int, AccountTree] = {}

    @cached_property
    def clusters(self) -> dict[int, Cluster]:
        return {cluster.pk: cluster for cluster in Cluster.objects.all()}

    def tree(self, cluster_id: int) -> AccountTree:
        if cluster_id not in self._trees:
            self._trees[cluster_id] = AccountTree.of(cluster_id)
        return self._trees[cluster_id]

    @cached_property
    def logins(self) -> dict[int, str]:
        name = self._user.username
        logins = {pk: name for pk, cluster in self.clusters.items() if cluster.match_users_by_name}
        mapped = list(ClusterLogin.objects.filter(Q(user=self._user.pk) | Q(login=name)))
        # A login that is given to someone else is not also this user's by name.
        logins |= {row.cluster_id: "" for row in mapped}
        logins |= {row.cluster_id: row.login for row in mapped if row.user_id == self._user.pk}
        return {pk: login for pk, login in logins.items() if login}

    @cached_property
    def own(self) -> Q:
        by_login = defaultdict(list)
        for pk, login in self.logins.items():
            by_login[login].append(pk)
        return reduce(
            or_, (Q(user=login, cluster__in=pks) for login, pks in by_login.items()), Q(pk__in=[])
        )

    @cached_property
    def top_led_accounts(self) -> set[tuple[int, str]]:
        named = Lead.objects.filter(user=self._user.pk).values_list(
            "account__cluster", "account__name"
        )
        coordinated = Coordinator.objects.filter(self.own, cluster__coordinators_lead=True)
        return {*named, *coordinated.values_list("cluster", "account")}

    @cached_property
    def led_accounts(self) -> dict[int, set[str]]:
        led: dict[int, set[str]] = defaultdict(set)
        for pk, name in self.top_led_accounts:
            led[pk] |= self.tree(pk).subtree(name)
        return dict(led)

    @cached_property
    def led(self) -> Q:
        parts = (
            Q(cluster=pk) if ROOT in names else Q(cluster=pk, account__in=names)
            for pk, names in self.led_accounts.items()
        )
        return reduce(or_, parts, Q(pk__in=[]))

    @cached_property
    def member_accounts(self) -> set[tuple[int, str]]:
        """Where the scheduler lists no associations, the accounts that the user has charged."""
        listed = Association.objects.filter(cluster=models.OuterRef("pk"))
        unlisted = list(Cluster.objects.filter(~models.Exists(listed)).values_list("pk", flat=True))
        charged = MonthlyUsage.objects.filter(self.own, cluster__in=unlisted).exclude(account="")
        associated = Association.objects.filter(self.own)
        return {
            *associated.values_list("cluster", "account"),
            *charged.values_list("cluster", "account").distinct(),
        }

    def sees_jobs_of(self, cluster_id: int, account: str) -> bool:
        led = self.led_accounts.get(cluster_id, ()) if not self._user.sees_everything else (ROOT,)
        return account in led or ROOT in led

    def sees_totals_of(self, cluster_id: int, account: str) -> bool:
        if self.sees_jobs_of(cluster_id, account):
            return True
        return (
            self.clusters[cluster_id].shows_totals_to_members
            and (cluster_id, account) in self.member_accounts
        )
