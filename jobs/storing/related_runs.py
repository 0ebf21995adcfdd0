"""Notes what only a person's other runs show of a run, in whatever order they were stored."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

from django.db.models import Max, Q, QuerySet

from jobs.figures.death import Death
from jobs.figures.kind import Kind
from jobs.models import Cluster, Job, PipelineStep
from jobs.sources.records import Run, State
from jobs.storing import sql, table
from jobs.storing.head_jobs import mark_head_jobs

INTERRUPTED = (State.PREEMPTED, State.REQUEUED, State.NODE_FAIL)
# The links of a chain agree in these.
CHAIN_COLUMNS = ("user", "workload", "work_dir", "cores", "time_limit_seconds")
# A run and the one that carries on from it end within this time of each other.
REACH_SECONDS = 30 * 86400
# The next run of a job is put in the queue within this time.
_REQUEUE_SECONDS = 86400
# A script that restarts itself does so on a warning signal, a little before its limit.
_WARNING_SECONDS = 900
_SLACK_SECONDS = 60
# The database may pass over everyone's failed runs to find one person's, so many share a pass.
_USERS_AT_ONCE = 200
_LIKE_PEAK_SHARE = 0.9
_END_OF_TIME = 2**62

# A run's primary key, and the fields of `Run` to set.
_Finding = tuple[int, dict[str, Any]]


class _Link(NamedTuple):
    start: int
    pk: int
    submit: int
    eligible: int | None
    until: int
    state: str
    reason: str
    request_form: str
    is_in_chain: bool | None


@dataclass
class Reach:
    """Whose runs a load has held, and their times. A run that was stored already counts too.

    So loading the same records again makes up for a load that was cut short.
    """

    users: set[str] = field(default_factory=set)
    users_above_memory_limit: set[str] = field(default_factory=set)
    first_submit: int = _END_OF_TIME
    last_until: int = 0
    first_gpu_start: int = _END_OF_TIME

    def extend(self, runs: Sequence[Run]) -> None:
        for run in runs:
            self.users.add(run.user)
            if _peaked_above_limit(run):
                self.users_above_memory_limit.add(run.user)
            if run.submit < self.first_submit:
                self.first_submit = run.submit
            if run.until > self.last_until:
                self.last_until = run.until
            if run.gpus and run.start and run.accounted_gpu_peak_percent is not None:
                self.first_gpu_start = min(self.first_gpu_start, run.start)


def note_related_runs(cluster: Cluster, reach: Reach) -> None:
    for users in table.in_parts(sorted(reach.users), _USERS_AT_ONCE):
        with table.locked(cluster) as current:
            theirs = current.jobs.filter(user__in=users)
            since = reach.first_submit - _REQUEUE_SECONDS
            nearby = theirs.filter(until__range=(since, reach.last_until))
            above_limit = theirs.filter(user__in=reach.users_above_memory_limit.intersection(users))
            findings = [*_chains(current, nearby), *_resumed(current, nearby), *_peaks(above_limit)]
            _store(current, findings)
            steps = PipelineStep.objects.filter(
                cluster=current,
                user__in=users,
                last_until__gte=reach.first_submit,
                first_submit__lte=reach.last_until,
            )
            mark_head_jobs(steps)
    if reach.first_gpu_start < _END_OF_TIME:
        _note_sampled_gpus(cluster, since=reach.first_gpu_start)


def note_all_related_runs(cluster: Cluster) -> None:
    users = set(cluster.jobs.order_by().values_list("user", flat=True).distinct())
    everything = Reach(users, users, first_submit=0, last_until=_END_OF_TIME, first_gpu_start=0)
    note_related_runs(cluster, everything)


def _note_sampled_gpus(cluster: Cluster, since: int) -> None:
    for findings in table.in_parts(list(_sampled_gpus(cluster, since))):
        with table.locked(cluster) as current:
            _store(current, findings)


def _store(cluster: Cluster, findings: Sequence[_Finding]) -> None:
    fields_by_pk: dict[int, dict[str, Any]] = defaultdict(dict)
    for pk, fields in findings:
        fields_by_pk[pk] |= fields
    for pks in table.in_parts(list(fields_by_pk)):
        batch = table.Batch(cluster)
        for stored in table.stored_with_pks(pks):
            batch.update(stored, replace(stored.run, **fields_by_pk[stored.pk]))
        batch.write()


def _chains(cluster: Cluster, nearby: QuerySet[Job]) -> Iterator[_Finding]:
    """Find the runs that reached their limit and were restarted at once, and those restarts."""
    is_plain_run = Q(array_id=None, pipeline_key="", kind=Kind.BATCH, start__isnull=False)
    timeouts = nearby.filter(is_plain_run, state=State.TIMEOUT)
    rows = list(timeouts.values_list("user", "workload", "start", "until"))
    if not rows:
        return
    users, workloads, starts, untils = zip(*rows, strict=True)
    candidates = Job.objects.filter(
        is_plain_run,
        cluster=cluster,
        user__in=set(users),
        until__range=(min(starts), max(untils) + REACH_SECONDS),
    )
    wanted = set(zip(users, workloads, strict=True))
    links_by_work = defaultdict(list)
    for row in candidates.values_list(*CHAIN_COLUMNS, *_Link._fields).iterator():
        work = row[: len(CHAIN_COLUMNS)]
        if work[:2] in wanted:
            links_by_work[work].append(_Link._make(row[len(CHAIN_COLUMNS) :]))

    for links in links_by_work.values():
        for link, following in pairwise(sorted(links)):
            if link.state == State.TIMEOUT and _restarts(following, link):
                unmarked = [each for each in (link, following) if not each.is_in_chain]
                yield from ((each.pk, {"is_in_chain": True}) for each in unmarked)


def _restarts(following: _Link, link: _Link) -> bool:
    if following.start < link.until - _SLACK_SECONDS:
        return False
    if following.submit > link.until + _SLACK_SECONDS:
        return False
    if following.reason.startswith("Dependency") or "dependency" in following.request_form:
        return following.eligible is None or following.eligible >= link.until - _SLACK_SECONDS
    warning_seconds = min(_WARNING_SECONDS, (link.until - link.start) // 4)
    return following.submit >= link.until - warning_seconds


def _resumed(cluster: Cluster, nearby: QuerySet[Job]) -> Iterator[_Finding]:
    """Find the runs that follow an interruption of their job, and add up the time before them."""
    job_ids = set(nearby.filter(state__in=INTERRUPTED).values_list("job_id", flat=True))
    rows = sql.select(
        Job,
        columns=("job_id", "user", "until", "id", "state", "elapsed_seconds", "earlier_seconds"),
        keys=("job_id", "cluster_id"),
        wanted=[(job_id, cluster.pk) for job_id in job_ids],
    )
    seconds_so_far: dict[tuple[str, str], int] = {}
    for job_id, user, _, pk, state, elapsed_seconds, noted_seconds in sorted(map(tuple, rows)):
        earlier_seconds = seconds_so_far.pop((job_id, user), None)
        if earlier_seconds != noted_seconds:
            yield pk, {"earlier_seconds": earlier_seconds}
        if state in INTERRUPTED:
            seconds_so_far[job_id, user] = (earlier_seconds or 0) + (elapsed_seconds or 0)


def _peaked_above_limit(run: Run) -> bool:
    limit_bytes = run.memory_granted_bytes or run.memory_requested_bytes
    return bool(limit_bytes and (run.accounted_memory_bytes or 0) > limit_bytes)


def _peaks(runs: QuerySet[Job]) -> Iterator[_Finding]:
    """Find the failed runs whose peak above the limit is no more than others completed with."""
    over_limit = runs.filter(memory_efficiency__gt=1)
    accused = over_limit.filter(
        state=State.FAILED, cause_of_death=Death.MEMORY, has_usual_peak=None
    ).values_list("pk", "user", "workload", "memory_efficiency")
    if not accused:
        return
    completed = over_limit.filter(state=State.COMPLETED).values_list("user", "workload")
    highest = completed.annotate(Max("memory_efficiency")).order_by()
    highest_by_work = {(user, workload): share for user, workload, share in highest}
    for pk, user, workload, share in accused:
        if highest_by_work.get((user, workload), 0) >= _LIKE_PEAK_SHARE * (share or 0):
            yield pk, {"has_usual_peak": True}


def _sampled_gpus(cluster: Cluster, since: int) -> Iterator[_Finding]:
    """Find the runs whose GPU use of 0 is a measurement, as Slurm measured others on that model."""
    zeros = cluster.jobs.filter(
        until__gte=since, gpus__gt=0, accounted_gpu_peak_percent=0, has_sampled_gpus=None
    )
    for model in cluster.gpu_models.filter(sampled_since__isnull=False):
        on_model = zeros.filter(
            queue=model.queue, gpu_type=model.name, start__gte=model.sampled_since
        )
        yield from (
            (pk, {"has_sampled_gpus": True}) for pk in on_model.values_list("pk", flat=True)
        )
