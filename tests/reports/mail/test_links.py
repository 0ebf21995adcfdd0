"""The mail about avoidable charge gives the figures that its links show."""

import re

import pytest
from bs4 import BeautifulSoup

from jobs.models import Cluster, Lead, User
from reports.models.mail import MailSettings
from tests.reports.mail.runs import wasteful
from tests.support.data import DAY, HOUR, NOW, store

pytestmark = pytest.mark.usefixtures("cluster")


@pytest.fixture
def avoidable_behind(client):
    """Open each link of a mail as wren, and return the avoidable charges on the pages."""

    def follow(mail):
        client.force_login(User.objects.get_or_create(username="wren")[0])
        figures = []
        for path in re.findall(r"http://[^/]+(/\S+)", mail["text"]):
            page = BeautifulSoup(client.get(path).text, "html.parser")
            figures.append(page.find("dt", string="Avoidable").find_next("dd").text)
        return figures

    return follow


def headline_of(mail):
    return re.search(r"could have cost (.+) less", mail["subject"])[1]


def test_the_links_show_the_mails_figure_days_later(cluster, due, avoidable_behind, clock):
    store(cluster, *wasteful(), *wasteful(100, start=NOW - 20 * DAY))
    # These ended under 7 times 24 hours ago, but before the first of the last 7 days.
    store(cluster, *wasteful(200, start=NOW - 7 * DAY))
    # A lead can see other people's workloads too.
    store(cluster, *wasteful(300, user="ana"))
    Lead.objects.create(
        user=User.objects.create(username="wren"), account=cluster.accounts.get(name="astro")
    )
    [mail] = [mail for mail in due("avoidable") if mail["to"] == "wren@example.org"]
    assert "of the 1,280 SU charged for 10 runs" in mail["text"]

    store(cluster, *wasteful(400, start=NOW + HOUR))
    clock.shift(9 * DAY)
    assert avoidable_behind(mail) == [headline_of(mail)] * 2


def test_every_linked_figure_is_in_the_mail_whatever_is_exempt(cluster, due, avoidable_behind):
    MailSettings.objects.create(exempt_queues="gpu")
    store(cluster, *wasteful(), *wasteful(100, name="fold", queue="gpu", seconds=9 * HOUR))
    beta = Cluster.objects.create(name="beta", timezone="Asia/Tokyo", sends_alerts=True)
    store(beta, *wasteful(seconds=6 * HOUR))
    store(Cluster.objects.create(name="quiet", timezone="UTC"), *wasteful())
    [mail] = due("avoidable")

    figures = avoidable_behind(mail)
    assert len(figures) == 4
    assert all(figure in mail["text"] for figure in figures)
    assert "With those that this mail leaves out" in mail["text"]
