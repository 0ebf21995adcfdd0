from typing import Any

import ldap
from django.conf import settings
from django_auth_ldap.backend import LDAPBackend
from django_auth_ldap.config import LDAPSearch

from hpcportal.signin.outside import outside_user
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
        user = outside_user(ldap_user.attrs[settings.LDAP_USERNAME_ATTRIBUTE][0])
        if user is None:
            raise ldap_user.AuthenticationFailed("the name belongs to a local account")
        return user, False

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()
