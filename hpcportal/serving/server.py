"""Runs gunicorn, and beside it the poll loop."""

import re
import socket
import subprocess
import sys
from argparse import ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.management.base import CommandError, CommandParser
from django.db import connection
from django.urls import get_resolver
from gunicorn.app.base import BaseApplication


def _address(text: str) -> str:
    match = re.fullmatch(r"unix:/.+|(?:[\w.-]+|\[[\da-fA-F:]+\]):(\d{1,5})", text)
    if not match or int(match[1] or 0) > 65535:
        raise ArgumentTypeError(f"{text!r} is not HOST:PORT or unix:/PATH")
    return text


def add_bind_argument(parser: CommandParser) -> None:
    parser.add_argument(
        "--bind", type=_address, default="127.0.0.1:8000", metavar="HOST:PORT", help="or unix:/PATH"
    )


def origin(bind: str) -> str:
    return settings.PUBLIC_ORIGIN or (
        ""
        if bind.startswith("unix:")
        else f"http://{bind.replace('0.0.0.0', socket.gethostname())}"
    )


def check_free(bind: str) -> None:
    if bind.startswith("unix:"):
        return
    host, _, port = bind.rpartition(":")
    try:
        socket.create_server(
            (host.strip("[]"), int(port)), family=socket.AF_INET6 if "[" in host else socket.AF_INET
        ).close()
    except OSError as error:
        raise CommandError(
            f"cannot listen on {bind}: {error.strerror}. Choose another with --bind"
        ) from None


def serve(bind: str, on_ready: Callable[[], None], polls: bool) -> None:
    from hpcportal.wsgi import application

    if not settings.PUBLIC_ORIGIN and not bind.startswith(("127.0.0.1:", "localhost:", "[::1]:")):
        settings.ALLOWED_HOSTS = ["*"]  # the site was opened up without saying under which name
    get_resolver().check()  # loads every view once, before the workers fork
    connection.close()
    loops: list[subprocess.Popen[bytes]] = []

    def when_ready(arbiter: Any) -> None:
        if polls:
            loops.append(
                subprocess.Popen([sys.executable, "-P", "-m", "hpcportal.serving.poll_loop"])
            )
        on_ready()
        sys.stdout.flush()
        connection.close()

    def on_exit(arbiter: Any) -> None:
        for loop in loops:
            loop.terminate()
            loop.wait()

    options = {
        "bind": bind,
        "workers": settings.WEB_WORKERS,
        "threads": 4,
        "graceful_timeout": 5,
        "loglevel": "warning",
    }
    # The mask keeps other users of this machine away from a Unix socket.
    options |= {
        "umask": 0o007,
        "control_socket_disable": True,
        "when_ready": when_ready,
        "on_exit": on_exit,
    }

    class Server(BaseApplication):  # type: ignore[misc]
        def load_config(self) -> None:
            for name, value in options.items():
                if name in self.cfg.settings:
                    self.cfg.set(name, value)

        def load(self) -> Any:
            return application

    Server().run()
