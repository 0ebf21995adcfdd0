"""The ways in which a source can fail."""


class SourceError(Exception):
    """A file, command or server cannot be read.

    The message names the cause. `fix` says what to do about it, and is shown by `doctor` and the
    status page. A subclass sets its usual fix, which one error can replace.
    """

    fix = ""

    def __init__(self, message: str, fix: str = "") -> None:
        super().__init__(message)
        if fix:
            self.fix = fix
