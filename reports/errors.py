"""The errors for a request that cannot be met, and help with spelling."""

import difflib
from collections.abc import Iterable

# Comparing takes time that grows with the square of a word's length.
_MAX_COMPARED_CHARACTERS = 60


class BadRequestError(Exception):
    """The person asked for something that cannot be. The message is for them."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class NotReadyError(Exception):
    """The answer would be wrong if it were given now. Asking again later will do."""


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    """Return a sentence to add to a message, or nothing if no choice is close."""
    typed = word[:_MAX_COMPARED_CHARACTERS]
    close = difflib.get_close_matches(typed, list(choices), n=1, cutoff=cutoff)
    if not close:
        return ""
    return f" Did you mean {close[0]}?"
