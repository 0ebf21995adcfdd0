"""Advice in words: the fix, how sure it is, and why there may be none."""

from jobs.figures.kind import Kind
from reports.advice.assessment import Assessment
from reports.advice.engine import needs
from reports.advice.engine.history import SUCCESSES, Advice, Ending, Request, count_runs
from reports.advice.engine.sizing import NoAdvice
from reports.display.formatting import counted, duration, size

_FEW_RUNS = 10

WHY_NONE = {
    NoAdvice.NOTHING_COMPLETED: (
        "No run with the latest request has completed, so what the work needs is not known yet."
    ),
    NoAdvice.TOO_BRIEF: "Its runs take less than a minute, which is too short to measure.",
    NoAdvice.NOT_MEASURED: "Its use of cores and memory was not measured, or only in part.",
    NoAdvice.DID_NOTHING: (
        "Its runs hung, or left their GPUs or all of their cores idle, so they do not show what the"
        " work needs. Find out why before you change the request."
    ),
    NoAdvice.ALREADY_FITS: (
        "The request suits its most demanding runs, so a smaller one would not be safe or would"
        " save little."
    ),
    NoAdvice.TOO_FEW_RUNS: (
        "Its few runs so far do not show that a smaller request would be safe, or worth making."
    ),
    NoAdvice.DIED_BEFORE: (
        "A run of it was stopped at a limit, and no completed run shows how much that input needs,"
        " so nothing is cut. To run that input again, ask for more than it had."
    ),
    NoAdvice.LIMIT_UNKNOWN: (
        "It was stopped at a limit, but the record does not show how that was asked for. Ask for"
        " half as much again."
    ),
    NoAdvice.PARALLEL_STEPS: (
        "Its steps run side by side, and on fewer cores they would have to wait for one another."
    ),
    NoAdvice.GIVEN_MORE: (
        "It is given more cores than it asks for, so asking for fewer would change nothing. Look"
        " for --exclusive in the script."
    ),
    NoAdvice.NO_QUEUE_HOLDS_IT: (
        "No queue that is known to be open to it allows a request that fits every run. Split the"
        " work, or ask your support staff."
    ),
    NoAdvice.INTERACTIVE: "An interactive session waits for a person, so idle time is expected.",
    NoAdvice.CONTROLLER: "A pipeline's head job waits for its tasks, so idle time is expected.",
    NoAdvice.STEP_HAS_NO_NAME: (
        "The scheduler's records do not say which step each task belongs to, and advice is given"
        " for a step."
    ),
    NoAdvice.GROUP_OF_RULES: "It runs several rules in one job, and no setting names such a group.",
    NoAdvice.SIZED_BY_INPUT: (
        "Its tasks each ask for memory by their input, and one amount would either kill the large"
        " ones or be wasted on the small. Make any change in the pipeline's own formula."
    ),
}


def fix_of(assessment: Assessment) -> str:
    """Return the advice in words, or "" if there is none."""
    advice = assessment.advice
    old = assessment.request
    sentences = _about_stalls(assessment)
    if advice is None or old is None:
        return " ".join(sentences)
    if advice.gpus == 0:
        sentences.append("Ask for no GPU.")
    if assessment.change and assessment.change.drops_exclusive:
        sentences.append("Remove --exclusive.")
    if advice.queue:
        sentences.append(f"Use the {advice.queue} queue.")
    new_amounts = _changed_amounts(advice.applied_to(old), advice)
    if new_amounts:
        old_amounts = _changed_amounts(old, advice)
        sentences.append(f"Ask for {_listed(new_amounts)} instead of {_listed(old_amounts)}.")
    return " ".join(sentences)


def _about_stalls(assessment: Assessment) -> list[str]:
    stalled_seconds = sum(group.total_stalled_seconds for group in assessment.history.groups)
    if not stalled_seconds:
        return []
    idle_time = duration(stalled_seconds)
    if assessment.sample.kind == Kind.INTERACTIVE:
        return [f"Close a session when you are done: its GPUs have sat idle for {idle_time}."]
    return [
        f"End a run once its GPUs stop working: they have been held for {idle_time} after that."
    ]


def amounts_that_differ(request: Request, other: Request) -> str:
    """Return what the request asks for where the other asks for something else."""
    amounts = _changed_amounts(request, Advice.between(other, request))
    return _listed(amounts) if amounts else ""


def _changed_amounts(request: Request, advice: Advice) -> list[str]:
    """Return what the request asks for, of each resource that the advice changes."""
    amounts = []
    if advice.nodes:
        amounts.append(counted(request.nodes, "node"))
    elif advice.gpu_type:
        amounts.append(f"one {request.gpu_type or 'whole'} GPU")
    elif advice.gpus:
        amounts.append(counted(request.gpus, "GPU"))
    elif advice.cores:
        amounts.append(counted(request.cores, "core"))
    if advice.memory_bytes and request.nodes > 1:
        amounts.append(f"{size(request.node_memory_bytes)} per node")
    elif advice.memory_bytes:
        amounts.append(size(request.node_memory_bytes))
    if advice.seconds:
        amounts.append(duration(request.seconds))
    return amounts


def _listed(items: list[str]) -> str:
    *others, last = items
    if not others:
        return last
    return f"{', '.join(others)} and {last}"


def sureness_of(assessment: Assessment) -> str:
    """Say what the advice rests on. It is sized to fit these runs, so that is no test of it."""
    if assessment.advice is None or assessment.sizing is None:
        return ""
    deaths = assessment.sizing.deaths
    if deaths:
        ran_out_of_memory = any(group.ending == Ending.OUT_OF_MEMORY for group in deaths)
        resource = "memory" if ran_out_of_memory else "time"
        if assessment.before_fatal_cut:
            return (
                f"The request was cut, and then {counted(count_runs(deaths), 'run')} ran out of"
                f" {resource}. This goes back to the request that worked before the cut."
            )
        return (
            f"{counted(count_runs(deaths), 'run')} ran out of {resource}. A run that is stopped"
            " does not show all that it needed, so check the next one."
        )

    history = assessment.history
    if assessment.is_raise:
        return "Its cores were all busy while its GPUs waited, so more cores should speed it up."
    if assessment.advice.gpu_type:
        return "It makes little use of its GPU. It may run slower on this one, so time a run first."
    if unused := history.that_ended(Ending.WITHOUT_ITS_GPUS):
        return (
            f"{counted(count_runs(unused), 'run')} completed without using a GPU. If the program"
            " was meant to use one, mend that instead."
        )
    sufficed_bytes = needs.memory_that_cache_filled(history)
    if sufficed_bytes and sufficed_bytes == assessment.advice.memory_bytes:
        return (
            "Its peak fills whatever it is given, which is cached files (page cache). It has"
            f" completed with {size(sufficed_bytes)}."
        )
    if history.completed and not history.that_ended(Ending.COMPLETED):
        runs = count_runs(history.completed)
        return (
            f"Its runs are always stopped, so this rests on what {runs:,} of them used until then."
        )

    runs = count_runs(history.that_ended(*SUCCESSES))
    if runs <= 1:
        sureness = "This rests on one completed run, which may be a test, so it cuts only a part."
    elif runs < _FEW_RUNS:
        sureness = f"This rests on only {runs} completed runs, so it leaves extra room."
    else:
        sureness = f"This is sized to fit the most demanding of {counted(runs, 'completed run')}."
    if assessment.history.is_pipeline_step:
        sureness += " A task that outgrows it is tried again with more."
    return sureness
