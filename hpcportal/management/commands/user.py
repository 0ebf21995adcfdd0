from argparse import BooleanOptionalAction
from datetime import UTC, date, datetime, time
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.management.base import CommandError, CommandParser
from django.db import transaction
from django.urls import reverse
from django.utils import timezone

from hpcportal.models import ApiToken, SignInLink
from jobs.management.base import PortalCommand, day, save_valid, wrong_call
from jobs.models import Lead, User

_FIELDS = ("is_superuser", "is_support", "signs_in_outside", "email")


class Command(PortalCommand):
    help = "Make or change a user."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("name", help="matched to the cluster login of the same name")
        parser.add_argument(
            "--admin",
            dest="is_superuser",
            action=BooleanOptionalAction,
            help="sees and changes everything",
        )
        parser.add_argument(
            "--support", dest="is_support", action=BooleanOptionalAction, help="sees everything"
        )
        parser.add_argument(
            "--outside",
            dest="signs_in_outside",
            action=BooleanOptionalAction,
            help="signs in by OIDC, LDAP or the proxy",
        )
        parser.add_argument("--email", metavar="ADDRESS", help="where their mail goes")
        parser.add_argument(
            "--lead",
            action="append",
            default=[],
            metavar="ACCOUNT",
            help="sees the jobs of this account and those below",
        )
        parser.add_argument("--cluster", help="the cluster of --lead")
        secret = parser.add_mutually_exclusive_group()
        secret.add_argument(
            "--link", action="store_true", help="print a sign-in path that works once, within a day"
        )
        secret.add_argument("--token", action="store_true", help="print a new API token")
        parser.add_argument(
            "--expires", type=day, metavar="DATE", help="the day on which --token stops working"
        )

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        user = User.objects.filter(username=options["name"]).first()
        verb = "Changed"
        if user is None:
            user = User(username=options["name"], password=make_password(None))
            verb = "Made"
        _check_call(user, options)

        for field in _FIELDS:
            if options[field] is not None:
                setattr(user, field, options[field])
        save_valid(user)
        for account_name in options["lead"]:
            self._make_lead(user, options["cluster"], account_name)

        if options["link"]:
            self.say(reverse("sign-in-link", args=[SignInLink.issue(user)]))
        elif options["token"]:
            expires = _expiry(options["expires"])
            self.say(ApiToken.issue(user, name="Made by hpcportal user", expires=expires))
        else:
            self.warn(f"{verb} user {user}. --link prints a sign-in link.")

    def _make_lead(self, user: User, cluster_name: str | None, account_name: str) -> None:
        cluster = self.one_cluster(cluster_name)
        account = cluster.accounts.filter(name=account_name).first()
        if account is None:
            raise wrong_call(
                f"{cluster} has no account {account_name!r}. Poll it or load its jobs first"
            )
        Lead.objects.get_or_create(user=user, account=account)


def _check_call(user: User, options: dict[str, Any]) -> None:
    if options["expires"] and not options["token"]:
        raise wrong_call("--expires goes with --token")
    wants_secret = options["link"] or options["token"]
    if wants_secret and not user.is_active:
        raise CommandError(f"{user} is deactivated. Tick “Active” for them in the admin first")
    wants_role = options["is_superuser"] or options["is_support"]
    is_promoted = wants_role and not user.sees_everything
    if is_promoted and user.signs_in_outside and options["signs_in_outside"] is None:
        raise wrong_call(
            f"someone already signs in as {user} from outside. Add --outside to give that person "
            "the role, or choose another name for a local account"
        )


def _expiry(first_day_without: date | None) -> datetime | None:
    if first_day_without is None:
        return None
    expires = datetime.combine(first_day_without, time(), UTC)
    if expires <= timezone.now():
        raise wrong_call("--expires must be a day in the future")
    return expires
