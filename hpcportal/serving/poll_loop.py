"""The built-in poll loop: one child process of `serve`, for sites with no Redis."""

import logging
import os
import signal
import threading
import time
from queue import SimpleQueue

import django
from django.db import DatabaseError, connection

TICK_SECONDS = 1


def main() -> None:
    from jobs.polling import runner, schedule

    parent = os.getppid()
    # One thread for each of a cluster's Slurm, log and Prometheus: a hung one delays no other.
    lanes: dict[tuple[int, str], SimpleQueue[tuple[int, str]]] = {}
    waiting: set[int] = set()

    def work(lane: SimpleQueue[tuple[int, str]]) -> None:
        while True:
            pk, name = lane.get()
            runner.run_poll_and_log(pk, name)
            waiting.discard(pk)

    while os.getppid() == parent:
        try:
            for poll in schedule.take_due_polls():
                key = (poll.cluster_id or 0, getattr(schedule.work_of(poll), "needs", ""))
                if key not in lanes:
                    lanes[key] = SimpleQueue()
                    threading.Thread(target=work, args=[lanes[key]], daemon=True).start()
                if poll.pk not in waiting:
                    waiting.add(poll.pk)
                    lanes[key].put((poll.pk, str(poll)))
        except DatabaseError as error:
            logging.warning("The poll loop cannot reach the database: %s", error)
            connection.close()
            time.sleep(10)
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the server, which then stops this
    django.setup()
    main()
