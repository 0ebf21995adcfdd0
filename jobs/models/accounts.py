"""The account tree, who may charge to it, and Slurm's fairshare figures."""

from collections import defaultdict
from collections.abc import Iterable

from django.core.exceptions import ValidationError
from django.db import models
from django.urls import reverse

from jobs.models.cluster import Cluster
from jobs.models.compiled_once import compiled_once
from jobs.models.gate import ROOT, OwnedQuerySet


class Account(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="accounts")
    name = models.CharField(max_length=255)
    parent = models.CharField(
        max_length=255, blank=True, help_text="The name of the account above it. Blank: root."
    )

    class Meta:
        ordering = ["cluster_id", "name"]
        constraints = [models.UniqueConstraint(fields=["cluster", "name"], name="account_key")]

    def __str__(self) -> str:
        return f"{self.cluster} / {self.name}"

    def get_absolute_url(self) -> str:
        return reverse("group", args=[self.cluster.name, self.name])

    def clean(self) -> None:
        if not self.parent or self.cluster_id is None:
            return
        tree = AccountTree.of(self.cluster_id)
        if self.name in tree.lineage(self.parent):
            raise ValidationError({"parent": f"That would put {self.name} below itself."})
        if self.parent not in tree:
            problem = f"{self.cluster} has no account {self.parent!r}. Add it first."
            raise ValidationError({"parent": problem})


@compiled_once
def _parents(cluster_id: int) -> models.QuerySet[Account, tuple[str, str]]:
    return Account.objects.filter(cluster=cluster_id).values_list("name", "parent")


class AccountTree:
    """A cluster's accounts as they stand today. One with no known parent hangs from the root."""

    def __init__(self, parents: Iterable[tuple[str, str]]) -> None:
        self._parents = dict(parents)
        self._children: dict[str, list[str]] = defaultdict(list)
        for name in sorted({*self._parents, *self._parents.values()} - {"", ROOT}):
            self._children[self.parent(name) or ROOT].append(name)

    @classmethod
    def of(cls, cluster_id: int) -> "AccountTree":
        return cls(_parents(cluster_id))

    def __contains__(self, name: str) -> bool:
        return name == ROOT or name in self._parents or name in self._children

    def parent(self, name: str) -> str | None:
        if name == ROOT:
            return None
        return self._parents.get(name) or ROOT

    def children(self, name: str) -> list[str]:
        return self._children.get(name, [])

    def lineage(self, name: str) -> list[str]:
        """Return the account and those above it, ending at the root even if there is a loop."""
        names = [name]
        while names[-1] != ROOT:
            above = self.parent(names[-1])
            if above is None or above in names:
                above = ROOT
            names.append(above)
        return names

    def subtree(self, name: str) -> set[str]:
        """Return the account and all those below it."""
        found = set()
        waiting = [name]
        while waiting:
            account = waiting.pop()
            if account not in found:
                found.add(account)
                waiting += self.children(account)
        return found


class Association(models.Model):
    """A user's right to charge an account; or, with no user, the account's own limits."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="associations")
    account = models.CharField(max_length=255)
    user = models.CharField(max_length=255, blank=True, db_index=True)
    queue = models.CharField(max_length=255, blank=True)
    limits = models.JSONField(default=dict)
    default_qos = models.CharField("default QOS", max_length=255, blank=True)
    allowed_qos = models.JSONField("allowed QOS", default=list)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["cluster", "account", "user", "queue"], name="association_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.account} / {self.user}"


class Coordinator(models.Model):
    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="coordinators")
    account = models.CharField(max_length=255)
    user = models.CharField(max_length=255, db_index=True)

    def __str__(self) -> str:
        return f"{self.account} / {self.user}"


class Share(models.Model):
    """One row of sshare."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="shares")
    account = models.CharField(max_length=255)
    user = models.CharField(max_length=255, blank=True, db_index=True)
    queue = models.CharField(max_length=255, blank=True)
    raw_shares = models.CharField(max_length=32)
    share_of_parent = models.FloatField(null=True)
    usage_of_parent = models.FloatField(null=True)
    fairshare = models.FloatField(null=True)
    limit_minutes = models.JSONField(default=dict)
    used_minutes = models.JSONField(default=dict)

    objects = OwnedQuerySet["Share"].as_manager()

    def __str__(self) -> str:
        return f"{self.account} / {self.user}"
