"""Whatever a release offered to programs is still offered.

At a release, run this file with RECORD_SURFACE=1 to add what is new to the record.
"""

import json
import os

import pytest

from jobs.models import Cluster, User
from tests.support import surface
from tests.support.data import DATA, load_queue

RECORD = DATA / "releases/surface.json"
REPORT_COMMANDS = (
    "jobs",
    "report 4101188 --cluster alpha",
    "priority 44",
    "usage account-by-user",
    "usage utilization",
    "outcomes",
    "cost -q normal -n 4 -m 16GB --cluster alpha",
    "workloads",
    "pipelines",
    "waits",
    "nodes",
    "statement 2026-03",
)
CSV_PAGES = (
    "/jobs/?period=all",
    "/usage/?report=account-by-user",
    "/usage/?report=utilization",
    "/outcomes/?period=all",
    "/groups/alpha/root/?period=all",
    "/clusters/alpha/?period=all",
    "/workloads/?period=all",
    "/pipelines/?period=all",
    "/nodes/alpha/?period=all",
    "/demand/alpha/?period=all",
    "/follow-up/?period=all",
    "/year/?table=accounts",
)


@pytest.fixture
def offered(command, client, settings):
    command("ingest", DATA / "jobstats/sacct.txt", "--timezone", "UTC")
    command("ingest", DATA / "pipelines/snakemake.sacct", "--cluster", "alpha")
    command("rates", "--example")
    command("poll")
    load_queue(Cluster.objects.get(), "22.05")
    client.force_login(User.objects.create(username="admin", is_superuser=True))
    settings.METRICS_TOKEN = "t0ken"

    json_keys = []
    csv_columns = []
    for call in REPORT_COMMANDS:
        json_keys += surface.json_keys(call, command(*call.split(), "--format", "json"))
        csv_columns += surface.csv_columns(call, command(*call.split(), "--format", "csv"))
    for page in CSV_PAGES:
        download = client.get(f"{page}&format=csv")
        csv_columns += surface.csv_columns(page, download.getvalue().decode())
    metrics = client.get("/metrics", headers={"Authorization": "Bearer t0ken"})
    return {
        "commands and flags": surface.commands_and_flags(),
        "settings": surface.setting_names(),
        "routes": surface.routes(),
        "API parameters and keys": surface.api_parameters_and_keys(),
        "JSON keys of commands": json_keys,
        "CSV columns": csv_columns,
        "rule variables": surface.rule_names(),
        "metrics": surface.metric_samples(metrics.text),
        "Celery tasks": surface.celery_tasks(),
    }


def test_nothing_that_was_released_is_missing(offered):
    released = json.loads(RECORD.read_text())

    missing = [
        name for kind, names in released.items() for name in names if name not in offered[kind]
    ]

    assert missing == []
    if os.environ.get("RECORD_SURFACE"):
        record = {kind: sorted(set(names)) for kind, names in offered.items()}
        RECORD.write_text(json.dumps(record, indent=1) + "\n")
