"""The one list of what is derived from runs and stored. To keep something new, add it here.

It is brought up to date in the transaction that writes the runs, so a crash cannot leave it
behind. A rebuild empties the tables and then passes every run through `follow` once more.
"""

from collections.abc import Sequence

from jobs.models import (
    Cluster,
    DailyOutcomes,
    DailyQueueUsage,
    DailyRuns,
    DailyUsage,
    HourlyLoad,
    MonthlyUsage,
    PipelineStep,
)
from jobs.storing import ending_sums, load_sums, pipelines, sql, usage_sums
from jobs.storing.tally import Change

TABLES: tuple[sql.Table, ...] = (
    DailyUsage,
    MonthlyUsage,
    DailyQueueUsage,
    DailyRuns,
    DailyOutcomes,
    HourlyLoad,
    PipelineStep,
)


def follow(cluster: Cluster, changes: Sequence[Change]) -> None:
    """Take in a batch of runs that has just been written."""
    usage_sums.sum_usage(cluster, changes)
    ending_sums.count_endings(cluster, changes)
    load_sums.sum_load(cluster, changes)
    pipelines.group_tasks(cluster, changes)


def clear(cluster: Cluster) -> None:
    for table in TABLES:
        table._default_manager.filter(cluster=cluster).delete()
