"""How the poll loop shows the server, and each of its web workers, that it is alive."""

import os
import tempfile
import time
from pathlib import Path


class Heartbeat:
    """The modification time of a nameless file that all those processes have open."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor

    @classmethod
    def new(cls) -> "Heartbeat":
        descriptor, path = tempfile.mkstemp()
        Path(path).unlink()
        heartbeat = cls(descriptor)
        heartbeat.beat()
        return heartbeat

    def beat(self) -> None:
        now = time.monotonic()
        os.utime(self.descriptor, (now, now))

    def silent_seconds(self) -> float:
        return time.monotonic() - os.fstat(self.descriptor).st_mtime
