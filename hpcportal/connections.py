"""Django's settings for the database and the mail server."""

from pathlib import Path
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from environ import Env

from hpcportal import datadir, environment

_KEPT_OPEN = {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
_PASSWORD_HINT = "In a password, write / as %2F, # as %23 and ? as %3F."
_POSTGRESQL_SETTINGS = (
    # Compiling a short query just in time takes longer than running it.
    "-c jit=off",
    # A command that was paused in the middle of a write loses that write, and with it its locks.
    "-c idle_in_transaction_session_timeout=2min",
    # Whoever waits for a lock even so fails, and the failure is recorded.
    "-c lock_timeout=3min",
)


def sqlite(directory: Path) -> dict[str, Any]:
    if datadir.is_on_network(directory):
        pragmas = ["journal_mode=DELETE"]
    else:
        pragmas = [
            "page_size=16384",
            "journal_mode=WAL",
            "synchronous=NORMAL",
            "wal_autocheckpoint=4000",
        ]
    pragmas += ["cache_size=-48000", "temp_store=MEMORY"]
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": datadir.private_file(directory, "hpcportal.sqlite3"),
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 300,
            "init_command": "; ".join(f"PRAGMA {pragma}" for pragma in pragmas),
        },
        **_KEPT_OPEN,
    }


def postgresql(url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        problem = "must start with postgresql://. For SQLite, leave it unset."
        raise environment.invalid("DATABASE_URL", problem)
    try:
        database = Env.db_url_config(url)
    except ValueError:
        # The error's own message can quote the password.
        raise environment.invalid("DATABASE_URL", f"cannot be read. {_PASSWORD_HINT}") from None
    options = {"connect_timeout": 10} | database.get("OPTIONS", {})
    # The address's own settings come last, and so they win.
    options["options"] = " ".join([*_POSTGRESQL_SETTINGS, options.get("options", "")])
    return {**database, "OPTIONS": options, **_KEPT_OPEN}


def mail_server(url: str) -> dict[str, Any]:
    """Return Django's EMAIL_ settings by name, leaving out those that the URL does not give."""
    try:
        server = Env.email_url_config(url)
    except (ValueError, ImproperlyConfigured):
        problem = f"must be an address such as smtp://mail.example.org:25. {_PASSWORD_HINT}"
        raise environment.invalid("EMAIL_URL", problem) from None
    return {name: value for name, value in server.items() if value and name.startswith("EMAIL_")}
