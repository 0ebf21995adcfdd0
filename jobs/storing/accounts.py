"""Stores what sacctmgr lists: the account tree, and who may charge to it."""

from collections.abc import Sequence

from django.db import transaction

from jobs.models import Account, Association, Cluster
from jobs.models.gate import ROOT
from jobs.sources.records import AssociationLine


def store_tree(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """Accounts are never removed: their past usage still counts towards their parents."""
    parents = {line.account: line.parent for line in lines if not line.user}
    accounts = [
        Account(cluster=cluster, name=name, parent=parent) for name, parent in parents.items()
    ]
    Account.objects.bulk_create(
        accounts, update_conflicts=True, unique_fields=["cluster", "name"], update_fields=["parent"]
    )


@transaction.atomic
def store_associations(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """A listing replaces the one before, so that a deleted association grants nothing. One with no root is partial."""
    store_tree(cluster, lines)
    accounts = {line.account for line in lines}
    (
        cluster.associations.all()
        if ROOT in accounts
        else cluster.associations.filter(account__in=accounts)
    ).delete()
    Association.objects.bulk_create(
        (
            Association(
                cluster=cluster,
                account=line.account,
                user=line.user,
                queue=line.queue,
                limits=line.limits,
            )
            for line in lines
            if not line.deleted
        ),
        ignore_conflicts=True,
    )
