import pytest

from jobs.models import Poll, User
from jobs.polling import schedule
from tests.support.data import HOUR, NOW
from tests.support.mail import text_of


@pytest.fixture(autouse=True)
def failing(cluster):
    User.objects.create(username="root", is_superuser=True)
    cluster.polls_slurm = True
    cluster.save()
    schedule.polls_of(cluster)
    polls = Poll.objects.filter(source__in=["jobs", "queue"])
    polls.update(failing_since=NOW, error="No answer", fix="Start slurmdbd.")
    return polls


def test_a_short_failure_is_not_mailed(due, clock):
    clock.shift(HOUR - 60)
    assert due("source") == []


def test_polls_that_fail_for_an_hour_share_one_mail_with_the_fix(smtp, command, clock):
    clock.shift(HOUR)
    command("notify")
    command("notify")
    assert smtp.subjects == ["alpha: polling Slurm has failed for over an hour"]
    assert "Start slurmdbd." in text_of(smtp.received[0])


def test_recovery_is_mailed_once(smtp, command, clock, failing):
    clock.shift(HOUR)
    command("notify")
    failing.update(failing_since=None)
    command("notify")
    command("notify")
    assert smtp.subjects[1:] == ["alpha: polling Slurm has recovered"]


def test_recovery_from_a_failure_that_was_not_mailed_is_not_mailed(due, failing):
    failing.update(failing_since=None)
    assert due("source") == []


def test_nothing_is_due_until_the_cluster_turns_mail_on(due, clock, command):
    command("cluster", "alpha", "--no-alerts")
    clock.shift(HOUR)
    assert due("source") == []
