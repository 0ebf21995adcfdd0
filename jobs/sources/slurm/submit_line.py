"""Takes a few facts from sacct's SubmitLine. The line can hold secrets, so it is never kept."""

import re
from pathlib import PurePosixPath

from jobs.sources.records import Run

MEMORY_PER_CORE_FORM = "mem-per-cpu"
GRES_FORM = "gres"

# Every other option of sbatch takes a value, which may be the next word.
_FLAGS = frozenset(
    "-H -h -I -k -O -Q -s -V -v -W --contiguous --exclusive --get-user-env --hold --ignore-pbs "
    "--nice --no-kill --no-requeue --overcommit --oversubscribe --parsable --propagate --quiet "
    "--reboot --requeue --spread-job --test-only --use-min-nodes --verbose --wait".split()
)
# Slurm joins the words without quotes, so the command to run is simply the rest of the line.
_WRAP = re.compile(r" --wrap[= ]")
_PIPELINE_COMMAND = re.compile(r"(?:^|[\s/;&])(?:snakemake|nextflow|cromwell)\b")
_MAX_CHARACTERS_READ = 4096


def note_submit_line(run: Run, submit_line: str) -> None:
    """Fill in what the line tells of a run and the other columns do not."""
    if not submit_line:
        return
    sbatch_call, *wrapped = _WRAP.split(submit_line[:_MAX_CHARACTERS_READ], maxsplit=1)
    options = _sbatch_options(sbatch_call)

    log_path = options.get("-o") or options.get("--output", "")
    # A path with a blank in it has been cut there, which leaves it without a suffix.
    if not run.log_path and PurePosixPath(log_path).suffix:
        run.log_path = log_path

    waited_for_another = "-d" in options or "--dependency" in options
    if waited_for_another and run.start is None and not run.reason:
        run.reason = "Dependency"

    comment = options.get("--comment", "")
    is_snakemake_task = comment.startswith("rule_")
    if is_snakemake_task:
        run.comment = run.comment or comment
        run.request_form = _snakemake_form(options)
    elif any(_PIPELINE_COMMAND.search(command) for command in wrapped):
        run.heads_pipeline = True


def _sbatch_options(sbatch_call: str) -> dict[str, str]:
    """Return sbatch's own options. Those after the script's name are the script's."""
    words = iter(sbatch_call.split())
    if not next(words, "").endswith("sbatch"):
        return {}
    options = {}
    for word in words:
        if not word.startswith("-"):
            break
        if word in _FLAGS:
            continue
        if word.startswith("--"):
            name, _, value = word.partition("=")
        else:
            name = word[:2]
            value = word[2:]
        options[name] = value or next(words, "")
    return options


def _snakemake_form(options: dict[str, str]) -> str:
    """A rule obeys only the resources of the kind that it uses itself, so advice must know them."""
    forms = []
    if "--mem-per-cpu" in options:
        forms.append(MEMORY_PER_CORE_FORM)
    if "--gres" in options:
        forms.append(GRES_FORM)
    return " ".join(forms)
