"""Notes a change in the admin's history, also where a command made it."""

from django.contrib.admin.models import CHANGE, LogEntry
from django.db.models import Model

from jobs.models import User

# The history needs a user. Nobody can sign in as this one.
COMMAND_LINE = "(command line)"


def note_change(row: Model, message: str, by: User | None, action: int = CHANGE) -> None:
    """`by` is None for a command."""
    if by is None:
        by, _ = User.objects.get_or_create(username=COMMAND_LINE, defaults={"is_active": False})
    LogEntry.objects.log_actions(by.pk, [row], action, message)
