"""The one gate: everything a signed-in person sees starts from `Access.visible`."""

from typing import TYPE_CHECKING, Self, TypeVar

from django.db import models

if TYPE_CHECKING:
    from jobs.models.accounts import AccountTree
    from jobs.models.people import User

ROOT = "root"

_Row = TypeVar("_Row", bound=models.Model)


class OwnedQuerySet(models.QuerySet[_Row]):
    """For tables with cluster, user and account columns."""

    def visible_to(self, user: "User") -> Self:
        return self.filter(user.access.visible)

    def charged_to(self, account: str, tree: "AccountTree") -> Self:
        """Keep the rows of an account and of those below it. The caller picks the cluster."""
        if account == ROOT:
            return self
        return self.filter(account__in=tree.subtree(account))

    def owned_by(self, user: "User") -> Self:
        return self.filter(user.access.own)
