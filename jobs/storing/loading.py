"""The one path in: records from a poll, a file or the demo are batched here and stored."""

from collections.abc import Callable, Iterable

from jobs.models import Cluster
from jobs.sources.detect import Reader
from jobs.sources.errors import SourceError
from jobs.sources.pbs import PbsLog
from jobs.sources.records import AssociationLine, EventLine, Record, Refusal, Run, TaskLine
from jobs.storing import accounts
from jobs.storing.capacity import store_events
from jobs.storing.runs import Counts, store_runs
from jobs.storing.table import BATCH_RUNS


def load(
    cluster: Cluster,
    records: Iterable[Record],
    counts: Counts,
    on_refusal: Callable[[Refusal], None],
    after_batch: Callable[[], None] = lambda: None,
) -> None:
    runs: list[Run] = []
    tasks: list[TaskLine] = []
    associations: list[AssociationLine] = []
    events: list[EventLine] = []

    def store_batch() -> None:
        if runs or tasks:
            store_runs(cluster, runs, tasks, counts)
        runs.clear()
        tasks.clear()
        after_batch()

    try:
        for record in records:
            if isinstance(record, Run):
                runs.append(record)
            elif isinstance(record, TaskLine):
                tasks.append(record)
            elif isinstance(record, AssociationLine):
                associations.append(record)
            elif isinstance(record, EventLine):
                events.append(record)
            else:
                counts.refused += 1
                on_refusal(record)
            if len(runs) + len(tasks) >= BATCH_RUNS:
                store_batch()
    except SourceError:
        store_batch()  # what was read before the fault is sound
        raise
    store_batch()
    if associations:
        accounts.store_associations(cluster, associations)
    if events:
        store_events(cluster, events)
    counts.listed += len(associations) + len(events)


def adopt_scheduler(cluster: Cluster, reader: Reader) -> None:
    """A cluster's first file tells which scheduler it runs, and which dialect of PBS."""
    if cluster.scheduler != reader.scheduler:
        if cluster.polls_slurm or cluster.jobs.exists():
            raise SourceError(
                f"this is a {reader.scheduler} file, but {cluster} is a {cluster.scheduler} "
                "cluster. Name another with --cluster"
            )
        cluster.scheduler = reader.scheduler.value
        cluster.save(update_fields=["scheduler"])
    if isinstance(reader, PbsLog) and not cluster.pbs_dialect:
        cluster.pbs_dialect = reader.dialect()
        cluster.save(update_fields=["pbs_dialect"])
