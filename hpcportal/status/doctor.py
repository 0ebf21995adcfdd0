"""Finds out why there is no data, and says what to do about it."""

import shutil
from collections.abc import Iterator

from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DatabaseError, connection

from hpcportal import datadir, schema
from jobs.models import Cluster
from jobs.polling import diagnosis, registry
from jobs.polling.findings import Finding, Level
from jobs.polling.schedule import polls_of
from jobs.sources import present
from reports.display.formatting import duration, size
from reports.models import NoteRule

MIN_FREE_BYTES = 2**30
NETWORK_WARNING = Finding(
    Level.WARNING,
    "Data directory",
    "It is on a network filesystem, so pages wait while data is written, and two hosts must never share it.",
    "Set HPCPORTAL_DATA_DIR to a folder on a local disk.",
)


def examine(asks_sources: bool) -> dict[str, list[Finding]]:
    """Without `asks_sources`, show what the poller last found: a web host may have no way to the scheduler."""
    sections = {"Portal": [*_database(), *_redis(), *_settings()]}
    if sections["Portal"][0].level == Level.FAULT:
        return sections
    for rule in NoteRule.objects.filter(is_on=True).exclude(error=""):
        sections["Portal"].append(
            Finding(
                Level.WARNING,
                f"Rule {rule.slug}",
                f"It is skipped: {rule.error}",
                "Correct it in the admin.",
            )
        )
    for cluster in Cluster.objects.all():
        found = (
            list(diagnosis.examine(cluster)) if asks_sources else diagnosis.last_findings(cluster)
        )
        sections[f"Cluster {cluster}"] = [*found, *_polls(cluster), *_files(cluster)]
        for cluster_check in registry.cluster_checks():
            sections[f"Cluster {cluster}"] += cluster_check.function(cluster)
    for check in registry.portal_checks():
        if asks_sources or not check.asks_a_server:
            sections["Portal"] += check.function()
    if len(sections) == 1:
        fix = "Run `hpcportal cluster NAME` where Slurm answers, or `hpcportal ingest FILE`."
        sections["Portal"].append(Finding(Level.WARNING, "Clusters", "There is none yet.", fix))
    return sections


def _database() -> Iterator[Finding]:
    try:
        schema.prepare()
    except ImproperlyConfigured as error:
        yield Finding(Level.FAULT, "Database", "It does not fit this version.", str(error))
    except DatabaseError as error:
        yield Finding(
            Level.FAULT,
            "Database",
            str(error).strip(),
            "Check that it is running, and HPCPORTAL_DATABASE_URL.",
        )
    else:
        yield Finding(
            Level.OK, "Database", f"{connection.display_name} answers, and is up to date."
        )
    if connection.vendor == "sqlite":
        if datadir.is_on_network(settings.DATA_DIR):
            yield NETWORK_WARNING
        if (free := shutil.disk_usage(settings.DATA_DIR).free) < MIN_FREE_BYTES:
            yield Finding(
                Level.WARNING,
                "Disk",
                f"Only {size(free)} is free.",
                "Free some space, or move HPCPORTAL_DATA_DIR.",
            )
        if (settings.DATA_DIR / "hpcportal.sqlite3").stat().st_mode & 0o077:
            yield Finding(
                Level.WARNING,
                "Data directory",
                "Other users may read the database.",
                f"chmod -R go= {settings.DATA_DIR}",
            )


def _redis() -> Iterator[Finding]:
    if not settings.REDIS_URL:
        yield Finding(
            Level.OK, "Polling", "Redis is not set, so `hpcportal serve` polls by itself."
        )
        return
    import redis

    from hpcportal.celery import app

    try:
        with redis.Redis.from_url(
            settings.REDIS_URL, socket_timeout=3, socket_connect_timeout=3
        ) as server:
            server.ping()
    except (redis.RedisError, ValueError) as error:
        yield Finding(
            Level.FAULT, "Redis", str(error), "Check that it is running, and HPCPORTAL_REDIS_URL."
        )
        return
    yield Finding(Level.OK, "Redis", "It answers.")
    if app.control.ping(timeout=2, limit=1):
        yield Finding(Level.OK, "Workers", "A worker answers.")
    else:
        yield Finding(
            Level.FAULT, "Workers", "No worker answers.", "Start `celery -A hpcportal worker`."
        )


def _settings() -> Iterator[Finding]:
    if settings.DEBUG:
        yield Finding(
            Level.WARNING,
            "Debug",
            "Error pages show the portal's insides.",
            "Unset HPCPORTAL_DEBUG.",
        )
    if settings.PROXY_USER_HEADER and not settings.PROXY_SECRET:
        yield Finding(
            Level.OK,
            "Proxy sign-in",
            "With no HPCPORTAL_PROXY_SECRET, the header counts only over a Unix socket.",
        )


def _files(cluster: Cluster) -> Iterator[Finding]:
    if cluster.polls_slurm or cluster.log_path:
        return
    if cluster.loaded_at:
        age = duration(present.now() - cluster.loaded_at)
        yield Finding(
            Level.OK,
            "Jobs",
            f"They come from files, last loaded {age} ago. `hpcportal ingest` loads more.",
        )
    else:
        fix = f"Load a file with `hpcportal ingest`, or run `hpcportal cluster {cluster} --slurm`, --ssh or --log-path."
        yield Finding(Level.WARNING, "Jobs", "It has none, and is not polled.", fix)


def _polls(cluster: Cluster) -> Iterator[Finding]:
    now = present.now()
    starter = (
        "`celery -A hpcportal beat` and a worker are"
        if settings.REDIS_URL
        else "`hpcportal serve` is"
    )
    for poll in polls_of(cluster):
        subject = f"Poll of {poll.source}"
        last = (
            f"It last succeeded {duration(now - poll.succeeded_at)} ago."
            if poll.succeeded_at
            else "It has not run yet."
        )
        if poll.source in ("upkeep", "diagnosis") and not poll.failures:
            continue
        if not poll.is_on:
            yield Finding(Level.OK, subject, "It is switched off.")
        elif poll.failures:
            yield Finding(
                Level.FAULT,
                subject,
                f"{poll.error} ({poll.failures} in a row)",
                poll.fix,
            )
        elif poll.has_stalled(now) or not poll.succeeded_at:
            yield Finding(
                Level.WARNING,
                subject,
                last,
                f"Check that {starter} running, or run `hpcportal poll`.",
            )
        else:
            yield Finding(Level.OK, subject, last)
        if poll.refused_at and now - poll.refused_at < 7 * 86400:
            message = f"{poll.refused:,} so far. The last: {poll.last_refusal}"
            yield Finding(
                Level.WARNING,
                "Refused records",
                message,
                "Look at that record. Once it is mended, `hpcportal ingest` loads it.",
            )
