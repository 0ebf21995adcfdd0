from typing import Any

from django.conf import settings
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from hpcportal.signin.outside import outside_user
from jobs.models import User


class OidcBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    def get_or_create_user(
        self, access_token: str, id_token: str, payload: dict[str, Any]
    ) -> User | None:
        """Match on the user name, where the library would match on the email address."""
        claims = self.get_userinfo(access_token, id_token, payload)
        audience = (
            payload.get("aud") if isinstance(payload.get("aud"), list) else [payload.get("aud")]
        )
        if claims.get("sub") != payload.get("sub") or settings.OIDC_RP_CLIENT_ID not in (
            audience or ()
        ):
            return None
        return outside_user(str((payload | claims).get(settings.OIDC_USERNAME_CLAIM, "")))

    def get_user(self, user_id: int) -> User | None:
        return User.objects.filter(pk=user_id, is_active=True).first()
