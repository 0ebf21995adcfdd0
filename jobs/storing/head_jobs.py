"""Finds the job that runs a pipeline, which only waits for its tasks and so is no waste."""

from django.db.models import Max, Min, QuerySet

from jobs.figures.kind import MAX_CONTROLLER_CORES, Kind, is_idle_head_job
from jobs.models import Job, PipelineStep

# A head job submits its first task within this time of starting.
HEAD_JOB_LEAD_SECONDS = 1800


def mark_head_jobs(steps: QuerySet[PipelineStep]) -> None:
    """Mark the small job that started just before each run's first task, in a folder above it."""
    whole_runs = PipelineStep.objects.filter(pipeline_run__in=steps.values("pipeline_run"))
    pipeline_runs = whole_runs.values("cluster", "user", "pipeline_run").annotate(
        submit=Min("first_submit"), start=Min("first_start"), folder=Max("task_folder")
    )
    for pipeline in pipeline_runs:
        candidates = Job.objects.filter(
            cluster=pipeline["cluster"],
            user=pipeline["user"],
            pipeline_key="",
            kind=Kind.BATCH,
            cores__lte=MAX_CONTROLLER_CORES,
            start__range=(pipeline["submit"] - HEAD_JOB_LEAD_SECONDS, pipeline["submit"]),
            until__gt=pipeline["start"],
        )
        for job in candidates:
            if is_idle_head_job(job.busy_cores) and pipeline["folder"].startswith(job.work_dir):
                Job.objects.filter(pk=job.pk).update(heads_pipeline=True, kind=Kind.CONTROLLER)
