"""What is known of one job, and how fresh that is."""

import textwrap

from jobs import present
from jobs.models import Cluster, Job, User
from reports.coverage.freshness import Freshness
from reports.display.formatting import duration
from reports.job.lookup import is_still_waiting, latest_run, part_of, runs_named
from reports.job.report import JobReport
from reports.job.text import WIDTH, text_report
from reports.login_node.listing import array_text
from reports.waiting.priority import entries_named
from reports.waiting.text import waiting_text


def job_text(viewer: User, clusters: list[Cluster], job_id: str) -> str | None:
    """Return None if the viewer may see no such job."""
    texts = {}
    for cluster in clusters:
        if text := _text_on(viewer, cluster, job_id):
            texts[cluster.name] = text
    if len(texts) > 1:
        return "\n\n".join(f"On {name}\n{text}" for name, text in texts.items())
    return next(iter(texts.values()), None)


def _text_on(viewer: User, cluster: Cluster, job_id: str) -> str:
    latest = latest_run(runs_named(viewer, [cluster], job_id), [cluster])
    entries = entries_named(viewer, [cluster], job_id)
    sections = []
    if is_still_waiting(entries, latest):
        sections.append(waiting_text(viewer, [cluster], job_id).rstrip())
        sections.append(_not_read_since("started", cluster.queue_read_at))
    elif latest:
        sections.append(_report_text(viewer, latest))
    if latest is None and (part := part_of(viewer, [cluster], job_id)):
        sections.insert(0, _parts_text(viewer, part))
    return "\n\n".join(sections)


def _parts_text(viewer: User, part: Job) -> str:
    if part.array_id:
        return array_text(viewer, part)
    return _report_text(viewer, part)


def _report_text(viewer: User, job: Job) -> str:
    text = text_report(JobReport(viewer, job)).rstrip()
    if job.has_ended:
        return text
    return f"{text}\n\n{_not_read_since('ended', job.until)}"


def _not_read_since(event: str, read_at: int | None) -> str:
    return f"That was {_ago(read_at)}. If it has {event} since, that is not read yet."


def unknown_job_text(clusters: list[Cluster], job_id: str) -> str:
    """Someone else's job gets these words too, so that they do not tell whether it exists."""
    sentences = [f"Job {job_id} is not read yet, or is not one that you may see."]
    for freshness in map(Freshness, clusters):
        sentence = f"The jobs of {freshness.cluster} were last read {_ago(freshness.as_of)}"
        if freshness.as_of is None:
            sentence = f"The jobs of {freshness.cluster} have never been read"
        if freshness.has_stalled:
            sentence += ", and polling has stalled"
        sentences.append(f"{sentence}.")
    if any(cluster.polls_slurm or cluster.log_path for cluster in clusters):
        sentences.append("If it has only just been submitted or ended, try again in a few minutes.")
    return textwrap.fill(" ".join(sentences), WIDTH - len("hpcjob: "))


def _ago(moment: int | None) -> str:
    if moment is None:
        return "some time ago"
    return f"{duration(max(present.now() - moment, 1))} ago"
