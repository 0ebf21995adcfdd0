"""The one list of what is derived from runs and stored. To keep something new, add it here.

It is brought up to date in the transaction that writes the runs, so a crash cannot leave it
behind. A rebuild empties the tables and then passes every run through once more.
"""

from collections.abc import Collection, Sequence

from jobs.models import Cluster, HourlyLoad, PipelineStep
from jobs.models.rollups import ROLLUPS
from jobs.storing import gpu_models, load_sums, node_changes, pipelines, revisions, sql
from jobs.storing.tally import Change

TABLES: tuple[sql.Table, ...] = (*ROLLUPS, HourlyLoad, PipelineStep)


def follow(cluster: Cluster, changes: Sequence[Change], changed_columns: Collection[str]) -> None:
    """Take in a batch of runs that has just been written. `Tally` has seen to the rollups."""
    load_sums.sum_load(cluster, changes)
    pipelines.group_tasks(cluster, changes)
    gpu_models.note_gpu_models(cluster, changes)
    node_changes.note_node_changes(cluster, changes)
    revisions.note_changed_runs(cluster, changes, changed_columns)


def clear(cluster: Cluster) -> None:
    for table in TABLES:
        table._default_manager.filter(cluster=cluster).delete()
