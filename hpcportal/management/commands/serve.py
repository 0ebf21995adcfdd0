import os
import sys
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.management.base import CommandParser
from django.db import connection
from django.urls import reverse

from hpcportal import datadir
from hpcportal.models import SignInLink
from hpcportal.serving import server
from hpcportal.status.doctor import NETWORK_WARNING
from jobs.management.base import PortalCommand
from jobs.models import Cluster, User
from jobs.sources.errors import SourceError
from jobs.sources.slurm.client import Slurm
from jobs.sources.slurm.partitions import read_config


class Command(PortalCommand):
    help = "Serve the portal, and poll its clusters unless Redis is set."

    def add_arguments(self, parser: CommandParser) -> None:
        server.add_bind_argument(parser)
        parser.add_argument(
            "--demo-if-empty",
            action="store_true",
            help="start the demo if there is no cluster to show",
        )

    def handle(self, *args: Any, **options: Any) -> None:
        bind = options["bind"]
        server.check_free(bind)
        if connection.vendor == "sqlite" and datadir.is_on_network(settings.DATA_DIR):
            self.warn(f"{settings.DATA_DIR}: {NETWORK_WARNING.message} {NETWORK_WARNING.fix}")
        if not Cluster.objects.exists() and not self._find_slurm() and options["demo_if_empty"]:
            self.warn("Starting the demo instead.")
            os.execv(
                sys.executable, [sys.executable, "-P", "-m", "hpcportal", "demo", "--bind", bind]
            )
        server.serve(bind, lambda: self._greet(bind), polls=not settings.REDIS_URL)

    def _find_slurm(self) -> bool:
        try:
            name = read_config(Slurm(timeout_seconds=15).run("scontrol", "show", "config"))[
                "ClusterName"
            ]
        except (SourceError, KeyError):
            self.warn("No cluster is set up, and no Slurm answers on this machine.")
            return False
        self.cluster_made_if_new(name, None, polls_slurm=True)
        return True

    def _greet(self, bind: str) -> None:
        self.say(f"hpcportal is at {server.origin(bind) or bind}{reverse('overview')}")
        admins = User.objects.filter(is_superuser=True, is_active=True)
        if admins.filter(last_login__isnull=False).exists():
            return
        if settings.PUBLIC_ORIGIN:
            # A public site runs as a service, whose output goes to a log that others may read.
            self.say("To sign in, run `hpcportal user admin --admin --link`.")
            return
        admin = admins.first()
        if admin is None and not User.objects.filter(username="admin").exists():
            admin = User.objects.create(
                username="admin", password=make_password(None), is_superuser=True
            )
        if admin:
            link = reverse("sign-in-link", args=[SignInLink.issue(admin)])
            self.say(
                f"Sign in as {admin} with this link, which works once:\n  {server.origin(bind)}{link}"
            )
