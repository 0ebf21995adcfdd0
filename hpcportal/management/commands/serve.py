import os
import sys
from typing import Any

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.management.base import CommandParser
from django.urls import reverse

from hpcportal.models import SignInLink
from hpcportal.serving import server
from hpcportal.status.portal import network_filesystem_findings
from jobs.management.base import PortalCommand
from jobs.models import Cluster, User
from jobs.sources.errors import SourceError
from jobs.sources.slurm.client import Slurm
from jobs.sources.slurm.partitions import read_config

SEARCH_TIMEOUT_SECONDS = 15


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
        for finding in network_filesystem_findings():
            self.warn(f"{settings.DATA_DIR}: {finding.message} {finding.fix}")
        if not Cluster.objects.exists():
            self._add_local_slurm()
        if options["demo_if_empty"] and not Cluster.objects.exists():
            self.warn("Starting the demo instead.")
            demo = [sys.executable, "-P", "-m", "hpcportal", "demo", "--bind", bind]
            os.execv(sys.executable, demo)
        server.serve(bind, lambda: self._greet(bind), polls=not settings.REDIS_URL)

    def _add_local_slurm(self) -> None:
        slurm = Slurm(timeout_seconds=SEARCH_TIMEOUT_SECONDS)
        try:
            name = read_config(slurm.run("scontrol", "show", "config"))["ClusterName"]
        except (SourceError, KeyError):
            self.warn("No cluster is set up, and no Slurm answers on this machine.")
        else:
            self.cluster_made_if_new(name, timezone=None, polls_slurm=True)

    def _greet(self, bind: str) -> None:
        origin = server.origin(bind)
        self.say(f"hpcportal is at {origin or bind}{reverse('overview')}")
        admins = User.objects.filter(is_superuser=True, is_active=True)
        if admins.filter(last_login__isnull=False).exists():
            return
        if settings.PUBLIC_ORIGIN:
            # A public site runs as a service, whose output goes to a log that others may read.
            self.say("To sign in, run `hpcportal user admin --admin --link`.")
            return
        admin = admins.first() or _new_admin()
        if admin:
            link = reverse("sign-in-link", args=[SignInLink.issue(admin)])
            self.say(f"Sign in as {admin} with this link, which works once:\n  {origin}{link}")


def _new_admin() -> User | None:
    if User.objects.filter(username="admin").exists():
        return None
    return User.objects.create(username="admin", password=make_password(None), is_superuser=True)
