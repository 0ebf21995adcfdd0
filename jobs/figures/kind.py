"""Some jobs look wasteful and are not: a person is at the keyboard, or the job only waits."""

import re
from enum import StrEnum
from functools import lru_cache

from jobs.sources.records import Run

MAX_CONTROLLER_CORES = 4
# A head job that keeps more cores busy than this also does work of its own.
_MAX_HEAD_JOB_BUSY_CORES = 0.5

_SESSION_TOOL = re.compile(
    r"""
    # A notebook that is only run from top to bottom is batch work.
    (.*[^a-z])?(jupyter(?!.*(nbconvert|execute))|rstudio|vs[_-]?code|code[_-](server|tunnel))
    | ((cursor|pycharm|ssh)[_-])?tunnel[\d_-]*(\.\w+)?\Z
    | cursor[_-]remote
    """,
    re.VERBOSE | re.IGNORECASE,
)
_INTERACTIVE_NAME = re.compile(
    r"""
    (_?s?interactive|bash|sh|zsh|tcsh|salloc|QLOGIN|QRLOGIN)\Z
    | (?i:ood-)
    # Open OnDemand may put its portal's name first, and sites may replace the slashes.
    | (?i:(.+[/_-])?sys[/_-]dashboard[/_-](?!.*project-manager))
    """,
    re.VERBOSE,
)
# How the step that salloc opens a shell in begins among the stored steps.
_INTERACTIVE_STEP = '["interactive",'
_CONTROLLER_NAME = re.compile(
    "nextflow|nf-core|snakemake|cromwell|miniwdl|dask-scheduler", re.IGNORECASE
)


class Kind(StrEnum):
    BATCH = "batch"
    INTERACTIVE = "interactive"
    CONTROLLER = "controller"


def kind_of(run: Run, busy_cores: float | None) -> Kind:
    """Return the kind of a run that is no pipeline's task. A task is always batch work."""
    named_kind = _kind_by_name(run.name)
    if named_kind is Kind.INTERACTIVE or _was_opened_as_a_session(run):
        return Kind.INTERACTIVE
    if run.cores is None or run.cores > MAX_CONTROLLER_CORES:
        return Kind.BATCH
    if run.heads_pipeline and is_idle_head_job(busy_cores):
        return Kind.CONTROLLER
    return named_kind


def _was_opened_as_a_session(run: Run) -> bool:
    if run.is_session or _INTERACTIVE_STEP in run.steps_json:
        return True
    return _runs_a_session_tool(run.script)


@lru_cache(maxsize=4096)
def _runs_a_session_tool(script: str) -> bool:
    return bool(_SESSION_TOOL.match(script.rpartition("/")[2]))


def is_idle_head_job(busy_cores: float | None) -> bool:
    return busy_cores is None or busy_cores <= _MAX_HEAD_JOB_BUSY_CORES


@lru_cache(maxsize=4096)
def _kind_by_name(name: str) -> Kind:
    if _INTERACTIVE_NAME.match(name) or _SESSION_TOOL.match(name):
        return Kind.INTERACTIVE
    if _CONTROLLER_NAME.search(name):
        return Kind.CONTROLLER
    return Kind.BATCH
