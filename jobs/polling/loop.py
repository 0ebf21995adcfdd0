"""Hands due polls to threads, for sites that have no Celery."""

import logging
import threading
from queue import SimpleQueue

from jobs.models import Poll
from jobs.polling import runner, schedule
from jobs.polling.registry import ClusterWork

log = logging.getLogger(__name__)


class Lane:
    """A thread that runs polls in turn. A poll that is waiting already is not added again."""

    def __init__(self) -> None:
        self._queue: SimpleQueue[Poll] = SimpleQueue()
        self._waiting: set[int] = set()
        threading.Thread(target=self._work, daemon=True).start()

    def add(self, poll: Poll) -> None:
        if poll.pk not in self._waiting:
            self._waiting.add(poll.pk)
            self._queue.put(poll)

    def _work(self) -> None:
        while True:
            poll = self._queue.get()
            try:
                runner.run_poll_and_log(poll.pk, str(poll))
            except Exception:
                log.exception("The poll of %s could not be run", poll)
            self._waiting.discard(poll.pk)


class Lanes:
    """Each cluster's Slurm, log and Prometheus has its own lane, so a hung one delays no other."""

    def __init__(self) -> None:
        self._lanes: dict[str, Lane] = {}

    def start_due_polls(self) -> None:
        for poll in schedule.take_due_polls():
            name = _lane_name(poll)
            if name not in self._lanes:
                self._lanes[name] = Lane()
            self._lanes[name].add(poll)


def _lane_name(poll: Poll) -> str:
    work = schedule.work_of(poll)
    if isinstance(work, ClusterWork):
        return f"cluster {poll.cluster_id} {work.needs}"
    return f"portal {work.name}"
