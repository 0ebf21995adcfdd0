"""Makes sure that the database fits this code before anything uses it."""

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from filelock import FileLock


def prepare() -> None:
    """Migrate SQLite. PostgreSQL may be shared by many hosts, so it is migrated only on request."""
    if connection.vendor != "sqlite":
        if _is_behind():
            raise ImproperlyConfigured(
                "The database is empty or out of date. Run `hpcportal migrate`."
            )
        return
    with FileLock(settings.DATA_DIR / "migrate.lock"):
        if _is_behind():
            call_command("migrate", verbosity=0, skip_checks=True)


def _is_behind() -> bool:
    loader = MigrationLoader(connection)
    applied, known = set(loader.applied_migrations), set(loader.disk_migrations)
    if newer := sorted(
        key for key in applied - known if key[0] in ("hpcportal", "jobs", "reports")
    ):
        raise ImproperlyConfigured(
            f"The database was made by a newer hpcportal (it has {'.'.join(newer[-1])}). Upgrade, or restore a backup."
        )
    return bool(set(loader.graph.leaf_nodes()) - applied)
