"""A web worker. gunicorn keeps the process alive, and waitress talks to the clients.

waitress reads a whole request before a thread sees it, and takes the answer as fast as it is made,
into a temporary file if it is large. So no thread ever waits for a client.
"""

import os
import socket
import time
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

from gunicorn.workers.base import Worker
from waitress import wasyncore
from waitress.server import create_server

from hpcportal.serving.lanes import RequestLanes
from jobs.units import GIB, MIB

# A client that neither sends nor reads for this long is dropped.
SILENCE_SECONDS = 120
_LIMITS = {
    "max_request_header_size": 2**15,
    "max_request_body_size": 16 * MIB,
    # A thread does wait for a client that is this far behind.
    "outbuf_high_watermark": GIB,
    # Each may have a temporary file too, and a process can often open only 1,024 files.
    "connection_limit": 400,
    "channel_timeout": SILENCE_SECONDS,
}


class WebWorker(Worker):  # type: ignore[misc]
    def run(self) -> None:
        self._listener: socket.socket = self.sockets[0].sock
        self._open_sockets: dict[int, Any] = {}
        self._server = create_server(
            self._answer,
            map=self._open_sockets,
            sockets=[self._listener],
            _dispatcher=RequestLanes(),
            ident="hpcportal",
            # Django's settings say whether X-Forwarded-Proto is believed.
            clear_untrusted_proxy_headers=False,
            log_socket_errors=False,
            **_LIMITS,
        )
        while self.alive and self.ppid == os.getppid():
            self._exchange_data()
        self._server.accepting = False
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while self._is_answering() and time.monotonic() < deadline:
            self._exchange_data()

    def _exchange_data(self) -> None:
        self.notify()
        wasyncore.poll2(timeout=1, map=self._open_sockets)
        # waitress closes a connection only when it can write to it, so never a paused download.
        for client in list(self._server.active_channels.values()):
            if client.total_outbufs_len and time.time() - client.last_activity > SILENCE_SECONDS:
                client.handle_close()

    def _is_answering(self) -> bool:
        clients = self._server.active_channels.values()
        return any(client.requests or client.total_outbufs_len for client in clients)

    def _answer(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        # Sign-in by a proxy's header asks what kind of socket the request came by.
        environ["gunicorn.socket"] = self._listener
        if self._listener.family == socket.AF_UNIX:
            # waitress puts "localhost", which a column for IP addresses would refuse.
            environ["REMOTE_ADDR"] = ""
        response = self.wsgi(environ, start_response)
        if environ["REQUEST_METHOD"] == "HEAD":
            # Django leaves it to the server to drop the body, and waitress leaves it to Django.
            response.close()
            return []
        return response  # type: ignore[no-any-return]
