"""Sign-in by a password that an LDAP directory checks."""

from typing import Any

import ldap
from django.conf import settings
from django_auth_ldap.backend import LDAPBackend
from django_auth_ldap.config import LDAPSearch

from hpcportal.signin.outside import active_user, outside_user
from jobs.models import User


class LdapBackend(LDAPBackend):  # type: ignore[misc]
    default_settings = {
        "USER_SEARCH": LDAPSearch(
            settings.LDAP_BASE_DN,
            ldap.SCOPE_SUBTREE,
            f"({settings.LDAP_USERNAME_ATTRIBUTE}=%(user)s)",
        ),
        "CONNECTION_OPTIONS": {ldap.OPT_NETWORK_TIMEOUT: 10, ldap.OPT_REFERRALS: 0},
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


def _first_value(ldap_user: Any, attribute: str) -> str:
    values = ldap_user.attrs.get(attribute, [])
    return next(iter(values), "")
