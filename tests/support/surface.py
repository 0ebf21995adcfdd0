"""Lists what programs may rely on, as this checkout offers it."""

import csv
import json
import re
from pathlib import Path

from django.core.management import get_commands, load_command_class
from django.urls import URLResolver, get_resolver

from hpcportal import settings
from hpcportal.api import api
from hpcportal.celery import app as celery_app
from hpcportal.schema import OWN_APPS
from reports.notes.texts import EXTRA_PLACEHOLDERS
from reports.notes.variables import CONSTANTS, VARIABLES


def commands_and_flags():
    found = []
    for name, app in get_commands().items():
        if app not in OWN_APPS:
            continue
        found.append(name)
        parser = load_command_class(app, name).create_parser("hpcportal", name)
        for action in parser._actions:
            found += [f"{name} {flag}" for flag in action.option_strings]
            for choice in action.choices or ():
                found.append(" ".join([name, *action.option_strings[-1:], str(choice)]))
    return found


def setting_names():
    source = Path(settings.__file__).read_text()
    names = re.findall(r'environment\.\w+\(\s*"([A-Z_]+)"', source)
    return [f"HPCPORTAL_{name}" for name in names]


def routes(resolver=None, prefix="/"):
    found = []
    for entry in (resolver or get_resolver()).url_patterns:
        route = prefix + re.sub("<.*?>", "<>", str(entry.pattern))
        if isinstance(entry, URLResolver) and route != "/admin/":
            found += routes(entry, route)
        else:
            found.append(route)
    return found


def api_parameters_and_keys():
    document = api.get_openapi_schema()
    schemas = document["components"]["schemas"]
    found = []
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            call = f"{method.upper()} {path}"
            found += [f"{call} ?{parameter['name']}" for parameter in operation["parameters"]]
            for part in ("requestBody", "responses"):
                keys = _schema_keys(operation.get(part), schemas)
                found += [f"{call} {part} {key}" for key in keys]
    return found


def _schema_keys(schema, schemas):
    if isinstance(schema, list):
        return [key for part in schema for key in _schema_keys(part, schemas)]
    if not isinstance(schema, dict):
        return []
    if "$ref" in schema:
        name = schema["$ref"].removeprefix("#/components/schemas/")
        return _schema_keys(schemas[name], schemas)
    if "properties" not in schema:
        return _schema_keys(list(schema.values()), schemas)
    found = []
    for name, inner in schema["properties"].items():
        found.append(name)
        found += [f"{name}.{key}" for key in _schema_keys(inner, schemas)]
    return found


def json_keys(label, text):
    return [f"{label}: {key}" for key in _value_keys(json.loads(text))]


def _value_keys(value):
    if isinstance(value, list):
        return [key for item in value for key in _value_keys(item)]
    if not isinstance(value, dict):
        return []
    found = []
    for name, inner in value.items():
        found.append(name)
        found += [f"{name}.{key}" for key in _value_keys(inner)]
    return found


def csv_columns(label, text):
    """A spreadsheet may find a column by its place, so that is kept too."""
    header = next(csv.reader(text.removeprefix("\ufeff").splitlines()))
    return [f"{label}: {place:02} {name}" for place, name in enumerate(header, 1)]


def rule_names():
    placeholders = [f"{{{name}}}" for name in EXTRA_PLACEHOLDERS]
    return [*VARIABLES, *CONSTANTS, *placeholders]


def metric_samples(text):
    """Return each sample's name and labels, without its value."""
    return re.findall(r"^(hpcportal_\S+) ", text, re.MULTILINE)


def celery_tasks():
    celery_app.loader.import_default_modules()
    return [name for name in celery_app.tasks if name.startswith("hpcportal.")]
