"""Polls runs from sacct: the recent ones, a periodic second look, and history."""

from collections.abc import Sequence

from jobs.polling.session import Session
from jobs.sources.errors import SourceError
from jobs.sources.records import ReadOptions
from jobs.sources.slurm.errors import RangeTooWideError, SlurmError
from jobs.sources.slurm.sacct import SacctText
from jobs.storing import sql
from jobs.storing.first_shares import with_first_shares

HOUR = 3600
DAY = 86400
# slurmdbd can record a job late, so each window overlaps the one before.
OVERLAP_SECONDS = 600
# After an outage, slurmctld takes a while to send the records that it held back.
SETTLE_SECONDS = 900
MAX_HALVINGS = 4
MIN_SLICE_SECONDS = 600
MAX_SLICE_SECONDS = 16 * DAY
SLICE_RUNS = 20_000
MAX_IDS_PER_CALL = 500


def poll_jobs(session: Session) -> str:
    cursor = session.poll.cursor
    now = session.now
    if "since" not in cursor:
        # Without this, a first success that came days late would leave a gap.
        session.move_cursor(since=now - DAY)
    if session.poll.failures:
        session.move_cursor(hold_until=now + SETTLE_SECONDS)
    is_settled = now >= cursor.get("hold_until", 0)
    # A day may be more than sacct can answer in time.
    slice_seconds = DAY >> min(session.poll.failures, MAX_HALVINGS)
    since = min(cursor["since"], now - OVERLAP_SECONDS)
    while since < now:
        until = min(since + slice_seconds, now)
        _load_window(session, since, until)
        if is_settled:
            session.move_cursor(since=until - OVERLAP_SECONDS)
        since = until
    return str(session.counts)


def poll_recheck(session: Session) -> str:
    """Catch what came too late for any window: a late end, a Jobstats summary, a mended runaway."""
    _load_window(session, session.now - DAY, session.now)
    unfinished = session.cluster.jobs.filter(end=None, start__isnull=False)
    overdue = unfinished.filter(until__lt=session.now - HOUR).exclude(job_id__contains="[")
    job_ids = overdue.order_by("-until").values_list("job_id", flat=True)[:MAX_IDS_PER_CALL]
    if job_ids:
        _load(session, [f"--jobs={','.join(job_ids)}"])
    if not session.is_dry_run:
        sql.refresh_statistics()
    return str(session.counts)


def poll_backfill(session: Session) -> str:
    """Fetch one slice of history, newest first.

    The cursor's "before" is how far back the history reaches, and its "goal" is the earliest time
    that anyone has asked for. "again_before" and "again_goal" are the same for a second reading.
    """
    cursor = session.poll.cursor
    if is_reading_again(cursor):
        return _step_back(session, "again_before", cursor["again_goal"])
    usual_goal = session.now - session.cluster.backfill_days * DAY
    return _step_back(session, "before", min(usual_goal, cursor.get("goal", usual_goal)))


def is_reading_again(cursor: dict[str, int]) -> bool:
    return cursor.get("again_before", 0) > cursor.get("again_goal", 0)


def _step_back(session: Session, cursor_key: str, goal: int) -> str:
    before = session.poll.cursor.get(cursor_key, session.now)
    if before <= goal:
        return "complete"
    slice_seconds = session.poll.cursor.get("slice_seconds", DAY)
    since = max(before - slice_seconds, goal)
    try:
        _load_window(session, since, before)
    except SourceError:
        session.move_cursor(slice_seconds=_halved(slice_seconds))
        raise
    next_seconds = _next_slice_seconds(slice_seconds, session.counts.runs)
    session.move_cursor(**{cursor_key: since}, slice_seconds=next_seconds)
    return f"{(session.now - since) / DAY:.0f} days back: {session.counts}"


def _next_slice_seconds(seconds: int, runs_found: int) -> int:
    if runs_found > SLICE_RUNS:
        return _halved(seconds)
    if runs_found < SLICE_RUNS // 2:
        return min(2 * seconds, MAX_SLICE_SECONDS)
    return seconds


def _halved(slice_seconds: int) -> int:
    return max(slice_seconds // 2, MIN_SLICE_SECONDS)


def _load_window(session: Session, since: int, until: int) -> None:
    window = [f"--starttime=uts{since}", f"--endtime=uts{until}"]
    try:
        _load(session, window)
    except RangeTooWideError:
        if until - since <= MIN_SLICE_SECONDS:
            raise
        middle = (since + until) // 2
        _load_window(session, since, middle)
        _load_window(session, middle, until)
    else:
        # A job that was cancelled before it became eligible is found only by asking for its state.
        _load(session, [*window, "--state=CA"])


def _load(session: Session, selection: Sequence[str]) -> None:
    output = session.slurm.sacct(selection)
    if session.is_dry_run:
        return
    reader = SacctText.recognise(output, ReadOptions())
    if reader is None:
        raise SlurmError(f"sacct printed no header; its output starts {output.head[0][:80]!r}")
    records = with_first_shares(reader.read(session.cluster.zone))
    session.load(records, "sacct", is_slurm_poll=True)
