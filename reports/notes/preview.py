"""What a rule would do, before it is saved."""

from dataclasses import dataclass

from django.db.models import Count

from jobs.models import Job, User
from reports.job.report import JobReport
from reports.models import NoteRule
from reports.notes.matching import Note, matches
from reports.periods import DEFAULT_PRESET, Period, today

EXAMPLES = 5


@dataclass(frozen=True)
class Preview:
    of_jobs: int
    jobs: int
    users: int
    examples: list[tuple[Job, Note]]


def preview(viewer: User, rule: NoteRule, cluster_ids: list[int]) -> Preview:
    clusters = viewer.access.clusters.values()
    recent = Job.objects.visible_to(viewer).in_period(
        Period.named(DEFAULT_PRESET, today(clusters)), clusters
    )
    matched = recent.filter(matches(rule.condition, cluster_ids))
    counts = matched.aggregate(jobs=Count("*"), users=Count("user", distinct=True))
    latest = matched.select_related("cluster").order_by("-until")[:EXAMPLES]
    return Preview(
        recent.count(),
        **counts,
        examples=[(job, JobReport(viewer, job).notes_from([rule])[0]) for job in latest],
    )
