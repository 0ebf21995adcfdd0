from argparse import BooleanOptionalAction
from typing import Any

from django.contrib.auth.hashers import make_password
from django.core.management.base import CommandParser
from django.db import transaction
from django.urls import reverse

from hpcportal.models import ApiToken, SignInLink
from jobs.management.base import PortalCommand, save_valid, wrong_call
from jobs.models import Lead, User

_SWITCHES = ("is_superuser", "is_support", "signs_in_outside")


class Command(PortalCommand):
    help = "Make or change a user."

    def add_arguments(self, parser: CommandParser) -> None:
        add = parser.add_argument
        add("name", help="matched to the cluster login of the same name")
        add(
            "--admin",
            dest="is_superuser",
            action=BooleanOptionalAction,
            help="sees and changes everything",
        )
        add("--support", dest="is_support", action=BooleanOptionalAction, help="sees everything")
        add(
            "--outside",
            dest="signs_in_outside",
            action=BooleanOptionalAction,
            help="signs in by OIDC, LDAP or the proxy",
        )
        add(
            "--lead",
            action="append",
            default=[],
            metavar="ACCOUNT",
            help="sees the jobs of this account and those below",
        )
        add("--cluster", help="the cluster of --lead")
        secret = parser.add_mutually_exclusive_group()
        secret.add_argument(
            "--link", action="store_true", help="print a sign-in path that works once, within a day"
        )
        secret.add_argument("--token", action="store_true", help="print a new API token")

    @transaction.atomic
    def handle(self, *args: Any, **options: Any) -> None:
        user = User.objects.filter(username=options["name"]).first() or User(
            username=options["name"], password=make_password(None)
        )
        verb = "Changed" if user.pk else "Made"
        is_promoted = (
            options["is_superuser"] or options["is_support"]
        ) and not user.sees_everything
        if is_promoted and user.signs_in_outside and options["signs_in_outside"] is None:
            raise wrong_call(
                f"someone already signs in as {user} from outside. Add --outside to give that person the role, "
                "or choose another name for a local account"
            )
        for switch in _SWITCHES:
            if options[switch] is not None:
                setattr(user, switch, options[switch])
        save_valid(user)
        for name in options["lead"]:
            cluster = self.one_cluster(options["cluster"])
            account = cluster.accounts.filter(name=name).first()
            if account is None:
                raise wrong_call(
                    f"{cluster} has no account {name!r}. Poll it or load its jobs first"
                )
            Lead.objects.get_or_create(user=user, account=account)
        if options["link"]:
            self.say(reverse("sign-in-link", args=[SignInLink.issue(user)]))
        elif options["token"]:
            self.say(ApiToken.issue(user, name="Made by hpcportal user"))
        else:
            self.warn(f"{verb} user {user}. --link prints a sign-in link.")
