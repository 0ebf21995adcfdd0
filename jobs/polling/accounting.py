"""Runs from sacct: recent ones, a periodic second look, and history."""

from collections.abc import Sequence

from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.records import ReadOptions
from jobs.sources.slurm.sacct import SacctText
from jobs.storing import sql

HOUR, DAY = 3600, 86400
# slurmdbd can record a job late, so each window overlaps the one before.
OVERLAP_SECONDS = 600
# After an outage slurmctld takes a while to send what it held, so the window's start stays put for this long.
SETTLE_SECONDS = 900
MAX_SLICE_SECONDS, MIN_SLICE_SECONDS = 16 * DAY, 600
SLICE_RUNS = 20_000
MAX_IDS_PER_CALL = 500


def poll_jobs(session: Session) -> str:
    cursor, now = session.poll.cursor, session.now
    since = min(cursor.get("since", now - DAY), now - OVERLAP_SECONDS)
    if "since" not in cursor:
        session.move_cursor(since=since)  # or a first success that came days late would leave a gap
    if session.poll.failures:
        session.move_cursor(hold_until=now + SETTLE_SECONDS)
    # A day may be more than sacct can answer in time.
    slice_seconds = DAY // 2 ** min(session.poll.failures, 4)
    while since < now:
        until = min(since + slice_seconds, now)
        _load_window(session, since, until)
        if now >= cursor.get("hold_until", 0):
            session.move_cursor(since=until - OVERLAP_SECONDS)
        since = until
    return str(session.counts)


def poll_recheck(session: Session) -> str:
    """Catch what arrived too late for any window: an end recorded long after, a Jobstats summary, a mended runaway."""
    _load_window(session, session.now - DAY, session.now)
    overdue = session.cluster.jobs.filter(
        end=None, start__isnull=False, until__lt=session.now - HOUR
    )
    latest = overdue.order_by("-until").values_list("job_id", flat=True)[:MAX_IDS_PER_CALL]
    ids = [job_id for job_id in latest if "[" not in job_id]
    if ids:
        _load(session, [f"--jobs={','.join(ids)}"])
    if not session.slurm.dry_run:
        sql.refresh_statistics()
    return str(session.counts)


def poll_backfill(session: Session) -> str:
    """Fetch one slice of history, newest first. Slices grow or shrink towards SLICE_RUNS."""
    cursor = session.poll.cursor
    before, seconds = cursor.get("before", session.now), cursor.get("slice_seconds", DAY)
    since = max(before - seconds, backfill_goal(session))
    if since >= before:
        return "complete"
    try:
        _load_window(session, since, before)
    except SourceError:
        session.move_cursor(slice_seconds=max(seconds // 2, MIN_SLICE_SECONDS))
        raise
    runs = session.counts.runs
    seconds = (
        seconds * 2 if runs < SLICE_RUNS // 2 else seconds // 2 if runs > SLICE_RUNS else seconds
    )
    session.move_cursor(
        before=since, slice_seconds=min(max(seconds, MIN_SLICE_SECONDS), MAX_SLICE_SECONDS)
    )
    return f"{(session.now - since) / DAY:.0f} days back: {session.counts}"


def backfill_goal(session: Session) -> int:
    return int(
        min(
            session.poll.cursor.get("goal", session.now),
            session.now - session.cluster.backfill_days * DAY,
        )
    )


def _load_window(session: Session, since: int, until: int) -> None:
    window = [f"--starttime=uts{since}", f"--endtime=uts{until}"]
    try:
        _load(session, window)
    except SourceError as error:
        if "Too wide of a date range" not in str(error) or until - since <= MIN_SLICE_SECONDS:
            raise
        middle = (since + until) // 2
        _load_window(session, since, middle)
        _load_window(session, middle, until)
    else:
        # A job cancelled before it was ever eligible is in no window; only asking for its state finds it.
        _load(session, [*window, "--state=CA"])


def _load(session: Session, selection: Sequence[str]) -> None:
    output = session.slurm.sacct(selection)
    if session.slurm.dry_run:
        return
    reader = SacctText.recognise(output, ReadOptions())
    if reader is None:
        raise SourceError(f"sacct printed no header; its output starts {output.head[0][:80]!r}")
    session.load(reader.read(session.cluster.zone), "sacct")
