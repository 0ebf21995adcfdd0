import difflib
from collections.abc import Iterable


class BadRequestError(Exception):
    """The person asked for something that cannot be. The message is for them."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}")
        self.field, self.problem = field, problem


def did_you_mean(word: str, choices: Iterable[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(word[:60], list(choices), 1, cutoff)
    return f" Did you mean {close[0]}?" if close else ""
