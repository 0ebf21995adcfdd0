"""Works out which of a pipeline run's jobs are attempts at the same task.

No record says so. A retry is a new job of the same step and sample, submitted when the one before
has failed.
"""

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from django.db.models import Q, QuerySet

from jobs.figures.pipeline_task import tool_of
from jobs.models import Job
from jobs.models.job_filters import HAS_FAILED
from jobs.sources.records import FAILED_STATES
from jobs.storing import sql

# Cromwell's jobs complete whatever their commands do, so only a retry's folder shows a failure.
_IS_CROMWELLS_RETRY = Q(work_dir__contains="/attempt-")
_IS_LINKED = Q(first_attempt_id__isnull=False) | Q(was_retried__isnull=False)
# A tool can see a task's exit status, and try again, just before the scheduler ends the job.
_EARLY_RETRY_SECONDS = 5


class _Run(NamedTuple):
    """These are a Job's columns."""

    pk: int
    job_id: str
    workload: str
    task_sample: str
    state: str
    submit: int
    until: int
    memory_requested_bytes: int | None
    time_limit_seconds: int | None
    first_attempt_id: str | None
    was_retried: bool | None


class _Size(NamedTuple):
    memory_bytes: int
    seconds: int

    def exceeds(self, other: "_Size") -> bool:
        is_no_less = self.memory_bytes >= other.memory_bytes and self.seconds >= other.seconds
        return is_no_less and self != other


@dataclass(slots=True)
class _Attempt:
    """One job. It has several runs if the scheduler requeued it."""

    runs: list[_Run]
    first_attempt_id: str | None = None
    was_retried: bool | None = None

    @property
    def submit(self) -> int:
        return self.runs[0].submit

    @property
    def last(self) -> _Run:
        return self.runs[-1]

    @property
    def has_failed(self) -> bool:
        return self.last.state in FAILED_STATES

    @property
    def size(self) -> _Size:
        return _Size(self.last.memory_requested_bytes or 0, self.last.time_limit_seconds or 0)

    @property
    def earliest_retry(self) -> int:
        return max(self.last.until - _EARLY_RETRY_SECONDS, self.submit + 1)

    def retries(self, earlier: "_Attempt") -> None:
        earlier.was_retried = True
        self.first_attempt_id = earlier.first_attempt_id or earlier.last.job_id


def link_attempts(tasks: QuerySet[Job]) -> None:
    """Mark the retries among one pipeline run's jobs, and the failed jobs that had none."""
    changed = []
    for attempts in _attempts_by_sample(tasks):
        if _are_one_task(attempts):
            _link_in_turn(attempts)
        else:
            _link_by_size(attempts)
        for attempt in attempts:
            changed += _changed_rows(attempt)
    sql.update(Job, ["first_attempt_id", "was_retried"], changed)


def _attempts_by_sample(tasks: QuerySet[Job]) -> list[list[_Attempt]]:
    """Return the jobs of each step's samples that met trouble, in the order of submission."""
    in_trouble = tasks.filter(HAS_FAILED | _IS_CROMWELLS_RETRY | _IS_LINKED)
    # Until PostgreSQL has counted a new load's rows, it would run a subquery once for each task.
    samples = set(in_trouble.values_list("task_sample", flat=True)) - {None}
    if not samples:
        return []
    by_sample: dict[tuple[str, str], dict[str, _Attempt]] = defaultdict(dict)
    for row in tasks.order_by("submit", "until", "job_id").values_list(*_Run._fields):
        run = _Run(*row)
        if run.task_sample not in samples:
            continue
        by_job_id = by_sample[run.workload, run.task_sample]
        by_job_id.setdefault(run.job_id, _Attempt(runs=[])).runs.append(run)
    return [list(by_job_id.values()) for by_job_id in by_sample.values()]


def _are_one_task(attempts: list[_Attempt]) -> bool:
    """Several of Nextflow's tasks can have the same tag, as when a sample is split into parts."""
    tool = tool_of(attempts[0].last.workload)
    hides_failures = tool is not None and tool.hides_failures
    return all(
        (earlier.has_failed or hides_failures) and later.submit >= earlier.earliest_retry
        for earlier, later in pairwise(attempts)
    )


def _link_in_turn(attempts: list[_Attempt]) -> None:
    for earlier, later in pairwise(attempts):
        later.retries(earlier)
    if attempts[-1].has_failed:
        attempts[-1].was_retried = False


def _link_by_size(attempts: list[_Attempt]) -> None:
    """Among tasks with one tag, only a larger request tells a retry from another task."""
    failures = [attempt for attempt in attempts if attempt.has_failed]
    waiting: dict[_Size, deque[_Attempt]] = defaultdict(deque)
    for failure in sorted(failures, key=lambda failure: failure.earliest_retry):
        waiting[failure.size].append(failure)

    for attempt in attempts:
        outgrown = [
            size
            for size, failed in waiting.items()
            if failed and attempt.size.exceeds(size) and attempt.submit >= failed[0].earliest_retry
        ]
        if outgrown:
            attempt.retries(waiting[max(outgrown)].popleft())

    for failure in failures:
        if attempts[-1].submit < failure.earliest_retry:
            failure.was_retried = False


def _changed_rows(attempt: _Attempt) -> list[sql.Row]:
    rows: list[sql.Row] = []
    for run in attempt.runs:
        # The scheduler itself tried again after each run but the last.
        was_retried = attempt.was_retried if run is attempt.last else True
        if run.first_attempt_id != attempt.first_attempt_id or run.was_retried != was_retried:
            rows.append((attempt.first_attempt_id, was_retried, run.pk))
    return rows
