"""Keeps the poll loop running."""

import logging
import subprocess
import sys
import time

from hpcportal.serving.heartbeat import Heartbeat

# A loop that dies as it starts is not started more often than this.
RESTART_PAUSE_SECONDS = 5
UNWELL_AFTER_SECONDS = 60
HUNG_AFTER_SECONDS = 180
log = logging.getLogger(__name__)


class Supervisor:
    def __init__(self) -> None:
        self.heartbeat: Heartbeat | None = None
        self._process: subprocess.Popen[bytes] | None = None
        self._started_at = 0.0

    def start(self) -> None:
        """Call this before the web workers are forked, so that they share the heartbeat."""
        self.heartbeat = self.heartbeat or Heartbeat.new()
        descriptor = self.heartbeat.descriptor
        argv = [sys.executable, "-P", "-m", "hpcportal.serving.poll_loop", str(descriptor)]
        self._process = subprocess.Popen(argv, pass_fds=[descriptor])
        self._started_at = time.monotonic()

    def restart_if_needed(self) -> None:
        if self._process is None:
            return
        age_seconds = time.monotonic() - self._started_at
        has_died = self._process.poll() is not None and age_seconds > RESTART_PAUSE_SECONDS
        has_hung = min(age_seconds, self._silent_seconds()) > HUNG_AFTER_SECONDS
        if has_died or has_hung:
            log.warning("The poll loop has stopped, and is being started again.")
            self._process.kill()
            self.start()

    def stop(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def is_unwell(self) -> bool:
        """Should there be a poll loop, and has it been silent for too long?"""
        return self._silent_seconds() > UNWELL_AFTER_SECONDS

    def _silent_seconds(self) -> float:
        return self.heartbeat.silent_seconds() if self.heartbeat else 0


poll_loop = Supervisor()
