"""What one run shows of how its workload's request was written."""

import re
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from django.db.models import QuerySet

from jobs.figures.efficiency import USUAL_THREADS_PER_CORE
from jobs.figures.kind import Kind
from jobs.models import Job
from jobs.models.compiled_once import compiled_once
from jobs.sources.records import Doubt
from jobs.sources.slurm.runs import Step, stored_steps
from jobs.sources.slurm.submit_line import EXCLUSIVE_FORM
from reports.advice.engine.layout import CoreForm, Layout

# mpirun starts one of these on each node, whatever the number of ranks.
_MPI_DAEMONS = ("orted", "prted", "hydra_")
_PBS_COPIES = re.compile(r"(\d{1,9}):")
_PBS_RANKS = re.compile(r"\bmpiprocs=(\d{1,9})")
# Times are whole seconds, so each step can seem this much longer than it was.
_ROUNDING_SECONDS = 1


@dataclass(frozen=True)
class Sample:
    """These are a Job's columns."""

    kind: str = Kind.BATCH.value
    script: str = ""
    work_dir: str = ""
    request_form: str = ""
    memory_source: str = ""
    memory_doubt: str = ""
    steps_json: str = ""
    elapsed_seconds: int | None = None
    cores: int | None = None
    cores_requested: int | None = None
    tasks_requested: int | None = None
    cores_per_task: int | None = None
    threads_per_core: int | None = None
    has_gpu: bool = False

    @cached_property
    def layout(self) -> Layout:
        form, tasks = self._form_and_tasks()
        threads = self._threads_per_requested_core
        return Layout(
            form=form,
            tasks=tasks,
            threads_per_core=max(self.threads_per_core or 1, threads),
            cores_requested=self.cores_requested,
            threads_per_requested_core=threads,
            was_given_more=(self.cores or 0) > self._known_cores_requested * self._most_threads,
            is_exclusive=EXCLUSIVE_FORM in self.request_form.split(),
            has_parallel_steps=self._has_parallel_steps,
            has_gpu=self.has_gpu,
        )

    @property
    def _known_cores_requested(self) -> int:
        return self.cores_requested or self.cores or 1

    @property
    def _most_threads(self) -> int:
        if EXCLUSIVE_FORM in self.request_form.split():
            return self.threads_per_core or 1
        return max(self.threads_per_core or 1, USUAL_THREADS_PER_CORE)

    @property
    def _threads_per_requested_core(self) -> int:
        threads, rest = divmod(self.cores or 1, self._known_cores_requested)
        if rest or not 1 < threads <= self._most_threads:
            return 1
        return threads

    @cached_property
    def _launched(self) -> list[Step]:
        return [step for step in stored_steps(self.steps_json) if step.id.isdigit()]

    def _form_and_tasks(self) -> tuple[CoreForm, int]:
        programs = [step for step in self._launched if not step.name.startswith(_MPI_DAEMONS)]
        launched_tasks = max((step.tasks or 0 for step in programs), default=0)
        if launched_tasks > 1:
            return CoreForm.THREADS, launched_tasks

        requested_tasks = self.tasks_requested or _ranks_in_select(self.request_form)
        if requested_tasks is None and self.cores_per_task:
            requested_tasks = max(self._known_cores_requested // self.cores_per_task, 1)
        if requested_tasks and requested_tasks >= max(self._known_cores_requested, 2):
            return CoreForm.TASKS, 1
        if requested_tasks:
            return CoreForm.THREADS, requested_tasks
        if len(programs) < len(self._launched):
            return CoreForm.TASKS, 1
        if launched_tasks == 1:
            return CoreForm.THREADS, 1
        return CoreForm.UNKNOWN, 1

    @property
    def _has_parallel_steps(self) -> bool:
        if self.memory_doubt == Doubt.PARALLEL_STEPS:
            return True
        seconds = sum((step.elapsed_seconds or 0) - _ROUNDING_SECONDS for step in self._launched)
        return seconds > (self.elapsed_seconds or seconds)


def _ranks_in_select(request_form: str) -> int | None:
    """Each chunk of a PBS select has one MPI rank, unless it says how many."""
    if "=" not in request_form:
        return None
    chunks = 1
    if written := _PBS_COPIES.match(request_form):
        chunks = int(written[1])
    ranks_per_chunk = 1
    if written := _PBS_RANKS.search(request_form):
        ranks_per_chunk = int(written[1])
    return chunks * ranks_per_chunk


@compiled_once
def _columns_of_samples(run_ids: list[int]) -> QuerySet[Any, Any]:
    columns = [field.name for field in fields(Sample)]
    rows: QuerySet[Any, Any] = Job.objects.filter(pk__in=run_ids).values("pk", *columns)
    return rows


def samples_of(run_ids: list[int]) -> dict[int, Sample]:
    samples = {}
    for row in _columns_of_samples(run_ids):
        run_id = row.pop("pk")
        samples[run_id] = Sample(**row)
    return samples
