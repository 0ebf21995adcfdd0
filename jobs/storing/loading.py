"""The one path in: records from a poll, a file or the demo are batched here and stored."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from django.utils.crypto import salted_hmac

from jobs.models import Cluster, OpenPbsJob
from jobs.sources.detect import Reader
from jobs.sources.errors import SourceError
from jobs.sources.pbs import PbsLog
from jobs.sources.records import AssociationLine, EventLine, Record, Refusal, Run, TaskLine
from jobs.storing.accounts import store_associations
from jobs.storing.capacity import store_events
from jobs.storing.corrections import Origin
from jobs.storing.first_shares import with_first_shares
from jobs.storing.forgotten import ForgottenPeople
from jobs.storing.related_runs import Reach, note_related_runs
from jobs.storing.runs import Counts, store_runs
from jobs.storing.sharing import share_meters
from jobs.storing.table import BATCH_RUNS, copy_of, locked

_ROWS_PER_STATEMENT = 500
_JUST_WRITTEN = Origin()
_FINGERPRINT_CHARACTERS = 16


@dataclass
class _Unstored:
    origin: Origin
    refuse: Callable[[Refusal], None]
    runs: list[Run] = field(default_factory=list)
    tasks: list[TaskLine] = field(default_factory=list)
    associations: list[AssociationLine] = field(default_factory=list)
    events: list[EventLine] = field(default_factory=list)
    reach: Reach = field(default_factory=Reach)

    def store_runs(self, cluster: Cluster, counts: Counts) -> None:
        if self.runs or self.tasks:
            refusals = store_runs(cluster, self.runs, self.tasks, counts, self.origin, self.reach)
            for refusal in refusals:
                self.refuse(refusal)
        self.runs = []
        self.tasks = []

    def store_listings(self, cluster: Cluster, counts: Counts) -> None:
        if self.associations:
            store_associations(cluster, self.associations)
        if self.events:
            store_events(cluster, self.events)
        counts.listed += len(self.associations) + len(self.events)


def load(
    cluster: Cluster,
    records: Iterable[Record],
    counts: Counts,
    on_refusal: Callable[[Refusal], None],
    after_batch: Callable[[], None] = lambda: None,
    origin: Origin = _JUST_WRITTEN,
) -> None:
    def refuse(refusal: Refusal) -> None:
        counts.refused += 1
        on_refusal(refusal)

    unstored = _Unstored(origin, refuse)
    try:
        for record in records:
            if isinstance(record, Run):
                unstored.runs.append(_with_keyed_fingerprint(record))
            elif isinstance(record, TaskLine):
                unstored.tasks.append(record)
            elif isinstance(record, AssociationLine):
                unstored.associations.append(record)
            elif isinstance(record, EventLine):
                unstored.events.append(record)
            else:
                refuse(record)
            if len(unstored.runs) + len(unstored.tasks) >= BATCH_RUNS:
                unstored.store_runs(cluster, counts)
                after_batch()
    except SourceError:
        # The runs before the fault are sound, but a listing is of no use unless it is whole.
        unstored.store_runs(cluster, counts)
        _relate_runs(cluster, unstored.reach)
        raise
    unstored.store_runs(cluster, counts)
    unstored.store_listings(cluster, counts)
    _relate_runs(cluster, unstored.reach)


def _relate_runs(cluster: Cluster, reach: Reach) -> None:
    """This follows a whole load and not each batch, because a long run lies beside many batches."""
    note_related_runs(cluster, reach)
    share_meters(cluster)


def _with_keyed_fingerprint(run: Run) -> Run:
    """A plain digest would let a reader of the database test guesses at a command's secrets."""
    if not run.command_fingerprint:
        return run
    keyed = salted_hmac("hpcportal.command", run.command_fingerprint, algorithm="sha256")
    run = copy_of(run)
    run.command_fingerprint = keyed.hexdigest()[:_FINGERPRINT_CHARACTERS]
    return run


@contextmanager
def reading(cluster: Cluster, reader: Reader, only_cluster: str = "") -> Iterator[Iterator[Record]]:
    """Yield a file's records for loading, and keep what it tells that the next file will need."""
    _adopt_scheduler(cluster, reader)
    if not isinstance(reader, PbsLog):
        # Here, unlike in `load`, the work falls to the process that reads ahead.
        yield with_first_shares(reader.read(cluster.zone, only_cluster))
        return
    if not cluster.pbs_dialect:
        cluster.pbs_dialect = reader.dialect()
        cluster.save(update_fields=["pbs_dialect"])
    reader.open_jobs = dict(
        cluster.open_pbs_jobs.order_by("pk").values_list("full_id", "latest_entry")
    )
    yield reader.read(cluster.zone)
    _store_open_jobs(cluster, reader.open_jobs)


def _adopt_scheduler(cluster: Cluster, reader: Reader) -> None:
    """A cluster's first file tells which scheduler it runs."""
    if cluster.scheduler == reader.scheduler:
        return
    if cluster.polls_slurm or cluster.jobs.exists():
        raise SourceError(
            f"this is a {reader.scheduler} file, but {cluster} is a {cluster.scheduler} "
            "cluster. Name another with --cluster"
        )
    cluster.scheduler = reader.scheduler.value
    cluster.save(update_fields=["scheduler"])


def _store_open_jobs(cluster: Cluster, open_jobs: dict[str, str]) -> None:
    with locked(cluster):
        forgotten = ForgottenPeople(cluster)
        unstored = {
            full_id: entry
            for full_id, entry in open_jobs.items()
            if not forgotten.owns_pbs_entry(entry)
        }
        stale_pks = []
        for pk, full_id, entry in cluster.open_pbs_jobs.values_list(
            "pk", "full_id", "latest_entry"
        ):
            if unstored.get(full_id) == entry:
                del unstored[full_id]
            else:
                stale_pks.append(pk)
        OpenPbsJob.objects.filter(pk__in=stale_pks).delete()
        rows = [
            OpenPbsJob(cluster=cluster, full_id=full_id, latest_entry=entry)
            for full_id, entry in unstored.items()
        ]
        OpenPbsJob.objects.bulk_create(rows, _ROWS_PER_STATEMENT)
