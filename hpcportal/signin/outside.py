"""The one rule for identities that come from OpenID Connect, LDAP or a proxy."""

import logging
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from jobs.models import User

log = logging.getLogger(__name__)


def outside_user(name: str, email: str = "") -> User | None:
    """Return the user of this name, made if new, or None if the sign-in is refused."""
    if not _fits_field("username", name):
        log.warning("Refused an outside sign-in: %r is not a user name", name[:200])
        return None
    user, _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
    if _is_local_account(user):
        log.warning(
            "Refused an outside sign-in to the local account %(name)s. "
            "`hpcportal user %(name)s --outside` allows it.",
            {"name": name},
        )
        return None
    if not user.is_active:
        return None
    user.signs_in_outside = True
    if email and _fits_field("outside_email", email):
        user.outside_email = email
    user.save(update_fields=["signs_in_outside", "outside_email"])
    return user


def _is_local_account(user: User) -> bool:
    """Whoever controls a name elsewhere must not gain a role or a person's account by it."""
    if user.signs_in_outside:
        return False
    return user.sees_everything or user.has_usable_password()


def _fits_field(field_name: str, value: str) -> bool:
    field: Any = User._meta.get_field(field_name)
    try:
        field.clean(value, None)
    except ValidationError:
        return False
    return True


def active_user(pk: int) -> User | None:
    """Return a session's user. The libraries' own backends would return a deactivated one."""
    return User.objects.filter(pk=pk, is_active=True).first()


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """LDAP ignores case and spacing, so each spelling of a name must not get its own attempts."""
    name = str((credentials or request.POST).get("username", ""))
    words = name.casefold().split()
    return " ".join(words)[:255]


def is_unthrottled(request: HttpRequest, credentials: dict[str, Any] | None) -> bool:
    """OpenID Connect and the proxy give no name, so five refusals would lock everyone out."""
    return not throttled_name(request, credentials)
