"""What a rule would do, before it is saved."""

from dataclasses import dataclass

from django.db.models import Count

from jobs.models import Job, User
from reports.job.report import JobReport
from reports.models import NoteRule
from reports.notes.matching import Matcher, RuleBook
from reports.notes.texts import Note
from reports.periods import DEFAULT_PRESET, Period, today

EXAMPLES = 5


@dataclass(frozen=True)
class Example:
    job: Job
    note: Note


@dataclass(frozen=True)
class Preview:
    recent_runs: int
    # The runs that would show the note, and their owners.
    runs: int
    users: int
    # The runs that match, but show a note that supersedes this one.
    superseded_runs: int
    examples: list[Example]


def preview(viewer: User, draft: NoteRule, cluster_ids: list[int]) -> Preview:
    clusters = viewer.access.clusters.values()
    period = Period.named(DEFAULT_PRESET, today(clusters))
    recent = Job.objects.visible_to(viewer).in_period(period, clusters)
    matching = recent.filter(Matcher(draft.condition, tuple(cluster_ids)).matches())
    showing = matching.filter(RuleBook().not_superseded(draft))
    counts = showing.aggregate(runs=Count("*"), users=Count("user", distinct=True))

    examples = []
    for job in showing.select_related("cluster").order_by("-until")[:EXAMPLES]:
        [note] = JobReport(viewer, job).notes_from([draft])
        examples.append(Example(job, note))
    return Preview(
        recent_runs=recent.count(),
        runs=counts["runs"],
        users=counts["users"],
        superseded_runs=matching.count() - counts["runs"],
        examples=examples,
    )
