"""Runs, as they are stored."""

from collections.abc import Collection
from typing import Any, Self

from django.db import models
from django.db.models import Exists, ExpressionWrapper, F, OuterRef, Q
from django.urls import reverse

from jobs.figures import waits
from jobs.figures.kind import Kind
from jobs.models.cluster import Cluster
from jobs.models.gate import OwnedQuerySet
from jobs.models.job_filters import HAS_FAILED, JobQuerySet
from jobs.sources.records import UNFINISHED


class PrometheusStatus(models.TextChoices):
    DUE = "due", "Prometheus has not answered for this run yet."
    DONE = "done", "Prometheus measured it."
    SHORT = "short", "It was too short for Prometheus to sample."
    EMPTY = "empty", "Prometheus has no data for it, or for too little of its time."
    REFUSED = "refused", "Prometheus refused the query as too large."
    EXPIRED = "expired", "Prometheus had dropped its data before it could be read."


def run_label(submit: int, rerun_start: int) -> str:
    """Tell a run from others with the same id. It is made of the key, so it outlasts a reload."""
    if rerun_start:
        return f"{submit}-{rerun_start}"
    return str(submit)


class Job(models.Model):
    """One run of a job. Times are epoch seconds, and null or blank is not known."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, related_name="jobs", db_index=False)

    # What the sources said. `Run` has the same fields, and explains them.
    job_id = models.TextField("job id")
    submit = models.BigIntegerField()
    state = models.TextField()
    until = models.BigIntegerField()
    rerun_start = models.BigIntegerField()
    raw_id = models.TextField()
    sluid = models.TextField("SLUID")
    name = models.TextField()
    user = models.TextField()
    account = models.TextField()
    queue = models.TextField()
    qos = models.TextField("QOS")
    wckey = models.TextField()
    outcome = models.TextField()
    eligible = models.BigIntegerField(null=True)
    start = models.BigIntegerField(null=True)
    end = models.BigIntegerField(null=True)
    elapsed_seconds = models.BigIntegerField(null=True)
    suspended_seconds = models.BigIntegerField(null=True)
    time_limit_seconds = models.BigIntegerField(null=True)
    priority = models.BigIntegerField(null=True)
    nodes = models.BigIntegerField(null=True)
    cores = models.BigIntegerField(null=True)
    gpus = models.BigIntegerField(null=True)
    gpu_type = models.TextField()
    billing = models.BigIntegerField(null=True)
    omits_billing = models.BooleanField(null=True)
    cores_requested = models.BigIntegerField(null=True)
    memory_requested_bytes = models.BigIntegerField(null=True)
    memory_granted_bytes = models.BigIntegerField(null=True)
    exit_code = models.BigIntegerField(null=True)
    exit_signal = models.BigIntegerField(null=True)
    cancelled_by = models.TextField()
    accounted_cpu_seconds = models.FloatField(null=True)
    accounted_cpu_doubt = models.TextField()
    accounted_memory_bytes = models.BigIntegerField(null=True)
    accounted_node_peak_bytes = models.BigIntegerField(null=True)
    accounted_memory_basis = models.TextField()
    accounted_memory_doubt = models.TextField()
    accounted_gpu_peak_percent = models.BigIntegerField(null=True)
    accounted_gpu_memory_bytes = models.BigIntegerField(null=True)
    accounted_joules = models.BigIntegerField(null=True)
    read_bytes = models.BigIntegerField(null=True)
    written_bytes = models.BigIntegerField(null=True)
    step_count = models.BigIntegerField(null=True)
    steps_out_of_memory = models.BigIntegerField(null=True)
    steps_killed = models.BigIntegerField(null=True)
    read_in_zone = models.TextField()
    request_form = models.TextField()
    script = models.TextField(default="")
    command_fingerprint = models.TextField(default="")
    tasks_requested = models.BigIntegerField(null=True)
    cores_per_task = models.BigIntegerField(null=True)
    is_session = models.BooleanField(null=True)
    asks_for_gpu = models.BooleanField(null=True)
    node_list = models.TextField()
    comment = models.TextField()
    work_dir = models.TextField()
    log_path = models.TextField()
    reason = models.TextField(default="")
    heads_pipeline = models.BooleanField(null=True)
    steps_json = models.TextField()
    jobstats_json = models.TextField()
    prometheus_json = models.TextField()
    prometheus_status = models.TextField()
    task_cpu_seconds = models.FloatField(null=True)
    usage_factor = models.FloatField(null=True)
    threads_per_core = models.IntegerField(null=True)
    exported_at = models.BigIntegerField(null=True)
    is_in_chain = models.BooleanField(null=True)
    earlier_seconds = models.BigIntegerField(null=True)
    has_usual_peak = models.BooleanField(null=True)
    has_sampled_gpus = models.BooleanField(null=True)
    is_left_out = models.BooleanField(null=True)
    node_share = models.FloatField(null=True)

    # What is worked out from the run alone. `Figures` has the same fields.
    array_id = models.TextField(null=True)  # noqa: DJ001 - null keeps other jobs out of the index
    workload = models.TextField()
    folder_key = models.TextField(default="")
    command_key = models.TextField(default="")
    pipeline_key = models.TextField(default="")
    task_sample = models.TextField(null=True)  # noqa: DJ001 - blank is a step's only task
    kind = models.TextField(default=Kind.BATCH.value)
    program = models.TextField(default="")
    cause_of_death = models.TextField(default="")
    cpu_seconds_used = models.FloatField(null=True)
    cpu_efficiency = models.FloatField(null=True)
    cpu_source = models.TextField()
    cpu_doubt = models.TextField()
    idle_nodes = models.BigIntegerField(null=True)
    idle_nodes_last_hour = models.BigIntegerField(null=True)
    memory_allocated_bytes = models.BigIntegerField(null=True)
    memory_used_bytes = models.BigIntegerField(null=True)
    node_peak_bytes = models.BigIntegerField(null=True)
    memory_efficiency = models.FloatField(null=True)
    memory_source = models.TextField()
    memory_doubt = models.TextField()
    has_gpu = models.BooleanField(default=False)
    gpu_efficiency = models.FloatField(null=True)
    gpu_source = models.TextField()
    gpu_efficiency_at_most = models.FloatField(null=True)
    gpu_finding = models.TextField(default="")
    stalled_seconds = models.BigIntegerField(null=True)
    idle_gpus = models.BigIntegerField(null=True)
    idle_gpus_last_hour = models.BigIntegerField(null=True)
    gpu_memory_used_bytes = models.BigIntegerField(null=True)
    gpu_memory_efficiency = models.FloatField(null=True)
    gpu_memory_source = models.TextField()
    time_efficiency = models.FloatField(null=True)
    charge_micro_su = models.BigIntegerField(null=True)
    unused_micro_su = models.BigIntegerField(null=True)
    cost_micros = models.BigIntegerField(null=True)
    energy_joules = models.BigIntegerField(null=True)
    energy_source = models.TextField(default="")
    measured_joules = models.BigIntegerField(null=True)
    co2e_milligrams = models.BigIntegerField(null=True)

    # The id of the pipeline run that it is a task of. Only together with the user is it unique.
    pipeline_run = models.TextField(null=True)  # noqa: DJ001 - as for array_id
    # For a pipeline's retry, the id of the job that was its task's first attempt.
    first_attempt_id = models.TextField(null=True)  # noqa: DJ001 - as for array_id
    # For a pipeline's failed job, whether another attempt followed. Null is not known.
    was_retried = models.BooleanField(null=True)

    objects = JobQuerySet.as_manager()

    class Meta:
        # No index starts with the cluster. Most sites have one, so a planner that picked such an
        # index would read every run.
        constraints = [
            models.UniqueConstraint(
                fields=["job_id", "cluster", "submit", "rerun_start"], name="run_key"
            )
        ]
        indexes = [
            models.Index(fields=["until", "submit", "start", "eligible"], name="run_by_time"),
            models.Index(fields=["state", "until"], name="run_by_state"),
            models.Index(fields=["job_id"], condition=Q(end__isnull=True), name="run_without_end"),
            models.Index(
                fields=["pipeline_run"],
                condition=Q(pipeline_run__isnull=False),
                name="run_by_pipeline",
            ),
            models.Index(fields=["until"], condition=~Q(pipeline_key=""), name="task_by_time"),
            models.Index(fields=["user", "until"], name="run_by_user"),
            models.Index(fields=["account", "until"], name="run_by_account"),
            models.Index(
                fields=["array_id"], condition=Q(array_id__isnull=False), name="run_by_array"
            ),
            models.Index(fields=["raw_id"], condition=~Q(raw_id=F("job_id")), name="run_by_raw_id"),
            models.Index(
                fields=["prometheus_status"],
                condition=Q(prometheus_status="due"),
                name="run_awaiting_summary",
            ),
            models.Index(
                fields=["until"], condition=Q(accounted_joules__isnull=False), name="run_with_meter"
            ),
        ]

    def __str__(self) -> str:
        return self.job_id

    def get_absolute_url(self) -> str:
        return f"{reverse('job', args=[self.cluster.name, self.job_id])}?run={self.run}"

    @classmethod
    def from_db(
        cls, db: str | None, field_names: Collection[str], values: Collection[Any], **more: Any
    ) -> Self:
        # After `only`, Django looks up each of the many columns in these names, for every row.
        return super().from_db(db, set(field_names), values, **more)

    @property
    def run(self) -> str:
        return run_label(self.submit, self.rerun_start)

    @property
    def has_ended(self) -> bool:
        return self.state not in UNFINISHED

    @property
    def wait_seconds(self) -> int | None:
        return waits.wait_seconds(self.submit, self.start)

    @property
    def memory_limit_bytes(self) -> int | None:
        return self.memory_allocated_bytes or self.memory_requested_bytes

    @property
    def busy_cores(self) -> float | None:
        if self.cpu_efficiency is None or self.cores is None:
            return None
        return self.cpu_efficiency * self.cores

    @property
    def node_memory_limit_bytes(self) -> int | None:
        if not self.memory_limit_bytes:
            return None
        return self.memory_limit_bytes // (self.nodes or 1)


def has_failed_for_good() -> Q:
    """A requeued job has several runs, and has failed only if its last one did."""
    same_job = Job.objects.filter(
        job_id=OuterRef("job_id"), cluster=OuterRef("cluster"), user=OuterRef("user")
    )
    # Asked plainly for a later time, SQLite would search all of the user's runs, and not the id's.
    seconds_later = ExpressionWrapper(F("until") - OuterRef("until"), models.BigIntegerField())
    later_runs = same_job.alias(seconds_later=seconds_later).filter(seconds_later__gt=0)
    return HAS_FAILED & Q(~Exists(later_runs))


class ParallelTask(models.Model):
    """A Grid Engine task line, kept because it can arrive in an earlier load than its job."""

    cluster = models.ForeignKey(Cluster, models.CASCADE, db_index=False)
    job_id = models.TextField()
    task_id = models.TextField()
    start = models.BigIntegerField()
    end = models.BigIntegerField(db_index=True)
    queue = models.TextField()
    user = models.TextField()
    account = models.TextField()
    priority = models.BigIntegerField()
    outcome = models.TextField()
    cpu_seconds = models.FloatField()

    objects = OwnedQuerySet["ParallelTask"].as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["job_id", "cluster", "task_id", "start"], name="task_key"
            )
        ]

    def __str__(self) -> str:
        return f"{self.job_id} {self.task_id}"


class JobSeries(models.Model):
    """An ended run's charts, kept from the first time that they were viewed."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True, related_name="series")
    series = models.JSONField()

    def __str__(self) -> str:
        return str(self.job)
