"""Finishes an upgrade, so that nothing stored by an older release is shown half worked out.

A migration asks for this by setting `rollups_are_stale` on every cluster. The work needs today's
models, so it waits until the last migration has been applied.
"""

import sys
from typing import Any

from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from jobs.models import Cluster
from jobs.storing import sql, upkeep
from jobs.storing.programs import update_shipped_programs
from jobs.storing.related_runs import note_all_related_runs


def finish_upgrade(plan: list[Any] | None = None, **other_arguments: Any) -> None:
    if _has_migrations_to_apply():
        return
    update_shipped_programs()
    if not plan:
        return
    for cluster in Cluster.objects.filter(rollups_are_stale=True):
        runs = cluster.jobs.count()
        print(f"Upgrading {cluster}: working out {runs:,} stored runs again.", file=sys.stderr)
        upkeep.catch_up(cluster)
        note_all_related_runs(cluster)
        sql.refresh_statistics()


def _has_migrations_to_apply() -> bool:
    executor = MigrationExecutor(connection)
    return bool(executor.migration_plan(executor.loader.graph.leaf_nodes()))
