"""The ways in which a source can fail."""


class SourceError(Exception):
    """A file, command or server cannot be read. The message names the cause and the way out."""
