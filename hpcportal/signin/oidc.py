"""Sign-in by OpenID Connect."""

import logging
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import jwt
import requests
from django.conf import settings
from django.core.exceptions import SuspiciousOperation
from django.http import HttpRequest
from mozilla_django_oidc.auth import OIDCAuthenticationBackend

from hpcportal.signin.outside import active_user, outside_user
from jobs.models import User

# How far the provider's clock may be from this host's. It is the nonce that stops a token's reuse.
CLOCK_SKEW_SECONDS = 300
log = logging.getLogger(__name__)


class OidcBackend(OIDCAuthenticationBackend):  # type: ignore[misc]
    def authenticate(self, request: HttpRequest | None, **kwargs: Any) -> Any:
        try:
            return super().authenticate(request, **kwargs)
        except (requests.RequestException, jwt.PyJWTError, SuspiciousOperation) as error:
            log.warning("A sign-in by OpenID Connect failed: %s", error)
            return None

    def get_token(self, payload: dict[str, str]) -> Any:
        """Send the client's secret in the form, or by HTTP Basic if the provider refuses that."""
        try:
            return super().get_token(payload)
        except requests.HTTPError as error:
            refusal = error.response
            if refusal is None:
                raise
            if refusal.status_code != 401 and "invalid_client" not in refusal.text:
                raise
        form = dict(payload)
        # RFC 6749, section 2.3.1, has both parts percent-encoded.
        client_id = quote(form["client_id"], safe="")
        secret = quote(form.pop("client_secret"), safe="")
        response = requests.post(
            settings.OIDC_OP_TOKEN_ENDPOINT,
            data=form,
            auth=(client_id, secret),
            timeout=settings.OIDC_TIMEOUT,
        )
        self.raise_token_response_error(response)
        return response.json()

    def verify_token(self, token: str, nonce: str | None = None) -> dict[str, Any]:
        """The library's own check allows no clock skew, and needs each key to have a `kid`."""
        claims = _signed_claims(token)
        if claims.get("nonce") != nonce:
            raise SuspiciousOperation("the token was made for another sign-in")
        return claims

    def get_or_create_user(
        self, access_token: str, id_token: str, payload: dict[str, Any]
    ) -> User | None:
        """Match on the user name, where the library would match on the email address."""
        user_info = self.get_userinfo(access_token, id_token, payload)
        if user_info.get("sub") != payload.get("sub") or not _is_for_this_portal(payload):
            return None
        claims = payload | user_info
        name = str(claims.get(settings.OIDC_USERNAME_CLAIM) or "")
        return outside_user(name, _email_in(claims))

    def get_user(self, user_id: int) -> User | None:
        return active_user(user_id)


def _signed_claims(token: str) -> dict[str, Any]:
    """A `kid` is optional, in the token and in the key, so each of the provider's keys is tried."""
    for key in _signing_keys():
        with suppress(jwt.InvalidSignatureError):
            return jwt.decode(
                token,
                key.key,
                algorithms=[settings.OIDC_RP_SIGN_ALGO],
                leeway=CLOCK_SKEW_SECONDS,
                # A signed answer about the user need not name its audience.
                options={"verify_aud": False},
            )
    raise SuspiciousOperation("none of the keys at HPCPORTAL_OIDC_JWKS_URL signed the token")


def _signing_keys() -> list[jwt.PyJWK]:
    response = requests.get(settings.OIDC_OP_JWKS_ENDPOINT, timeout=settings.OIDC_TIMEOUT)
    response.raise_for_status()
    return [
        key
        for key in jwt.PyJWKSet.from_dict(response.json()).keys
        if key.algorithm_name == settings.OIDC_RP_SIGN_ALGO and key.public_key_use != "enc"
    ]


def _is_for_this_portal(id_token: dict[str, Any]) -> bool:
    audience = id_token.get("aud")
    if isinstance(audience, list):
        return settings.OIDC_RP_CLIENT_ID in audience
    return audience == settings.OIDC_RP_CLIENT_ID


def _email_in(claims: dict[str, Any]) -> str:
    # Some providers send the flag as text, and many leave it out.
    if claims.get("email_verified") in (False, "false"):
        return ""
    return str(claims.get("email") or "")
