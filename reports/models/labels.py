"""A site's own words for its accounts and people, and which of them a run has."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from django.db import models
from django.db.models import Case, Q, When
from django.db.models.lookups import Exact

from jobs.models import Account, Cluster
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT

MAX_LABEL_NAME_CHARACTERS = 50

# For each cluster's id, the label's value for each account or login.
_ValuesByCluster = dict[int, dict[str, str]]


class Label(models.Model):
    name = models.CharField(
        "label", max_length=MAX_LABEL_NAME_CHARACTERS, help_text="Such as department."
    )
    value = models.CharField(max_length=255, help_text="Such as Physics.")
    account = models.CharField(
        max_length=255, blank=True, help_text="Accounts below it have the label too."
    )
    user = models.CharField(
        "login", max_length=255, blank=True, help_text="A person's label wins over the account's."
    )
    cluster = models.ForeignKey(
        Cluster, models.CASCADE, null=True, blank=True, help_text="Blank: every cluster."
    )

    class Meta:
        ordering = ["name", "account", "user"]
        constraints = [
            models.CheckConstraint(
                condition=Q(account="") ^ Q(user=""),
                name="label_has_one_subject",
                violation_error_message="Give an account or a login, and not both.",
            ),
            models.UniqueConstraint(
                fields=["name", "account", "user", "cluster"], name="label_key"
            ),
            models.UniqueConstraint(
                fields=["name", "account", "user"],
                condition=Q(cluster=None),
                name="label_on_every_cluster",
                violation_error_message="That account or login has this label already.",
            ),
        ]

    def __str__(self) -> str:
        return f"{self.name} of {self.account or self.user}"


class Labelling:
    """One label as it stands today.

    A run has its owner's label, or else that of its account or the nearest one above it.
    """

    def __init__(self, name: str, is_given_to_people: bool = True) -> None:
        self.name = name
        self.is_given_to_people = is_given_to_people

    @classmethod
    def all(cls) -> dict[str, "Labelling"]:
        labels = Label.objects.order_by("name").values_list("name").annotate(models.Max("user"))
        return {name: cls(name, is_given_to_people=bool(login)) for name, login in labels}

    @property
    def title(self) -> str:
        """A word of two letters on its own, such as PI, is taken for initials."""
        if len(self.name) <= 2:
            return self.name.upper()
        return self.name.replace("_", " ").capitalize()

    def values(self) -> set[str]:
        rows = Label.objects.filter(name=self.name).order_by()
        return set(rows.values_list("value", flat=True).distinct())

    @cached_property
    def of_logins(self) -> _ValuesByCluster:
        return self._given_to("user")

    @cached_property
    def of_accounts(self) -> _ValuesByCluster:
        given = self._given_to("account")
        return {pk: _with_inherited(pk, values) for pk, values in given.items()}

    def value_for(self, cluster_id: int, account: str, login: str) -> str | None:
        if login in self.of_logins[cluster_id]:
            return self.of_logins[cluster_id][login]
        of_accounts = self.of_accounts[cluster_id]
        return of_accounts.get(account) or of_accounts.get(ROOT)

    def where(self, is_wanted: Callable[[str], bool]) -> Q:
        """Return the filter for the rows whose value is wanted.

        For a row without the label it is unknown, and so is its negation.
        """
        return Q(Exact(self._one_or_zero(is_wanted), 1))

    def where_known(self) -> Q:
        return Q(Exact(self._one_or_zero(lambda value: True, otherwise=0), 1))

    def _one_or_zero(self, is_wanted: Callable[[str], bool], otherwise: int | None = None) -> Case:
        cases = [
            *_cases("user", self.of_logins, is_wanted),
            *_cases("account", self.of_accounts, is_wanted),
        ]
        for cluster_id, values in self.of_accounts.items():
            if ROOT in values:
                cases.append(When(cluster=cluster_id, then=int(is_wanted(values[ROOT]))))
        return Case(*cases, default=otherwise, output_field=models.IntegerField())

    def _given_to(self, column: str) -> _ValuesByCluster:
        rows = Label.objects.filter(name=self.name).exclude(**{column: ""})
        given: dict[int | None, dict[str, str]] = defaultdict(dict)
        for cluster_id, subject, value in rows.values_list("cluster", column, "value"):
            given[cluster_id][subject] = value
        return {pk: given[None] | given[pk] for pk in Cluster.objects.values_list("pk", flat=True)}


def _with_inherited(cluster_id: int, given: dict[str, str]) -> dict[str, str]:
    if not given:
        return {}
    tree = AccountTree.of(cluster_id)
    values = dict(given)
    for account in Account.objects.filter(cluster=cluster_id).values_list("name", flat=True):
        labelled = [name for name in tree.lineage(account) if name in given]
        if labelled:
            values[account] = given[labelled[0]]
    return values


def _cases(column: str, values: _ValuesByCluster, is_wanted: Callable[[str], bool]) -> list[When]:
    """Clusters mostly share their labels, and a long list of names is then sent only once."""
    clusters_by_case = defaultdict(list)
    for cluster_id, values_by_name in values.items():
        wanted = frozenset(name for name, value in values_by_name.items() if is_wanted(value))
        clusters_by_case[wanted, 1].append(cluster_id)
        clusters_by_case[frozenset(values_by_name) - wanted, 0].append(cluster_id)
    return [
        When(Q(cluster__in=cluster_ids, **{f"{column}__in": sorted(names)}), then=one_or_zero)
        for (names, one_or_zero), cluster_ids in clusters_by_case.items()
        if names
    ]
