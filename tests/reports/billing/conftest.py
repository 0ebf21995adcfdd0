import json
from decimal import Decimal

import pytest

from jobs.models import Cluster


@pytest.fixture
def priced(cluster, command):
    command("cluster", "alpha", "--price", "0.02", "--currency", "EUR")
    return Cluster.objects.get()


@pytest.fixture
def statement(command):
    def rows(month, by="account"):
        text = command("statement", month, "--by", by, "--format", "json")
        return json.loads(text, parse_float=Decimal)

    return rows
