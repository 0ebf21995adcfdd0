"""Kinds of job that look wasteful and are not. Each test is here twice: for one run, and for SQL."""

from functools import reduce
from operator import or_

from django.db.models import F, Q
from django.db.models.functions import Coalesce, Greatest

from jobs.figures.workload import NEXTFLOW, SNAKEMAKE
from jobs.models import Job

# Long enough that samples taken every 30 s say something.
MIN_JUDGED_SECONDS = 300
_INTERACTIVE_NAMES = ("interactive", "bash", "sh", "zsh", "tcsh", "QLOGIN", "QRLOGIN")
_INTERACTIVE_PREFIXES = ("sys/dashboard/", "spawner-jupyterhub", "ood-")
_CONTROLLER_WORDS = ("nextflow", "nf-core", "snakemake", "cromwell", "miniwdl", "dask-scheduler")
_MAX_CONTROLLER_CORES = 4

INTERACTIVE = Q(name__in=_INTERACTIVE_NAMES) | reduce(
    or_, (Q(name__istartswith=p) for p in _INTERACTIVE_PREFIXES)
)
CONTROLLER = (
    Q(cores__lte=_MAX_CONTROLLER_CORES)
    & reduce(or_, (Q(name__icontains=word) for word in _CONTROLLER_WORDS))
    & ~Q(workload__startswith=SNAKEMAKE)
    & ~Q(workload__startswith=NEXTFLOW)
)
SPARE_THREADS = Q(
    cores_requested=1, cores__gt=1, cores__lte=Greatest(Coalesce(F("threads_per_core"), 2), 2)
)


def is_interactive(job: Job) -> bool:
    return job.name in _INTERACTIVE_NAMES or job.name.lower().startswith(_INTERACTIVE_PREFIXES)


def is_controller(job: Job) -> bool:
    """A workflow's controller mostly waits for the jobs that it submits."""
    is_named = any(
        word in job.name.lower() for word in _CONTROLLER_WORDS
    ) and not job.workload.startswith((SNAKEMAKE, NEXTFLOW))
    return is_named and job.cores is not None and job.cores <= _MAX_CONTROLLER_CORES


def has_spare_threads(job: Job) -> bool:
    """It asked for one core, and was given that core's hardware threads."""
    return job.cores_requested == 1 and 1 < (job.cores or 0) <= max(job.threads_per_core or 2, 2)
