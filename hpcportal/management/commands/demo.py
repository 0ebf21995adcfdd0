from typing import Any

from django.conf import settings
from django.core.management.base import CommandParser
from django.urls import reverse

from hpcportal.demo import site
from hpcportal.serving import server
from jobs.management.base import PortalCommand


class Command(PortalCommand):
    help = "Serve a generated sample site, from a data directory of its own."

    def add_arguments(self, parser: CommandParser) -> None:
        server.add_bind_argument(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        bind = options["bind"]
        server.check_free(bind)
        if not site.is_fresh():
            self.warn("Making the sample site...")
            site.build()
        settings.IS_DEMO = True
        settings.SESSION_COOKIE_NAME = "hpcportal_demo_session"  # cookies are shared between ports
        address = f"{server.origin(bind) or bind}{reverse('overview')}"
        server.serve(bind, lambda: self.say(f"The demo is at {address}"), polls=True)
