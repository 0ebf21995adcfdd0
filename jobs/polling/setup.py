"""Polls how a Slurm cluster is set up: partitions, accounts, QOS, coordinators and capacity."""

from django.db import transaction

from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import AssociationLine, ReadOptions, Record
from jobs.sources.slurm import sacctmgr
from jobs.sources.slurm.errors import UnknownFieldError
from jobs.sources.slurm.partitions import read_config, read_partitions
from jobs.storing import accounts, capacity, partitions

_EVENT_OVERLAP_SECONDS = 2 * 86400
# The start of the year 2000.
_BEFORE_ANY_SLURM = 946684800


def poll_partitions(session: Session) -> str:
    config = read_config(session.slurm.run("scontrol", "show", "config"))
    found = read_partitions(session.slurm.run("scontrol", "-a", "-o", "show", "partition"), config)
    if not session.is_dry_run:
        partitions.store_partitions(session.cluster, config, found)
    return f"{len(found)} partitions"


def poll_accounts(session: Session) -> str:
    cluster = session.cluster
    this_cluster = _cluster_filter(session)
    # This comes first, as PrivateData is itself what makes the next calls fail.
    _poll_private_data(session)
    current = _fetch_associations(session, this_cluster)
    with_deleted = _fetch_associations(session, this_cluster, "withdeleted")
    coordinators, flagged_accounts = _fetch_coordinators(session)
    qos_listing = session.slurm.sacctmgr("qos", columns=sacctmgr.QOS_FORMAT, plain_column="ID")
    qos = sacctmgr.read_qos(qos_listing)
    if not session.is_dry_run:
        with transaction.atomic():
            accounts.store_tree(cluster, with_deleted)
            accounts.store_associations(cluster, current)
            accounts.store_coordinators(cluster, coordinators, flagged_accounts, current)
            accounts.store_qos(cluster, qos)
    return f"{len(current):,} associations"


def poll_capacity(session: Session) -> str:
    since = session.poll.cursor.get("since", _BEFORE_ANY_SLURM)
    selection = [_cluster_filter(session), f"start=uts{since}"]
    events = session.slurm.sacctmgr(
        "event", *selection, columns=sacctmgr.EVENT_FORMAT, plain_column="Start"
    )
    reservations = session.slurm.sacctmgr(
        "reservation", *selection, columns=sacctmgr.RESERVATION_FORMAT, plain_column="ID"
    )
    records = _records(session, events) + _records(session, reservations)
    if not session.is_dry_run:
        next_since = session.now - _EVENT_OVERLAP_SECONDS
        with transaction.atomic():
            capacity.forget_reservations(session.cluster, since=next_since)
            session.load(records, "sacctmgr")
            session.move_cursor(since=next_since)
    return f"{session.counts.listed:,} events"


def _cluster_filter(session: Session) -> str:
    """sacctmgr answers for every cluster that shares the database, unless it is told which."""
    cluster = session.cluster
    name = cluster.slurm_cluster or cluster.slurm_config.get("ClusterName")
    if not name:
        name = read_config(session.slurm.run("scontrol", "show", "config")).get("ClusterName")
    if not name and not session.is_dry_run:
        raise SourceError(
            "scontrol did not say what the cluster is called",
            fix=f"Give Slurm's name with `hpcportal cluster {cluster} --slurm-cluster NAME`.",
        )
    return f"cluster={name or cluster.name}"


def _poll_private_data(session: Session) -> None:
    config = read_config(session.slurm.run("sacctmgr", "show", "config"))
    if not session.is_dry_run:
        hidden = config.get("PrivateData", "")
        partitions.store_config(session.cluster, {"DatabasePrivateData": hidden})


def _fetch_associations(session: Session, *selection: str) -> list[AssociationLine]:
    listing = _with_flags_if_known(
        session, "assoc", *selection, columns=sacctmgr.ASSOCIATION_FORMAT, plain_column="ID"
    )
    return [record for record in _records(session, listing) if isinstance(record, AssociationLine)]


def _fetch_coordinators(session: Session) -> tuple[dict[str, set[str]], set[str]]:
    columns = "Account,Coordinators,Flags"
    listing = _with_flags_if_known(
        session, "account", "withcoord", columns=columns, plain_column="Cluster"
    )
    return sacctmgr.read_coordinators(listing)


def _with_flags_if_known(
    session: Session, *words: str, columns: str, plain_column: str
) -> TextFile:
    try:
        return session.slurm.sacctmgr(*words, columns=columns, plain_column=plain_column)
    except UnknownFieldError:
        columns = columns.replace(",Flags", "")
        return session.slurm.sacctmgr(*words, columns=columns, plain_column=plain_column)


def _records(session: Session, listing: TextFile) -> list[Record]:
    return list(sacctmgr.Listing(listing, ReadOptions()).read(session.cluster.zone))
