"""Secrets that stand for a user. Only their hashes are stored."""

import hashlib
import secrets
from datetime import timedelta
from typing import Any

from django.db import models
from django.utils import timezone

from jobs.models import User

LINK_LIFETIME = timedelta(hours=24)


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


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
    @classmethod
    def redeem(cls, secret: str) -> User | None:
        cls.objects.filter(created__lt=timezone.now() - LINK_LIFETIME).delete()
        matching = cls.objects.filter(digest=_digest(secret), user__is_active=True)
        user = User.objects.filter(signinlinks__in=matching).first()
        # Of two requests at once, only one deletes the row.
        return user if user and matching.delete()[0] else None


class ApiToken(Secret):
    name = models.CharField(max_length=100)

    @classmethod
    def owner(cls, secret: str) -> User | None:
        return User.objects.filter(apitokens__digest=_digest(secret), is_active=True).first()
