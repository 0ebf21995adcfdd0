"""How long a run waited. A resized job can start before its submission, and has no wait."""


def wait_seconds(submit: int, start: int | None) -> int | None:
    """Return the wait as its owner saw it, from submission to start."""
    if start is None or start < submit:
        return None
    return start - submit


def eligible_wait_seconds(submit: int, eligible: int | None, start: int | None) -> int | None:
    """Return the wait that the queue caused, which leaves out holds and dependencies."""
    if start is None or start < submit:
        return None
    eligible_at = max(eligible or submit, submit)
    return max(start - eligible_at, 0)
