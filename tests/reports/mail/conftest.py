import json

import pytest

from jobs.models import Cluster


@pytest.fixture
def cluster(db, settings):
    settings.EMAIL_DOMAIN = "example.org"
    return Cluster.objects.create(name="alpha", timezone="UTC", sends_alerts=True)


@pytest.fixture
def due(command):
    """List what `notify` would send, of one kind."""

    def list_due(kind):
        mails = json.loads(command("notify", "--dry-run", "--format", "json"))
        return [mail for mail in mails if mail["kind"] == kind]

    return list_due
