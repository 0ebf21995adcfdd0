"""What the status page shows."""

from dataclasses import dataclass

from hpcportal.status import doctor
from jobs import present
from jobs.polling import schedule
from jobs.polling.findings import Finding, Level
from reports.display.formatting import duration

# How long the page waits for the poller after "Check now".
PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class StatusRow:
    section: str
    finding: Finding

    @property
    def age(self) -> str:
        return age_of(self.finding) or "now"


def age_of(finding: Finding) -> str:
    if finding.found_at is None:
        return ""
    return f"{duration(max(present.now() - finding.found_at, 1))} ago"


class StatusPage:
    def __init__(self, requested_at: int | None) -> None:
        # This is read first, so that a check is never called done before its result is shown.
        self.unanswered = _unanswered_since(requested_at)
        waited_seconds = present.now() - (requested_at or 0)
        self.is_checking = bool(self.unanswered) and 0 <= waited_seconds < PATIENCE_SECONDS

        rows = []
        for section, findings in doctor.examine(asks_sources=False).items():
            rows += [StatusRow(section, finding) for finding in findings]
        faults = [row for row in rows if row.finding.level == Level.FAULT]
        unknowns = [row for row in rows if row.finding.level == Level.UNKNOWN]
        warnings = [row for row in rows if row.finding.level == Level.WARNING]
        self.urgent_rows = faults + unknowns + warnings
        self.has_polls_off = any(row.finding.level == Level.OFF for row in rows)
        self.other_rows = [row for row in rows if not row.finding.needs_attention]


def _unanswered_since(requested_at: int | None) -> list[str]:
    if requested_at is None:
        return []
    hurried = [poll for poll in schedule.all_polls() if schedule.is_worth_hurrying(poll)]
    return [str(poll) for poll in hurried if (poll.tried_at or 0) < requested_at]
