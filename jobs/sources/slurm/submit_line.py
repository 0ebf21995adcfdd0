"""Takes a few facts from sacct's SubmitLine. The line can hold secrets, so it is never kept."""

import re
from collections import deque
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from jobs.sources.records import Run
from jobs.sources.slurm import commands
from jobs.sources.slurm.sbatch_options import Options, take_option

MEMORY_PER_CORE_FORM = "mem-per-cpu"
GRES_FORM = "gres"
EXCLUSIVE_FORM = "exclusive"
# This stands for --dependency=singleton, with which the links of a chain wait for one another.
SINGLETON_FORM = "singleton"

# Advice must keep the form of these. Only their names are kept.
OPTIONS_OF_A_REQUEST = frozenset(
    """cpus-per-gpu cpus-per-task gpus gpus-per-node gpus-per-task gres mem mem-per-cpu mem-per-gpu
    nodes ntasks ntasks-per-node partition time""".split()
)
_GPU_OPTIONS = ("gpus", "gpus-per-node", "gpus-per-socket", "gpus-per-task")
_GRES_OPTIONS = ("gres", "tres-per-task")
_GPU_AS_GRES = re.compile(r"\b(gpu|shard|mps)\b(?!(:[\w.-]+)?[:=]0+\b)")
_NO_GPUS = re.compile(r"(.*:)?0*")
# Slurm joins the words without quotes, so a value of one of these may go on in the next words.
_FREE_TEXT_OPTIONS = frozenset("chdir comment constraint error export job-name output".split())
# For the same reason, the command to run is simply the rest of the line.
_WRAP = re.compile(r" --wrap[= ]")
_PIPELINE_COMMAND = re.compile(r"(?:^|[\s/;&])(?:snakemake|nextflow|cromwell)\b")
_HAS_SUFFIX = re.compile(r"[^/]\.[^/.]+$")
_MAX_CHARACTERS_READ = 4096
_MAX_COUNT_DIGITS = 9


class _Call(NamedTuple):
    """A call of sbatch, salloc or srun, with its own options apart from what it was to run."""

    submitter: str
    options: dict[str, str]
    work: commands.Work
    heads_pipeline: bool


def note_submit_line(run: Run, submit_line: str) -> None:
    """Fill in what the line tells of a run and the other columns do not."""
    if not submit_line:
        return
    call = _read_call(submit_line[:_MAX_CHARACTERS_READ])
    options = call.options
    run.script = call.work.script
    run.command_fingerprint = call.work.fingerprint
    if call.submitter == "salloc" or "pty" in options:
        run.is_session = True

    comment = options.get("comment", "")
    if comment.startswith("rule_"):
        run.comment = run.comment or comment
    elif call.heads_pipeline:
        run.heads_pipeline = True
    if not options:
        return

    log_path = options.get("output", "")
    # A path with a blank in it has been cut there, which leaves it without a suffix.
    if not run.log_path and _HAS_SUFFIX.search(log_path):
        run.log_path = log_path
    if "dependency" in options and run.start is None and not run.reason:
        run.reason = "Dependency"
    _note_request(run, options)


def _note_request(run: Run, options: dict[str, str]) -> None:
    forms = {*run.request_form.split(), *(options.keys() & OPTIONS_OF_A_REQUEST)}
    # With a value, such as --exclusive=user, the job keeps others away but is given no more.
    if options.get("exclusive") in ("", "topo"):
        forms.add(EXCLUSIVE_FORM)
    if "dependency" in options:
        forms.add("dependency")
    if "singleton" in options.get("dependency", ""):
        forms.add(SINGLETON_FORM)
    run.request_form = " ".join(sorted(forms))

    run.cores_per_task = _count(options, "cpus-per-task")
    run.tasks_requested = _count(options, "ntasks")
    tasks_per_node = _count(options, "ntasks-per-node")
    if tasks_per_node and not run.tasks_requested:
        run.tasks_requested = tasks_per_node * (run.nodes or 1)
    if _asks_for_gpu(options):
        run.asks_for_gpu = True


def _count(options: dict[str, str], name: str) -> int | None:
    text = options.get(name, "")
    if not text.isdecimal() or len(text) > _MAX_COUNT_DIGITS:
        return None
    return int(text) or None


def _asks_for_gpu(options: dict[str, str]) -> bool:
    for name, value in options.items():
        if name in _GPU_OPTIONS and not _NO_GPUS.fullmatch(value):
            return True
        if name in _GRES_OPTIONS and _GPU_AS_GRES.search(value):
            return True
    return False


@lru_cache(maxsize=1024)
def _read_call(submit_line: str) -> _Call:
    own_part, *wrapped = _WRAP.split(submit_line, maxsplit=1)
    words = deque(own_part.split())
    submitter = commands.base_name(words.popleft()) if words else ""
    if not submitter.endswith(("sbatch", "salloc", "srun")):
        return _Call(submitter, {}, commands.Work(), heads_pipeline=False)

    options = _take_own_options(words, has_wrap=bool(wrapped))
    if submitter.endswith("sbatch") and not wrapped:
        return _Call(submitter, options, commands.work_of_script(words), heads_pipeline=False)
    command = wrapped[0] if wrapped else " ".join(words)
    heads_pipeline = bool(_PIPELINE_COMMAND.search(command))
    return _Call(submitter, options, commands.work_of_command(command), heads_pipeline)


def _take_own_options(words: deque[str], has_wrap: bool) -> dict[str, str]:
    """Take the options up to the script's name. Those after it are the script's."""
    options = Options()
    last_name = ""
    while words:
        if words[0].startswith("-"):
            last_name = take_option(words, options, also_of_srun=True)
        elif has_wrap or (last_name in _FREE_TEXT_OPTIONS and _script_comes_later(words)):
            words.popleft()
        else:
            break
    return options.values


def _script_comes_later(words: Iterable[str]) -> bool:
    first, *later = words
    return not commands.is_script(first) and any(map(commands.is_script, later))
