"""The built-in poll loop: one child process of `serve`, for sites with no Redis."""

import logging
import os
import signal
import sys
import time

import django
import django.db

from hpcportal.serving.heartbeat import Heartbeat

TICK_SECONDS = 1
DATABASE_RETRY_SECONDS = 10


def main() -> None:
    # Ctrl-C is for the server, which then stops this process.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    server_pid = os.getppid()
    heartbeat = Heartbeat(descriptor=int(sys.argv[1]))
    django.setup()
    # Models can be imported only once Django is set up.
    from jobs.polling.loop import Lanes

    lanes = Lanes()
    while os.getppid() == server_pid:
        heartbeat.beat()
        try:
            lanes.start_due_polls()
        except django.db.Error as error:
            logging.warning("The poll loop cannot reach the database: %s", error)
            django.db.connection.close()
            time.sleep(DATABASE_RETRY_SECONDS)
        time.sleep(TICK_SECONDS)


if __name__ == "__main__":
    main()
