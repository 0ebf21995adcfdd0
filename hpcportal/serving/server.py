"""Runs gunicorn, and beside it the poll loop."""

import re
import socket
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication
from gunicorn.arbiter import Arbiter
from gunicorn.util import import_app

from hpcportal.serving.supervisor import poll_loop

MAX_PORT = 65535
_ADDRESS = re.compile(r"unix:/.+|(?:[\w.-]+|\[[\da-fA-F:]+\]):(?P<port>\d{1,5})")
_LOOPBACK = ("127.0.0.1:", "localhost:", "[::1]:")


def add_bind_argument(parser: CommandParser) -> None:
    parser.add_argument(
        "--bind", type=_address, default="127.0.0.1:8000", metavar="HOST:PORT", help="or unix:/PATH"
    )


def _address(text: str) -> str:
    match = _ADDRESS.fullmatch(text)
    if not match or int(match["port"] or 0) > MAX_PORT:
        raise ArgumentTypeError(f"{text!r} is not HOST:PORT or unix:/PATH")
    return text


def origin(bind: str) -> str:
    """Return the start of the site's addresses, or nothing if only a proxy knows it."""
    if settings.PUBLIC_ORIGIN:
        return str(settings.PUBLIC_ORIGIN)
    if bind.startswith("unix:"):
        return ""
    return f"http://{bind.replace('0.0.0.0', socket.gethostname())}"


def check_free(bind: str) -> None:
    if bind.startswith("unix:"):
        return
    host, _, port = bind.rpartition(":")
    family = socket.AF_INET6 if host.startswith("[") else socket.AF_INET
    try:
        socket.create_server((host.strip("[]"), int(port)), family=family).close()
    except OSError as error:
        message = f"cannot listen on {bind}: {error.strerror}. Choose another with --bind"
        raise CommandError(message) from None


def serve(bind: str, on_ready: Callable[[], None], polls: bool) -> None:
    if not settings.PUBLIC_ORIGIN and not bind.startswith(_LOOPBACK):
        # The site was opened up without saying under which name.
        settings.ALLOWED_HOSTS = ["*"]
    # This loads every view once, before the workers fork.
    get_resolver().check()
    connection.close()

    def when_ready(arbiter: Arbiter) -> None:
        if polls:
            poll_loop.start()
        on_ready()
        sys.stdout.flush()
        connection.close()

    options = {
        "bind": bind,
        "workers": settings.WEB_WORKERS,
        "worker_class": "hpcportal.serving.worker.WebWorker",
        "preload_app": True,
        "graceful_timeout": 5,
        "loglevel": "warning",
        # This keeps other users of the machine away from a Unix socket.
        "umask": 0o007,
        "control_socket_disable": True,
        "when_ready": when_ready,
        "on_exit": lambda arbiter: poll_loop.stop(),
    }
    _SupervisingArbiter(_Application(options)).run()


class _Application(BaseApplication):  # type: ignore[misc]
    def __init__(self, options: dict[str, Any]) -> None:
        self._options = options
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            # Older releases of gunicorn have no control socket to disable.
            if name in self.cfg.settings:
                self.cfg.set(name, value)

    def load(self) -> Any:
        return import_app("hpcportal.wsgi:application")


class _SupervisingArbiter(Arbiter):  # type: ignore[misc]
    """gunicorn looks after its workers once a second, and with them the poll loop."""

    def manage_workers(self) -> None:
        super().manage_workers()
        poll_loop.restart_if_needed()
