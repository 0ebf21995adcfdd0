"""The one rule for identities that come from OpenID Connect, LDAP or a proxy."""

import logging
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.exceptions import ValidationError
from django.http import HttpRequest

from jobs.models import User


def outside_user(name: str) -> User | None:
    """Return the user, made if new. Whoever controls a name elsewhere never gains a local account by it."""
    try:
        User._meta.get_field("username").clean(name, None)
    except ValidationError:
        logging.warning("Refused an outside sign-in: %r is not a user name", name[:200])
        return None
    user, _ = User.objects.get_or_create(username=name, defaults={"password": make_password(None)})
    if not user.signs_in_outside:
        if user.sees_everything or user.has_usable_password():
            logging.warning(
                "Refused an outside sign-in to the local account %s. `hpcportal user %s --outside` allows it.",
                name,
                name,
            )
            return None
        user.signs_in_outside = True
        user.save(update_fields=["signs_in_outside"])
    return user if user.is_active else None


def throttled_name(request: HttpRequest, credentials: dict[str, Any] | None) -> str:
    """LDAP ignores case, so each spelling of a name must not get its own five attempts."""
    return " ".join(str((credentials or request.POST).get("username", "")).casefold().split())[:255]
