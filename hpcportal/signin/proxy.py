"""Sign-in by a header that a proxy sets, as Open OnDemand and Shibboleth sites do."""

import socket
import stat
from pathlib import Path
from typing import Any

from django.conf import settings
from django.contrib.auth.backends import RemoteUserBackend
from django.contrib.auth.middleware import RemoteUserMiddleware
from django.http import HttpRequest
from django.utils.crypto import constant_time_compare

from hpcportal.signin.outside import outside_user
from jobs.models import User

SECRET_HEADER = "X-Proxy-Secret"


def _is_from_proxy(request: HttpRequest) -> bool:
    """Any user of this machine can reach loopback, so the address proves nothing."""
    if settings.PROXY_SECRET:
        return constant_time_compare(request.headers.get(SECRET_HEADER, ""), settings.PROXY_SECRET)
    return _came_by_private_socket(request)


def _came_by_private_socket(request: HttpRequest) -> bool:
    connection = request.META.get("gunicorn.socket")
    if connection is None or connection.family != socket.AF_UNIX:
        return False
    path = connection.getsockname()
    # An abstract socket is named in bytes, and has no permissions.
    if not path or not isinstance(path, str):
        return False
    return not Path(path).stat().st_mode & stat.S_IWOTH


class ProxyHeaderMiddleware(RemoteUserMiddleware):
    # No HTTP header maps to this key, so only the check below can set it.
    header = "hpcportal.proxy_user"

    def process_request(self, request: HttpRequest) -> None:
        if not settings.PROXY_USER_HEADER:
            return
        name = request.headers.get(settings.PROXY_USER_HEADER)
        if name and _is_from_proxy(request):
            request.META[self.header] = name
        super().process_request(request)


class ProxyHeaderBackend(RemoteUserBackend):
    def authenticate(  # type: ignore[override]
        self, request: HttpRequest | None, remote_user: str, **kwargs: Any
    ) -> User | None:
        return outside_user(remote_user)
