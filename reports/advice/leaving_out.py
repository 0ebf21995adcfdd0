"""Lets a run's owner keep it out of their advice, as they would a test."""

from dataclasses import replace

from jobs.models import Job, User
from jobs.storing.runs import revise_runs


def owns(viewer: User, job: Job) -> bool:
    return viewer.access.logins.get(job.cluster_id) == job.user


def set_left_out(job: Job, is_left_out: bool) -> None:
    revise_runs(job.cluster, [job.pk], lambda run: replace(run, is_left_out=is_left_out))
