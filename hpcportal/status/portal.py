"""Checks of the portal's own parts: its database, its workers and its settings."""

import shutil
from collections.abc import Iterator

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection

from hpcportal import datadir, schema
from hpcportal.serving.supervisor import poll_loop
from hpcportal.status.write_lock import is_held_by_a_stuck_writer
from jobs.models import Cluster
from jobs.polling.findings import Finding, Level
from reports.display.formatting import size
from reports.models import NoteRule

MIN_FREE_BYTES = 2**30
REDIS_TIMEOUT_SECONDS = 3
WORKER_TIMEOUT_SECONDS = 2


def database_finding() -> Finding:
    try:
        schema.prepare()
    except ImproperlyConfigured as error:
        return Finding(Level.FAULT, "Database", "It does not fit this version.", str(error))
    except DatabaseError as error:
        fix = "Check that it is running, and HPCPORTAL_DATABASE_URL."
        return Finding(Level.FAULT, "Database", str(error).strip(), fix)
    if connection.vendor == "sqlite" and is_held_by_a_stuck_writer():
        message = "Another process keeps it locked, so nothing can be stored, not even a failure."
        fix = (
            "Resume or end the command that was paused, such as a rebuild. "
            f"`fuser -v {connection.settings_dict['NAME']}` lists the processes that have it open."
        )
        return Finding(Level.FAULT, "Database", message, fix)
    return Finding(Level.OK, "Database", f"{connection.display_name} answers, and is up to date.")


def installation_findings() -> Iterator[Finding]:
    """These need no working database."""
    yield from network_filesystem_findings()
    if connection.vendor == "sqlite":
        yield from _data_directory()
    if settings.REDIS_URL:
        yield from _redis_and_workers()
    else:
        yield _poll_loop()
    yield from _settings()


def content_findings() -> Iterator[Finding]:
    for rule in NoteRule.objects.filter(is_on=True).exclude(error=""):
        message = f"It is skipped: {rule.error}"
        yield Finding(Level.WARNING, f"Rule {rule.slug}", message, "Correct it in the admin.")
    if not Cluster.objects.exists():
        fix = "Run `hpcportal cluster NAME` where Slurm answers, or `hpcportal ingest FILE`."
        yield Finding(Level.WARNING, "Clusters", "There is none yet.", fix)


def network_filesystem_findings() -> Iterator[Finding]:
    if connection.vendor == "sqlite" and datadir.is_on_network(settings.DATA_DIR):
        message = (
            "It is on a network filesystem, so pages wait while data is written, "
            "and two hosts must never share it."
        )
        fix = "Set HPCPORTAL_DATA_DIR to a folder on a local disk."
        yield Finding(Level.WARNING, "Data directory", message, fix)


def _data_directory() -> Iterator[Finding]:
    free_bytes = shutil.disk_usage(settings.DATA_DIR).free
    if free_bytes < MIN_FREE_BYTES:
        fix = "Free some space, or move HPCPORTAL_DATA_DIR."
        yield Finding(Level.WARNING, "Disk", f"Only {size(free_bytes)} is free.", fix)
    database = settings.DATA_DIR / "hpcportal.sqlite3"
    if database.exists() and database.stat().st_mode & 0o077:
        fix = f"Run `chmod -R go= {settings.DATA_DIR}`."
        yield Finding(Level.WARNING, "Data directory", "Other users may read the database.", fix)


def _poll_loop() -> Finding:
    if poll_loop.is_unwell():
        fix = "The server keeps starting it again. Its log says why it stops."
        return Finding(Level.FAULT, "Polling", "The poll loop has stopped.", fix)
    return Finding(Level.OK, "Polling", "Redis is not set, so `hpcportal serve` polls by itself.")


def _redis_and_workers() -> Iterator[Finding]:
    # These are slow to import, and a site without Redis never needs them.
    import redis
    from kombu.exceptions import OperationalError

    from hpcportal.celery import app

    try:
        with redis.Redis.from_url(
            settings.REDIS_URL,
            socket_timeout=REDIS_TIMEOUT_SECONDS,
            socket_connect_timeout=REDIS_TIMEOUT_SECONDS,
        ) as server:
            server.ping()
        # A connection from Celery's pool may date from before Redis was last restarted.
        with app.connection_for_write() as broker:
            workers = app.control.ping(timeout=WORKER_TIMEOUT_SECONDS, limit=1, connection=broker)
    except (redis.RedisError, OperationalError, ValueError) as error:
        fix = "Check that it is running, and HPCPORTAL_REDIS_URL."
        yield Finding(Level.FAULT, "Redis", str(error), fix)
        return
    yield Finding(Level.OK, "Redis", "It answers.")
    if workers:
        yield Finding(Level.OK, "Workers", "A worker answers.")
    else:
        fix = "Start `celery -A hpcportal worker`."
        yield Finding(Level.FAULT, "Workers", "No worker answers.", fix)


def _settings() -> Iterator[Finding]:
    if settings.DEBUG:
        message = "Error pages show the portal's insides."
        yield Finding(Level.WARNING, "Debug", message, "Unset HPCPORTAL_DEBUG.")
    if settings.PROXY_USER_HEADER and not settings.PROXY_SECRET:
        message = "With no HPCPORTAL_PROXY_SECRET, the header counts only over a Unix socket."
        yield Finding(Level.OK, "Proxy sign-in", message)
