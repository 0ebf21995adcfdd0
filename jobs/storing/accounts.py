"""Stores what sacctmgr and sshare list: accounts, their members and leads, QOS and shares."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, fields

from django.db import transaction

from jobs.models import Account, Association, Cluster, Coordinator, Qos, Repricing, Share
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.sources.records import AssociationLine
from jobs.sources.slurm.sacctmgr import QosLine
from jobs.sources.slurm.sshare import ShareLine
from jobs.storing.forgotten import ForgottenPeople


def store_tree(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """Accounts are never removed: their past usage still counts towards their parents."""
    parents = {line.account: line.parent for line in lines if not line.user}
    Account.objects.bulk_create(
        [Account(cluster=cluster, name=name, parent=parent) for name, parent in parents.items()],
        update_conflicts=True,
        unique_fields=["cluster", "name"],
        update_fields=["parent"],
    )


@transaction.atomic
def store_associations(cluster: Cluster, lines: Sequence[AssociationLine]) -> None:
    """A listing replaces the one before, so that a deleted association grants nothing."""
    store_tree(cluster, lines)
    accounts = {line.account for line in lines}
    replaced = cluster.associations.all()
    if ROOT not in accounts:
        # A listing without the root covers only a part of the tree.
        replaced = replaced.filter(account__in=accounts)
    replaced.delete()
    kept = ForgottenPeople(cluster).left_out_of(lines)
    associations = [_association(cluster, line) for line in kept if not line.deleted]
    Association.objects.bulk_create(associations, ignore_conflicts=True)


def _association(cluster: Cluster, line: AssociationLine) -> Association:
    return Association(
        cluster=cluster,
        account=line.account,
        user=line.user,
        queue=line.queue,
        limits=line.limits,
        default_qos=line.default_qos,
        allowed_qos=list(line.allowed_qos),
    )


@transaction.atomic
def store_coordinators(
    cluster: Cluster,
    coordinators: Mapping[str, Collection[str]],
    flagged_accounts: Collection[str],
    associations: Sequence[AssociationLine],
) -> None:
    """Store each account's coordinators, but not those who are one only by UsersAreCoords.

    That flag makes every member a coordinator, which must not open their colleagues' jobs to them.
    """
    by_flag = _coordinators_by_flag(cluster, flagged_accounts, associations)
    # The listing covers every cluster that shares Slurm's database.
    accounts_here = {line.account for line in associations}
    rows = []
    for account in accounts_here & coordinators.keys():
        for user in coordinators[account]:
            if (account, user) not in by_flag:
                rows.append(Coordinator(cluster=cluster, account=account, user=user))
    cluster.coordinators.all().delete()
    Coordinator.objects.bulk_create(ForgottenPeople(cluster).left_out_of(rows))


def _coordinators_by_flag(
    cluster: Cluster, flagged_accounts: Collection[str], associations: Sequence[AssociationLine]
) -> set[tuple[str, str]]:
    """Return pairs of account and user. Both the flag and what it grants pass down the tree."""
    tree = AccountTree.of(cluster.pk)
    flagged = set(flagged_accounts)
    flagged.update(line.account for line in associations if line.users_are_coordinators)
    pairs: set[tuple[str, str]] = set()
    for line in associations:
        if flagged.intersection(tree.lineage(line.account)):
            pairs.update((account, line.user) for account in tree.subtree(line.account))
    return pairs


@transaction.atomic
def store_qos(cluster: Cluster, lines: Sequence[QosLine]) -> None:
    known = set(cluster.qos_levels.values_list("name", flat=True))
    Qos.objects.bulk_create(
        [Qos(cluster=cluster, **asdict(line)) for line in lines],
        update_conflicts=True,
        unique_fields=["cluster", "name"],
        update_fields=[field.name for field in fields(QosLine) if field.name != "name"],
    )
    if any(line.name not in known for line in lines):
        # Any runs that came first were priced without the usage factor.
        Repricing.objects.create(cluster=cluster)


@transaction.atomic
def store_shares(cluster: Cluster, lines: Sequence[ShareLine]) -> None:
    cluster.shares.all().delete()
    kept = ForgottenPeople(cluster).left_out_of(lines)
    Share.objects.bulk_create(Share(cluster=cluster, **asdict(line)) for line in kept)
