"""What a check found, and how to mend it."""

from dataclasses import dataclass
from enum import StrEnum

from jobs.sources.errors import SourceError


class Level(StrEnum):
    """From the most urgent to the least."""

    FAULT = "fault"
    # There is no recent evidence, so it must not pass for working.
    UNKNOWN = "unknown"
    WARNING = "warning"
    OFF = "off"
    OK = "ok"


@dataclass(frozen=True)
class Finding:
    level: Level
    subject: str
    message: str
    fix: str = ""
    # When the evidence was gathered. None: just now.
    found_at: int | None = None
    # The poll that tests the same thing, and whose result replaces this one if it is newer.
    source: str = ""
    # For a fault that is being watched, when it was first found.
    failing_since: int | None = None

    @classmethod
    def of_error(cls, subject: str, error: SourceError, source: str = "") -> "Finding":
        return cls(Level.FAULT, subject, str(error), error.fix, source=source)

    @property
    def needs_attention(self) -> bool:
        return self.level in (Level.FAULT, Level.UNKNOWN, Level.WARNING)
