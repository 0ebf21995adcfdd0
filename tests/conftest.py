import io
import os

import pytest
import time_machine
from django.core.management import call_command
from hypothesis import HealthCheck, settings

from jobs.models import Cluster
from tests.support.data import NOW
from tests.support.mail import MailServer
from tests.support.services import Postgres

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program, so there a skip means that something went untested."""
    report = yield
    if report.skipped and os.environ.get("SKIPS_FAIL"):
        report.outcome, report.longrepr = (
            "failed",
            f"Skipped under SKIPS_FAIL: {report.longrepr[2]}",
        )
    return report


@pytest.fixture(autouse=True)
def clock(request):
    """Start every test on the database at the same moment. `clock.shift(seconds)` moves it on.

    A whole installation runs in other processes, which keep the real time unless the test calls
    `Site.set_clock`.
    """
    if "db" not in request.fixturenames:
        yield None
        return
    with time_machine.travel(NOW) as traveller:
        yield traveller


@pytest.fixture
def cluster(db):
    return Cluster.objects.create(name="alpha", timezone="UTC")


@pytest.fixture
def command(db):
    """Run a command in this process, and return its output. `command.errors` has its errors."""

    def run(*arguments):
        output, run.errors = io.StringIO(), io.StringIO()
        call_command(*map(str, arguments), stdout=output, stderr=run.errors)
        return output.getvalue()

    return run


@pytest.fixture
def smtp(settings):
    with MailServer() as server:
        settings.EMAIL_URL = server.url
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST = "127.0.0.1"
        settings.EMAIL_PORT = server.port
        settings.DEFAULT_FROM_EMAIL = "hpcportal@example.org"
        yield server


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server
