"""How a Slurm cluster is set up: partitions, accounts, QOS, coordinators and capacity."""

from dataclasses import asdict
from datetime import UTC, datetime

from django.db import transaction

from jobs.models import Cluster, Coordinator, Qos, Queue, Repricing
from jobs.models.accounts import AccountTree
from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import AssociationLine, ReadOptions
from jobs.sources.slurm import partitions, sacctmgr
from jobs.sources.slurm.client import Slurm
from jobs.storing import accounts

_CONFIG_KEPT = (
    "ClusterName PriorityType PriorityFlags PriorityDecayHalfLife PrivateData JobAcctGatherType JobAcctGatherParams "
    "SelectTypeParameters SLURM_VERSION"
).split()
_EVENT_OVERLAP_SECONDS = 2 * 86400
_BEFORE_ANY_SLURM = 946684800


def poll_partitions(session: Session) -> str:
    config, listing = (
        session.slurm.run("scontrol", "show", "config"),
        session.slurm.run("scontrol", "-a", "-o", "show", "partition"),
    )
    if session.slurm.dry_run:
        return ""
    return f"{store_partitions(session.cluster, config, listing)} partitions"


@transaction.atomic
def store_partitions(cluster: Cluster, config_text: TextFile, listing: TextFile) -> int:
    config = partitions.read_config(config_text)
    found = partitions.read_partitions(listing, config)
    is_first_sight = "PriorityType" not in cluster.slurm_config
    _remember(cluster, {key: config.get(key, "") for key in _CONFIG_KEPT})
    for partition in found:
        Queue.objects.update_or_create(
            cluster=cluster, name=partition.name, defaults=asdict(partition) | {"is_open": True}
        )
    cluster.queues.exclude(name__in=[partition.name for partition in found]).update(is_open=False)
    if is_first_sight:
        Repricing.objects.create(
            cluster=cluster
        )  # runs that came first were priced without the weights
    return len(found)


@transaction.atomic
def _remember(cluster: Cluster, config: dict[str, str]) -> None:
    cluster.slurm_config = (
        Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk).slurm_config | config
    )
    cluster.save(update_fields=["slurm_config"])


def _cluster_filter(session: Session) -> str:
    """sacctmgr answers for every cluster that shares the database unless it is told which."""
    name = session.cluster.slurm_cluster or session.cluster.slurm_config.get("ClusterName")
    name = name or partitions.read_config(session.slurm.run("scontrol", "show", "config")).get(
        "ClusterName"
    )
    if not name and not session.slurm.dry_run:
        raise SourceError(
            "scontrol did not say what the cluster is called. Set it with --slurm-cluster"
        )
    return f"cluster={name or session.cluster.name}"


def _with_flags_if_known(slurm: Slurm, *words: str) -> TextFile:
    try:
        return slurm.sacctmgr(*words)
    except SourceError as error:
        if "Unknown field" not in str(error):
            raise
        return slurm.sacctmgr(*(word.replace(",Flags", "") for word in words))


def poll_accounts(session: Session) -> str:
    slurm, cluster, only = session.slurm, session.cluster, _cluster_filter(session)
    config = partitions.read_config(slurm.run("sacctmgr", "show", "config"))
    if not slurm.dry_run:
        # First, as PrivateData is itself what makes the next calls fail.
        _remember(cluster, {"DatabasePrivateData": config.get("PrivateData", "")})
    layout = f"format={sacctmgr.ASSOCIATION_FORMAT}"
    current, ever = (
        _with_flags_if_known(slurm, "assoc", only, *more, layout) for more in ((), ("withdeleted",))
    )
    coordinators = _with_flags_if_known(
        slurm, "account", "withcoord", "format=Account,Coordinators,Flags"
    )
    qos = slurm.sacctmgr("qos", f"format={sacctmgr.QOS_FORMAT}")
    if slurm.dry_run:
        return ""
    associations = _associations(cluster, current)
    with transaction.atomic():
        accounts.store_tree(cluster, _associations(cluster, ever))
        accounts.store_associations(cluster, associations)
        store_coordinators(cluster, coordinators, associations)
        store_qos(cluster, qos)
    return f"{len(associations):,} associations"


def _associations(cluster: Cluster, output: TextFile) -> list[AssociationLine]:
    records = sacctmgr.Listing(output, ReadOptions()).read(cluster.zone)
    return [record for record in records if isinstance(record, AssociationLine)]


def store_coordinators(
    cluster: Cluster, listing: TextFile, associations: list[AssociationLine]
) -> None:
    """Under UsersAreCoords every member is listed as a coordinator, which must not open their colleagues' jobs."""
    listed, flagged = sacctmgr.read_coordinators(listing)
    flagged |= {line.account for line in associations if line.users_are_coordinators}
    tree = AccountTree.of(cluster.pk)
    under_flag = {account for top in flagged for account in tree.subtree(top)}
    by_flag = {
        (below, line.user)
        for line in associations
        if line.account in under_flag
        for below in tree.subtree(line.account)
    }
    here = {line.account for line in associations}
    cluster.coordinators.all().delete()
    Coordinator.objects.bulk_create(
        Coordinator(cluster=cluster, account=account, user=user)
        for account, users in listed.items()
        for user in users
        if account in here and (account, user) not in by_flag
    )


def store_qos(cluster: Cluster, listing: TextFile) -> None:
    lines = sacctmgr.read_qos(listing)
    known = set(cluster.qos_levels.values_list("name", flat=True))
    Qos.objects.bulk_create(
        [Qos(cluster=cluster, **asdict(line)) for line in lines],
        update_conflicts=True,
        unique_fields=["cluster", "name"],
        update_fields=["usage_factor", "overrides_queue", "limits"],
    )
    if any(line.name not in known for line in lines):
        Repricing.objects.create(cluster=cluster)  # runs that came first have no usage factor yet


def poll_capacity(session: Session) -> str:
    slurm, cluster, only = session.slurm, session.cluster, _cluster_filter(session)
    since = session.poll.cursor.get("since", _BEFORE_ANY_SLURM)
    events = slurm.sacctmgr("event", only, f"start=uts{since}", f"format={sacctmgr.EVENT_FORMAT}")
    reservations = slurm.sacctmgr(
        "reservation", only, f"start=uts{since}", f"format={sacctmgr.RESERVATION_FORMAT}"
    )
    if slurm.dry_run:
        return ""
    with transaction.atomic():
        # A reservation can be moved or deleted before it begins.
        recently = datetime.fromtimestamp(session.now - _EVENT_OVERLAP_SECONDS, UTC)
        cluster.events.filter(
            from_scheduler=True, name__startswith="reservation ", start__gte=recently
        ).delete()
        for output in (events, reservations):
            session.load(sacctmgr.Listing(output, ReadOptions()).read(cluster.zone), "sacctmgr")
        session.move_cursor(since=session.now - _EVENT_OVERLAP_SECONDS)
    return f"{session.counts.listed:,} events"
