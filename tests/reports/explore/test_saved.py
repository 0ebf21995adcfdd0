import json

import pytest

from jobs.models import Account, Cluster, Lead, User
from reports.models.labels import Label
from reports.models.saved_questions import SavedQuestion
from tests.reports.explore.reading import NOVEMBER, soup_of
from tests.reports.usage.cast import daily_runs
from tests.support.data import DAY, HOUR, store

QUESTION = "by=department,month&show=core_hours&where=cores+%3E+1"


@pytest.fixture
def heron(cluster, client, settings, load_labels):
    """A lead of astro, signed in. Its use went from 8 core-hours a day to 12."""
    settings.EMAIL_DOMAIN = "example.org"
    settings.EMAIL_URL = "memorymail://"
    Cluster.objects.update(sends_alerts=True)
    store(cluster, *daily_runs("2026-09-01", 30), *daily_runs("2026-10-01", 31, cores=6))
    store(cluster, *daily_runs("2026-10-01", 31, user="owl", account="bio"))
    load_labels("account,department\nastro,Physics\nbio,Biology\n")
    user = User.objects.create(username="heron")
    Lead.objects.create(user=user, account=Account.objects.get(name="astro"))
    client.force_login(user)
    return user


def save(client, question=QUESTION, **fields):
    return client.post(f"/explore/saved/?{question}", {"name": "Mine"} | fields, follow=True)


@pytest.fixture
def due(command):
    def list_due():
        mails = json.loads(command("notify", "--dry-run", "--format", "json"))
        return [mail for mail in mails if mail["kind"] == "questions"]

    return list_due


def test_saving_twice_keeps_one_question_which_the_first_page_lists(heron, client):
    save(client)
    again = save(client)

    assert "“Mine” is saved" in again.text
    [link] = soup_of(client.get("/explore/")).select(".saved a")
    assert (link.text, link["href"]) == ("Mine", f"?{QUESTION}")


def test_another_question_never_takes_a_saved_ones_place(heron, client):
    save(client)

    refused = save(client, "by=queue")

    assert "you have another question called “Mine”" in refused.text
    assert SavedQuestion.objects.get().parameters["by"] == "department,month"


@pytest.mark.parametrize("question", ["by=nothing", "where=nodes+%3D+1", "start=soon"])
def test_a_question_that_cannot_be_answered_is_not_saved(heron, client, question):
    assert save(client, question).status_code == 400
    assert not SavedQuestion.objects.exists()


def test_only_its_owner_sees_or_changes_it(heron, client, admin_client):
    save(client)
    path = f"/explore/saved/{SavedQuestion.objects.get().pk}/"

    assert "Mine" not in admin_client.get("/explore/").text
    admin_client.post(path, {"delete": ""})
    client.post(path, {"mail": ""})
    assert SavedQuestion.objects.get().is_mailed

    assert [client.post(path, {"delete": ""}).status_code for _ in range(2)] == [302, 302]
    assert not SavedQuestion.objects.exists()


def test_last_months_answer_is_mailed_once_as_its_owner_may_see_it(
    heron, client, clock, due, command, mailoutbox
):
    save(client, is_mailed="on")
    save(client, name="Not mailed")
    clock.move_to(NOVEMBER + HOUR)
    assert due() == []
    clock.move_to(NOVEMBER + DAY)

    [mail] = due()

    assert (mail["to"], mail["subject"]) == ("heron@example.org", "Mine: October 2026")
    assert "  Physics: 372 (up 55%)\n  All: 372 (up 55%)" in mail["text"]
    assert "only the jobs that you may see" in mail["text"]
    assert "Biology" not in mail["text"]
    assert f"/explore/?{QUESTION.replace(',', '%2C')}&start=2026-10-01" in mail["text"]
    command("notify")
    command("notify")
    assert [sent.subject for sent in mailoutbox].count("Mine: October 2026") == 1


def test_a_question_whose_label_has_gone_says_so_in_its_mail(heron, client, clock, due):
    save(client, is_mailed="on")
    Label.objects.all().delete()
    clock.move_to(NOVEMBER + DAY)

    [mail] = due()

    assert "It can no longer be answered" in mail["text"]
    assert "there is no 'department'" in mail["text"]


def test_mail_is_not_offered_where_none_would_come(heron, client):
    Cluster.objects.update(sends_alerts=False)

    page = client.get(f"/explore/?{QUESTION}")

    assert "This site has not turned mail on." in page.text
    assert soup_of(page).select("[name=is_mailed]") == []
