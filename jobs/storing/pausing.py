"""Ctrl-Z stops a command between two writes, and never while it holds a lock that others need."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def pause_put_off() -> Iterator[None]:
    # Only the main thread can handle a signal, and that is where a command does its writing.
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    asked_to_pause = threading.Event()
    usual_handler = signal.signal(signal.SIGTSTP, lambda number, frame: asked_to_pause.set())
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, usual_handler)
        if asked_to_pause.is_set():
            signal.raise_signal(signal.SIGTSTP)
