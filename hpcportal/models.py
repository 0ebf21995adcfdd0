"""Secrets that stand for a user, and the forms that were sent. Only their hashes are stored."""

import hashlib
import re
import secrets
from datetime import timedelta
from typing import Any, Self, TypeVar

from django.db import models, transaction
from django.db.models import F
from django.utils import timezone

from jobs.models import User

LINK_LIFETIME = timedelta(hours=24)
# Recording every use would make each call to the API a write.
USE_RECORDED_EVERY = timedelta(minutes=5)
CODE_LIFETIME = timedelta(minutes=10)
TERMINAL_TOKEN_LIFETIME = timedelta(days=365)
# A class shares one login node, and behind a proxy everyone shares one address.
MOST_CODES_FOR_AN_ADDRESS = 50
MOST_WRONG_CODES = 5
# These spell no words, and none of them looks like a digit.
_CODE_LETTERS = "BCDFGHJKLMNPQRSTVWXZ"
_CODE_LENGTH = 8

_Secret = TypeVar("_Secret", bound="Secret")


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


class SecretQuerySet(models.QuerySet[_Secret]):
    def in_force(self) -> Self:
        """Deactivating a user ends their secrets for good, even if the user is let back in."""
        active = self.filter(user__is_active=True)
        return active.exclude(user__reactivated_at__gt=F("created"))

    def matching(self, secret: str) -> Self:
        return self.in_force().filter(digest=_digest(secret)).select_related("user")


class Secret(models.Model):
    user = models.ForeignKey(User, models.CASCADE, related_name="%(class)ss")
    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)

    class Meta:
        abstract = True

    def __str__(self) -> str:
        return f"{self.user}, {self.created:%Y-%m-%d}"

    @classmethod
    def issue(cls, user: User, **details: Any) -> str:
        secret = secrets.token_hex(24)
        cls(user=user, digest=_digest(secret), **details).save()
        return secret


class SignInLink(Secret):
    objects = SecretQuerySet["SignInLink"].as_manager()

    @classmethod
    def find(cls, secret: str) -> "SignInLink | None":
        oldest = timezone.now() - LINK_LIFETIME
        return cls.objects.matching(secret).filter(created__gte=oldest).first()

    def spend(self) -> bool:
        """Use the link up. Of two requests at once, only one deletes the row and gets True."""
        deleted, _ = SignInLink.objects.filter(pk=self.pk).delete()
        SignInLink.objects.filter(created__lt=timezone.now() - LINK_LIFETIME).delete()
        return deleted > 0


class ApiToken(Secret):
    name = models.CharField(max_length=100)
    last_used = models.DateTimeField(null=True, editable=False)
    expires = models.DateTimeField(null=True, blank=True, help_text="Blank: never.")

    objects = SecretQuerySet["ApiToken"].as_manager()

    class Meta:
        verbose_name = "API token"

    @property
    def has_expired(self) -> bool:
        return self.expires is not None and self.expires <= timezone.now()

    @classmethod
    def authenticate(cls, secret: str) -> User | None:
        token = cls.objects.matching(secret).first()
        if token is None or token.has_expired:
            return None
        now = timezone.now()
        if token.last_used is None or now - token.last_used >= USE_RECORDED_EVERY:
            cls.objects.filter(pk=token.pk).update(last_used=now)
        return token.user


class TerminalSignIn(models.Model):
    """A terminal that waits for a token. A person types its code, and only it knows its secret."""

    code_digest = models.CharField(max_length=64, unique=True)
    secret_digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now)
    address = models.TextField()
    # These two are only what the terminal says of itself.
    login = models.TextField()
    host = models.TextField()
    # Null until someone approves it.
    user = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")

    def __str__(self) -> str:
        return f"{self.login} on {self.host}"

    @property
    def created_seconds(self) -> int:
        return int(self.created.timestamp())

    @classmethod
    def _unexpired(cls) -> "models.QuerySet[TerminalSignIn]":
        return cls.objects.filter(created__gt=timezone.now() - CODE_LIFETIME)

    @classmethod
    def are_too_many_waiting(cls, address: str) -> bool:
        return cls._unexpired().filter(address=address).count() >= MOST_CODES_FOR_AN_ADDRESS

    @classmethod
    def begin(cls, *, address: str, login: str, host: str) -> tuple[str, str]:
        """Return the code and the secret."""
        cls.objects.filter(created__lte=timezone.now() - CODE_LIFETIME).delete()
        letters = "".join(secrets.choice(_CODE_LETTERS) for _ in range(_CODE_LENGTH))
        secret = secrets.token_hex(24)
        cls.objects.create(
            code_digest=_digest(letters),
            secret_digest=_digest(secret),
            address=address,
            login=login,
            host=host,
        )
        return f"{letters[:4]}-{letters[4:]}", secret

    @classmethod
    def waiting_with_code(cls, typed: str) -> "TerminalSignIn | None":
        letters = re.sub("[^A-Z]", "", typed.upper())
        return cls._unexpired().filter(code_digest=_digest(letters), user=None).first()

    @classmethod
    def with_secret(cls, secret: str) -> "TerminalSignIn | None":
        return cls._unexpired().filter(secret_digest=_digest(secret)).first()

    def approve(self, user: User) -> None:
        TerminalSignIn.objects.filter(pk=self.pk, user=None).update(user=user)

    @transaction.atomic
    def exchange_for_token(self) -> str | None:
        """Of two requests at once, only one deletes the row and gets the token."""
        deleted, _ = TerminalSignIn.objects.filter(pk=self.pk).delete()
        if not deleted or self.user is None or not self.user.is_active:
            return None
        name = f"hpcjob on {self.host or 'a login node'}"
        expires = timezone.now() + TERMINAL_TOKEN_LIFETIME
        return ApiToken.issue(self.user, name=name, expires=expires)


class WrongCode(models.Model):
    """A typed code that led to no terminal. Counting these keeps codes from being guessed."""

    user = models.ForeignKey(User, models.CASCADE, related_name="+")
    created = models.DateTimeField(default=timezone.now)

    def __str__(self) -> str:
        return f"{self.user}, {self.created:%Y-%m-%d %H:%M}"

    @classmethod
    def record(cls, user: User) -> None:
        cls.objects.filter(created__lte=timezone.now() - CODE_LIFETIME).delete()
        cls.objects.create(user=user)

    @classmethod
    def are_too_many_by(cls, user: User) -> bool:
        recent = cls.objects.filter(user=user, created__gt=timezone.now() - CODE_LIFETIME)
        return recent.count() >= MOST_WRONG_CODES


class SentForm(models.Model):
    """A form that is being carried out, or has been: see `hpcportal.sent_forms`."""

    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)
    # Blank until it has been carried out.
    led_to = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.digest
