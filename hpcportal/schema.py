"""Makes sure that the database fits this code before anything uses it."""

from django.apps import apps
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.core.management import call_command
from django.db import connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from filelock import FileLock

OWN_APPS = ("hpcportal", "jobs", "reports")


def prepare() -> None:
    """Migrate SQLite. Many hosts may share PostgreSQL, so that is migrated only on request."""
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            if _needs_migrating():
                if not connection.introspection.table_names():
                    _create_todays_tables()
                call_command("migrate", verbosity=0, skip_checks=True)
    elif _needs_migrating():
        raise ImproperlyConfigured("The database is empty or out of date. Run `hpcportal migrate`.")


def _create_todays_tables() -> None:
    """Spare a new database the replay of every migration, which takes many seconds.

    So a migration may only change old data. What a new site starts with comes from `post_migrate`.
    """
    recorder = MigrationRecorder(connection)
    recorder.ensure_schema()
    with connection.schema_editor() as editor:
        for model in apps.get_models():
            if model._meta.managed and not model._meta.proxy:
                editor.create_model(model)
        for app, name in MigrationLoader(None).graph.nodes:
            recorder.record_applied(app, name)


def _needs_migrating() -> bool:
    loader = MigrationLoader(connection)
    applied = set(loader.applied_migrations)
    for app, name in sorted(applied - set(loader.disk_migrations), reverse=True):
        if app in OWN_APPS:
            raise ImproperlyConfigured(
                f"The database was made by a newer hpcportal (it has {app}.{name}). "
                "Upgrade, or restore a backup."
            )
    return not applied.issuperset(loader.graph.leaf_nodes())
