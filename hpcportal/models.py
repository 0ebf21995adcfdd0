"""Secrets that stand for a user, and the forms that were sent. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any, Self, TypeVar

from django.db import models
from django.db.models import F
from django.utils import timezone

from jobs.models import User

LINK_LIFETIME = timedelta(hours=24)
# Recording every use would make each call to the API a write.
USE_RECORDED_EVERY = timedelta(minutes=5)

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


class SentForm(models.Model):
    """A form that is being carried out, or has been: see `hpcportal.sent_forms`."""

    digest = models.CharField(max_length=64, unique=True)
    created = models.DateTimeField(default=timezone.now, db_index=True)
    # Blank until it has been carried out.
    led_to = models.TextField(blank=True)

    def __str__(self) -> str:
        return self.digest
