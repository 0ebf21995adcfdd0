import pytest

from jobs.models import Poll, User
from jobs.polling import schedule
from reports.mail import periodic
from tests.support.data import HOUR, NOW
from tests.support.mail import text_of


@pytest.fixture(autouse=True)
def failing(cluster):
    User.objects.create(username="root", is_superuser=True)
    cluster.polls_slurm = True
    cluster.save()
    schedule.polls_of(cluster)
    Poll.objects.update(succeeded_at=NOW + HOUR)
    polls = Poll.objects.filter(source__in=["jobs", "queue"])
    polls.update(failures=1, failing_since=NOW, error="No answer", fix="Start slurmdbd.")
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
    failing.update(failures=0, failing_since=None)
    command("notify")
    command("notify")
    assert smtp.subjects[1:] == ["alpha: polling Slurm has recovered"]


def test_recovery_from_a_failure_that_was_not_mailed_is_not_mailed(due, failing):
    failing.update(failures=0, failing_since=None)
    assert due("source") == []


def test_a_source_that_is_no_longer_polled_has_not_recovered(smtp, command, clock, failing):
    clock.shift(HOUR)
    command("notify")
    Poll.objects.update(is_on=False)
    command("notify")
    assert len(smtp.received) == 1


@pytest.mark.parametrize("change", ["demoted", "recovered"])
def test_news_of_a_failure_that_waited_is_dropped_if(smtp, command, clock, failing, change):
    clock.shift(HOUR)
    assert periodic.queue_alerts() == "1 mail queued"
    if change == "demoted":
        User.objects.update(is_superuser=False)
    else:
        failing.update(failures=0, failing_since=None)
    assert command("notify") == "0 sent, 0 waiting\n"


def test_nothing_is_due_until_the_cluster_turns_mail_on(due, clock, command):
    command("cluster", "alpha", "--no-alerts")
    clock.shift(HOUR)
    assert due("source") == []
