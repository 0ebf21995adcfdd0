"""Why a job waits, as 80 columns of text for `priority` and `hpcjob`."""

import textwrap

from django.template.defaultfilters import floatformat

from jobs.management.base import printable
from jobs.models import Cluster, User
from reports.display.formatting import duration, number
from reports.periods import local
from reports.waiting.priority import MAX_ENTRIES_SHOWN, Waiting, all_entries_named

WIDTH = 80


def waiting_text(viewer: User, clusters: list[Cluster], job_id: str) -> str:
    """Return "" if no job that the viewer may see is waiting under that id."""
    entries = all_entries_named(viewer, clusters, job_id)
    blocks = []
    for waiting in Waiting.each_of(entries[:MAX_ENTRIES_SHOWN]):
        blocks += _blocks(waiting)
    left_out = entries.count() - MAX_ENTRIES_SHOWN
    if left_out > 0:
        blocks.append(f"{left_out:,} more of its parts are waiting. Ask about one by its own id.")
    return printable("\n\n".join(blocks))


def _blocks(waiting: Waiting) -> list[str]:
    job = waiting.job
    heading = f"{job.job_id} in {job.queue} (QOS {job.qos})"
    if waiting.place:
        heading += f", number {waiting.place:,} of {waiting.jobs_in_queue:,}"
    why = f"{waiting.reason.sentence} {waiting.reason.action}"
    if waiting.reason.never_starts:
        why = f"It can never start as submitted. {why}"

    blocks = [_wrapped(f"{heading}: {job.reason}") + "\n" + _wrapped(why)]
    if prospects := _prospects(waiting):
        blocks.append(_wrapped(" ".join(prospects)))
    if waiting.breakdown.terms:
        blocks.append(_table_of_terms(waiting))
    return blocks


def _wrapped(text: str) -> str:
    return textwrap.fill(text, WIDTH)


def _prospects(waiting: Waiting) -> list[str]:
    if waiting.reason.never_starts:
        return []
    sentences = []
    if waiting.forecast:
        sentences.append(waiting.forecast.sentence)
        if waiting.outlook.is_rough:
            sentences.append("That is rough, as this cluster has little history so far.")
    if waits := waiting.similar_waits:
        sentences.append(
            f"Of {waits.runs:,} similar jobs, half started within {duration(waits.median_seconds)},"
            f" and nine in ten within {duration(waits.ninetieth_percentile_seconds)}."
        )
    if start := local(waiting.job.start_estimate, waiting.job.cluster):
        sentences.append(f"Slurm estimates that it will start on {start:%Y-%m-%d at %H:%M}.")
    if gap := waiting.gap:
        sentences.append(
            f"The jobs ahead lead mostly on {gap.label}, by {number(gap.points)} points on average."
        )
    return sentences


def _table_of_terms(waiting: Waiting) -> str:
    line = "{label:<14}{factor:>8}{weight:>14}{points:>16}".format
    lines = [line(label="Term", factor="Factor", weight="Weight", points="Points")]
    for term in waiting.breakdown.terms:
        factor = floatformat(term.factor, 4)
        weight = number(term.weight) if term.weight else ""
        lines.append(
            line(label=term.label, factor=factor, weight=weight, points=f"{term.points:,}")
        )
    lines.append(line(label="Priority", factor="", weight="", points=number(waiting.job.priority)))
    return "\n".join(lines)
