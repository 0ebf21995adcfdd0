"""Reads a setting from HPCPORTAL_NAME, or from the file that HPCPORTAL_NAME_FILE names."""

import environ
from django.core.exceptions import ImproperlyConfigured

_variables = environ.FileAwareMapping()


def text(name: str, default: str = "") -> str:
    value = str(_variables.get(f"HPCPORTAL_{name}", "")).strip()
    return value or default


def required(name: str, because: str) -> str:
    value = text(name)
    if not value:
        raise invalid(name, f"must be set {because}.")
    return value


def number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal() or int(value) == 0:
        raise invalid(name, f"must be a whole number above 0, not {value!r}.")
    return int(value)


def switch(name: str) -> bool:
    value = text(name, "false").lower()
    if value not in ("true", "false", "1", "0"):
        raise invalid(name, f"must be true or false, not {value!r}.")
    return value in ("true", "1")


def invalid(name: str, problem: str) -> ImproperlyConfigured:
    return ImproperlyConfigured(f"HPCPORTAL_{name} {problem}")
