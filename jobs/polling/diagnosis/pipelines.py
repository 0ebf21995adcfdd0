"""Does accounting tell which step of a pipeline each task is?"""

from collections.abc import Iterator

from jobs.figures.pipeline_task import Task, Tool
from jobs.models import Cluster, PipelineStep
from jobs.polling.findings import Finding, Level

# A limit keeps the status page quick, and lets a mended fault pass out of sight.
TASKS_EXAMINED = 20_000
_NAMELESS_STEP = Task(Tool.SNAKEMAKE).workload


def examine_step_names(cluster: Cluster) -> Iterator[Finding]:
    if "job_comment" in cluster.slurm_config.get("AccountingStoreFlags", ""):
        return
    # On a cluster without pipelines, SQLite would read every run in search of the latest tasks.
    if not PipelineStep.objects.filter(cluster=cluster, workload=_NAMELESS_STEP).exists():
        return
    latest_tasks = cluster.jobs.exclude(pipeline_key="").order_by("-until")[:TASKS_EXAMINED]
    nameless = list(latest_tasks.values_list("workload", flat=True)).count(_NAMELESS_STEP)
    if not nameless:
        return
    message = (
        f"Accounting names no rule for {nameless:,} of the latest Snakemake jobs, "
        "so they get no advice by step."
    )
    fix = "Set `AccountingStoreFlags=job_comment` in slurm.conf, beside any flags that it has."
    if not cluster.polls_slurm:
        fix += " Export sacct's Comment and SubmitLine fields too."
    yield Finding(Level.WARNING, "Snakemake steps", message, fix)
