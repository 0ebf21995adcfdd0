"""The first pages and the totals of very long lists are prepared by a poll."""

import pytest

from jobs.models import User
from reports.job import job_list, long_lists
from reports.job.ordering import EVERY_SORT
from reports.prepared.preparations import MAX_AGE_SECONDS
from tests.support.data import DAY, NOW, run, store


@pytest.fixture
def long_list(cluster, monkeypatch):
    """Sixty runs of wren's and five of ibis's, on a site where twenty are many."""
    monkeypatch.setattr(long_lists, "MANY_RUNS", 20)
    monkeypatch.setattr(job_list, "MANY_RUNS", 20)
    store(
        cluster,
        *(run(f"7_{number}", cpu=0.5) for number in range(4)),
        run("8_1"),
        *(
            run(str(100 + number), start=NOW - DAY - number, cores=number)
            for number in range(1, 56)
        ),
        *(run(str(200 + number), user="ibis", account="bio", cores=99) for number in range(5)),
    )


def listed(client, **query):
    return client.get("/jobs/", query).context["list"]


def test_a_long_list_is_added_up_only_on_request(long_list, admin_client):
    assert listed(admin_client).totals is None
    assert listed(admin_client, afresh=1).totals.runs == 65


def test_what_is_prepared_equals_what_is_worked_out_afresh(long_list, admin_client, command):
    command("poll")

    for sort in EVERY_SORT:
        prepared = listed(admin_client, sort=str(sort))
        afresh = listed(admin_client, sort=str(sort), afresh=1)

        assert prepared.prepared_at is not None
        assert prepared.rows == afresh.rows
        assert prepared.totals == afresh.totals
        assert prepared.next_cursor == afresh.next_cursor


def test_a_prepared_page_says_how_old_it_is(long_list, admin_client, command, clock):
    command("poll")
    clock.shift(200)

    assert "Prepared 3 min ago" in admin_client.get("/jobs/?sort=-charge").text


def test_an_answer_is_dropped_once_the_polls_have_stopped(long_list, admin_client, command, clock):
    command("poll")
    clock.shift(MAX_AGE_SECONDS + 60)

    assert listed(admin_client).prepared_at is None


@pytest.mark.parametrize(
    ("login", "query", "runs"), [("wren", {}, 60), ("ibis", {}, 5), ("ibis", {"user": "wren"}, 0)]
)
def test_a_prepared_list_passes_the_gate(long_list, client, command, login, query, runs):
    command("poll")
    client.force_login(User.objects.create(username=login))

    assert listed(client, **query).totals.runs == runs


def test_a_lead_gets_no_list_that_was_prepared_for_another(long_list, client, command):
    command("poll")
    command("user", "heron", "--lead", "bio")
    client.force_login(User.objects.get(username="heron"))

    assert listed(client).totals.runs == 5
    assert listed(client, user="wren").totals.runs == 0
