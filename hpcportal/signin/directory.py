"""Sign-in by a password that an LDAP directory checks."""

import ssl
from typing import Any
from urllib.parse import urlsplit

import ldap
from django.conf import settings
from django.dispatch import receiver
from django_auth_ldap.backend import LDAPBackend, ldap_error
from django_auth_ldap.config import LDAPSearch

from hpcportal.signin.outside import active_user, outside_user
from jobs.models import User

TIMEOUT_SECONDS = 10
LDAPS_PORT = 636


def _servers_to_ask(request: Any) -> str:
    """Pass over the `ldaps` servers that have hung, as libldap waits for a handshake for ever."""
    urls = settings.LDAP_URL.replace(",", " ").split()
    for place, url in enumerate(urls):
        if not url.startswith("ldaps:") or _answers_a_handshake(url):
            return " ".join(urls[place:])
    raise ldap.SERVER_DOWN({"desc": f"no answer from {settings.LDAP_URL}"})


def _answers_a_handshake(url: str) -> bool:
    server = urlsplit(url)
    address = (server.hostname or "localhost", server.port or LDAPS_PORT)
    try:
        ssl.get_server_certificate(address, timeout=TIMEOUT_SECONDS)
    except OSError as error:
        # A refusal is an answer too. Whether the server can be trusted is for libldap to judge.
        return isinstance(error, ssl.SSLError)
    return True


class LdapBackend(LDAPBackend):  # type: ignore[misc]
    default_settings = {
        "SERVER_URI": _servers_to_ask,
        "USER_SEARCH": LDAPSearch(
            settings.LDAP_BASE_DN,
            ldap.SCOPE_SUBTREE,
            f"({settings.LDAP_USERNAME_ATTRIBUTE}=%(user)s)",
        ),
        "CONNECTION_OPTIONS": {
            # The first is for connecting, and the second for each answer.
            ldap.OPT_NETWORK_TIMEOUT: TIMEOUT_SECONDS,
            ldap.OPT_TIMEOUT: TIMEOUT_SECONDS,
            ldap.OPT_REFERRALS: 0,
        },
        "ALWAYS_UPDATE_USER": False,
    }

    def get_or_build_user(self, username: str, ldap_user: Any) -> tuple[User, bool]:
        """Go by the directory's spelling of the name, since it matches any case."""
        name = _first_value(ldap_user, settings.LDAP_USERNAME_ATTRIBUTE)
        user = outside_user(name, _first_value(ldap_user, "mail"))
        if user is None:
            raise ldap_user.AuthenticationFailed("the name belongs to a local account")
        is_new = False  # The library would fill in a new user from the directory.
        return user, is_new

    def get_user(self, user_id: int) -> User | None:
        return active_user(user_id)


@receiver(ldap_error)
def _tell_the_sign_in_page(request: Any, **details: Any) -> None:
    """The library treats a directory that fails as it does a wrong password."""
    if request is not None:
        request.directory_has_failed = True


def _first_value(ldap_user: Any, attribute: str) -> str:
    values = ldap_user.attrs.get(attribute, [])
    return next(iter(values), "")
