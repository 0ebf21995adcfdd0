"""What a check found, and how to mend it."""

from dataclasses import dataclass
from enum import StrEnum

from jobs.sources.errors import SourceError


class Level(StrEnum):
    """From the most urgent to the least."""

    FAULT = "fault"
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

    @classmethod
    def of_error(cls, subject: str, error: SourceError) -> "Finding":
        return cls(Level.FAULT, subject, str(error), error.fix)

    @property
    def needs_attention(self) -> bool:
        return self.level in (Level.FAULT, Level.WARNING)
