from pathlib import Path
from typing import Any

from django.core.management.base import CommandParser
from django.db import connection

from jobs.management.base import PortalCommand, wrong_call


class Command(PortalCommand):
    help = "Copy the SQLite database to a new file, safely while the portal is running."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("path", type=Path)

    def handle(self, *args: Any, **options: Any) -> None:
        path = options["path"]
        if connection.vendor != "sqlite":
            raise wrong_call("this portal uses PostgreSQL. Back it up with pg_dump")
        path.touch(mode=0o600, exist_ok=False)
        try:
            with connection.cursor() as cursor:
                cursor.execute("VACUUM INTO %s", [str(path)])
        except BaseException:
            path.unlink()  # Half a backup is worse than none.
            raise
        self.say(f"Wrote {path}")
