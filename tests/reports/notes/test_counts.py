"""The panel of a group's commonest notes."""

import pytest

from jobs.models import Account, User
from reports.models import NoteRule
from reports.notes.counts import MAX_RUNS_COUNTED_AFRESH
from tests.support.data import run, store

MANY = MAX_RUNS_COUNTED_AFRESH + 5


def panel(client, account="astro"):
    return client.get(f"/notes/alpha/{account}/").context["notes"]


def counts(client, account="astro"):
    return {count.rule.slug: count.runs for count in panel(client, account).counts}


@pytest.fixture
def large_group(cluster):
    Account.objects.create(cluster=cluster, name="science")
    Account.objects.create(cluster=cluster, name="astro", parent="science")
    store(cluster, *(run(str(number), cpu=0.5) for number in range(MANY)))


def test_a_superseded_note_is_not_counted(cluster, admin_client):
    store(cluster, run("1", cpu=0.25), run("2", cpu=0.5), run("3", cpu=0.5, account="bio"))

    assert counts(admin_client) == {"serial": 1, "cpu_low": 1}


def test_a_large_group_says_that_only_its_latest_runs_were_counted(large_group, admin_client):
    assert "latest 2,000 runs" in admin_client.get("/notes/alpha/astro/").text


def test_a_poll_counts_every_run_for_each_account_above_it(large_group, admin_client, command):
    command("poll")

    for account in ("astro", "science", "root"):
        assert counts(admin_client, account) == {"cpu_low": MANY}


def test_a_prepared_count_says_how_old_it_is(large_group, admin_client, command, clock):
    command("poll")
    clock.shift(200)

    assert "Prepared 3 min ago" in admin_client.get("/notes/alpha/astro/").text


def test_an_edited_rule_is_counted_again_by_the_next_poll(large_group, admin_client, command):
    command("poll")
    NoteRule.objects.filter(slug="cpu_low").update(condition="cpu_efficiency < 0.1")

    command("poll")

    assert counts(admin_client) == {"cpu_lowish": MANY}


def test_a_member_is_not_shown_the_counts_of_the_others(large_group, cluster, client, command):
    store(cluster, run("9000", "TIMEOUT", user="ibis"))
    command("poll")

    client.force_login(User.objects.create(username="ibis"))

    assert counts(client) == {"timeout": 1}
