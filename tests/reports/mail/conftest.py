import json

import pytest

from jobs.models import Cluster
from tests.support.mail import MailServer


@pytest.fixture
def cluster(db, settings):
    settings.EMAIL_DOMAIN = "example.org"
    return Cluster.objects.create(name="alpha", timezone="UTC", sends_alerts=True)


@pytest.fixture
def smtp(settings):
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST = "127.0.0.1"
        settings.EMAIL_PORT = server.port
        settings.DEFAULT_FROM_EMAIL = "hpcportal@example.org"
        yield server


@pytest.fixture
def due(command):
    """List what `notify` would send, of one kind."""

    def list_due(kind):
        mails = json.loads(command("notify", "--dry-run", "--format", "json"))
        return [mail for mail in mails if mail["kind"] == kind]

    return list_due
