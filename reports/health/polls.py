"""What the polls' own records say of them."""

from collections.abc import Iterator, Sequence

from django.conf import settings

from jobs import present
from jobs.models import Poll
from jobs.polling import schedule
from jobs.polling.findings import Finding, Level
from reports.display.formatting import duration

REFUSALS_SHOWN_SECONDS = 7 * 86400


def poll_findings(polls: Sequence[Poll], has_poller: bool) -> Iterator[Finding]:
    """`has_poller` is False where nothing needs the polls to run, as with jobs from files."""
    now = present.now()
    overdue = [poll for poll in polls if _is_overdue(poll, now)]
    if overdue and has_poller:
        yield _overdue_finding(overdue)
    routine = []
    for poll in polls:
        if not poll.is_on:
            yield _switched_off(poll)
            continue
        yield from _refusals(poll, now)
        if poll in overdue:
            continue
        if poll.failures or schedule.reads_a_source(poll):
            yield _last_result(poll)
        else:
            routine.append(poll)
    if routine:
        yield _routine_finding(routine)
    yield from _complaints([poll for poll in polls if poll.is_on and not poll.failures])


def _is_overdue(poll: Poll, now: int) -> bool:
    if not poll.is_on or poll.failures:
        return False
    return poll.succeeded_at is None or poll.has_stalled(now)


def _overdue_finding(polls: list[Poll]) -> Finding:
    """Polls that are overdue all have one cause, so they share a row."""
    names = ", ".join(poll.source for poll in polls)
    last_successes = [poll.succeeded_at for poll in polls if poll.succeeded_at]
    if last_successes:
        message = (
            f"These have not run for {duration(present.now() - max(last_successes))}: {names}."
        )
    else:
        message = f"These have not run yet: {names}."
    if settings.REDIS_URL:
        fix = "Check that `celery -A hpcportal beat` and a worker are running."
    else:
        fix = "Check that `hpcportal serve` is running, or run `hpcportal poll`."
    return Finding(Level.UNKNOWN, "Overdue polls", message, fix)


def _routine_finding(polls: list[Poll]) -> Finding:
    """The portal's own work shares one row for as long as it goes well."""
    names = ", ".join(poll.source for poll in polls)
    latest = max(poll.succeeded_at or 0 for poll in polls)
    return Finding(Level.OK, "Other work", f"These last ran well: {names}.", found_at=latest)


def _switched_off(poll: Poll) -> Finding:
    subject = schedule.label_of(poll)
    consequence = schedule.work_of(poll).when_off
    if not consequence:
        return Finding(Level.OFF, subject, "It is switched off.")
    fix = "Switch it on under Polls in the admin."
    if poll.cluster:
        fix = f"Run `hpcportal cluster {poll.cluster} --on {poll.source}`."
    return Finding(Level.WARNING, subject, f"It is switched off. {consequence}", fix)


def _last_result(poll: Poll) -> Finding:
    subject = schedule.label_of(poll)
    if not poll.failures:
        message = f"It succeeded, and runs every {duration(poll.interval_seconds)}."
        return Finding(Level.OK, subject, message, found_at=poll.succeeded_at, source=poll.source)
    fix = poll.fix or "`hpcportal doctor` tries every source, and names the fix."
    return Finding(
        Level.FAULT,
        subject,
        poll.error,
        fix,
        found_at=poll.tried_at,
        source=poll.source,
        failing_since=poll.failing_since,
    )


def _refusals(poll: Poll, now: int) -> Iterator[Finding]:
    if poll.refused_at and now - poll.refused_at < REFUSALS_SHOWN_SECONDS:
        message = f"{poll.refused:,} so far. The last: {poll.last_refusal}"
        fix = "Look at that record. Once it is mended, `hpcportal ingest` loads it."
        yield Finding(Level.WARNING, "Refused records", message, fix, found_at=poll.refused_at)


def _complaints(polls: list[Poll]) -> Iterator[Finding]:
    """Every one of Slurm's commands repeats a complaint about slurm.conf, which is shown once."""
    heard_at: dict[str, int | None] = {}
    for poll in sorted(polls, key=lambda poll: poll.succeeded_at or 0):
        for line in poll.warning.splitlines():
            without_program = line.partition(": error: ")[2] or line
            heard_at[without_program] = poll.succeeded_at
    for complaint, moment in heard_at.items():
        message = f"A source answered, but also said: {complaint}"
        fix = "Polling goes on. Mend the cause at the source, and this row goes."
        yield Finding(Level.WARNING, "Complaint", message, fix, found_at=moment)
