"""Stores what scontrol lists: the cluster's configuration, and its partitions."""

from collections.abc import Sequence
from dataclasses import asdict

from django.db import transaction

from jobs.models import Cluster, Queue, Repricing
from jobs.sources.slurm.partitions import Partition, Settings

_CONFIG_KEPT = (
    "AccountingStorageEnforce AccountingStoreFlags ClusterName EnforcePartLimits "
    "JobAcctGatherParams JobAcctGatherType MaxArraySize PriorityDecayHalfLife PriorityFlags "
    "PriorityType PrivateData SLURM_VERSION SelectType SelectTypeParameters"
).split()


@transaction.atomic
def store_partitions(cluster: Cluster, config: Settings, partitions: Sequence[Partition]) -> None:
    is_first_sight = "PriorityType" not in cluster.slurm_config
    store_config(cluster, {key: config.get(key, "") for key in _CONFIG_KEPT})
    for partition in partitions:
        values = asdict(partition) | {"is_open": True}
        Queue.objects.update_or_create(cluster=cluster, name=partition.name, defaults=values)
    names = [partition.name for partition in partitions]
    cluster.queues.exclude(name__in=names).update(is_open=False)
    if is_first_sight:
        # Any runs that came first were priced without the billing weights.
        Repricing.objects.create(cluster=cluster)


@transaction.atomic
def store_config(cluster: Cluster, config: Settings) -> None:
    """Add to the stored configuration, which another poll may be adding to as well."""
    stored = Cluster.objects.select_for_update(no_key=True).get(pk=cluster.pk)
    cluster.slurm_config = stored.slurm_config | config
    cluster.save(update_fields=["slurm_config"])
