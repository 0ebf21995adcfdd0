"""The node pages, and what other pages are told of suspect nodes."""

import csv
from datetime import UTC, datetime

import pytest

from jobs.models import Job, User
from reports.models.prepared import Preparation
from reports.nodes.findings import MANY_RUNS
from reports.nodes.placement import ran_on
from reports.nodes.suspects import current_suspects, suspicion_about
from reports.prepared.preparations import MAX_AGE_SECONDS
from tests.reports.nodes.history import PEOPLE
from tests.support.data import DAY, HOUR, NOW


@pytest.fixture
def killed(history):
    """The last of the twelve runs that n5 killed."""
    job_id = history.add("n5", "FAILED", times=4)
    history.store()
    return Job.objects.get(job_id=job_id)


@pytest.fixture
def busy(history, killed, command):
    history.add_sound_work(times=MANY_RUNS // 12)
    history.store()
    command("poll")


def words(response):
    return " ".join(response.text.split())


def drain(cluster, start, end=None):
    cluster.events.create(
        kind="down",
        name="n5",
        reason="<b>bad DIMM",
        start=datetime.fromtimestamp(start, UTC),
        end=end and datetime.fromtimestamp(end, UTC),
    )


def test_the_list_opens_with_the_suspect(killed, admin_client):
    page = words(admin_client.get("/nodes/alpha/"))
    assert "12 of 12 runs failed on n5 on 15 Nov 2026, for 3 people." in page
    assert 'href="/nodes/alpha/n5/?period=30d"' in page


def test_a_long_list_is_cut_into_pages(history, admin_client):
    history.add("n[1-120]")
    history.store()
    assert "101 to 120 of 120 nodes" in words(admin_client.get("/nodes/alpha/?page=3"))


def test_the_csv_has_every_node(killed, admin_client):
    text = admin_client.get("/nodes/alpha/?format=csv").getvalue().decode("utf-8-sig")
    rows = csv.DictReader(text.splitlines())
    assert [row["node"] for row in rows] == ["n5", "n1", "n2", "n3", "n4"]


def test_a_nodes_page_says_since_when_and_what_to_do(killed, admin_client):
    page = words(admin_client.get("/nodes/alpha/n5/"))
    assert "It has been killing jobs since 15 Nov 12:08." in page
    assert "scontrol update NodeName=n5 State=DRAIN" in page
    assert killed.get_absolute_url() in page


def test_a_nodes_page_lists_its_drains(cluster, killed, admin_client):
    drain(cluster, NOW - 90 * DAY, NOW - 89 * DAY)
    drain(cluster, NOW - HOUR)
    page = words(admin_client.get("/nodes/alpha/n5/"))
    assert page.count("&lt;b&gt;bad DIMM") == 2
    assert "It was taken out of service on 18 Nov 11:00." in page
    assert "scontrol" not in page


def test_a_node_with_no_runs_says_so(killed, admin_client):
    assert "No run ended on a node of this name" in admin_client.get("/nodes/alpha/n9/").text


def test_the_filter_finds_a_node_inside_a_list_but_not_inside_a_name(history):
    wanted = [history.add(nodes, people=["ana"]) for nodes in ("c1", "c[1-2]", "b7,c1")]
    for nodes in ("c10", "c[10-12]", "xc1,c2", "c[01-02]"):
        history.add(nodes)
    history.store()
    assert sorted(job.job_id for job in ran_on(Job.objects.all(), "c1")) == wanted


def test_staff_are_told_of_a_suspect(cluster, killed, admin_user):
    [suspicion] = current_suspects(admin_user, [cluster])
    assert suspicion.url == "/nodes/alpha/n5/?period=30d"


def test_a_researcher_is_told_of_none(cluster, killed):
    assert current_suspects(User.objects.create(username="ana"), [cluster]) == []


def test_a_node_that_has_recovered_needs_nobody_today(cluster, history, killed, admin_user):
    history.add("n5", times=4)
    history.store()
    assert current_suspects(admin_user, [cluster]) == []


def test_a_killed_job_is_told_that_it_may_not_be_at_fault_and_of_nobody_else(killed):
    sentence = suspicion_about(killed).sentence
    assert sentence.startswith("This may not be your fault.")
    assert set(sentence.split()).isdisjoint(PEOPLE)


def test_that_holds_long_after(killed, clock):
    clock.shift(400 * DAY)
    assert suspicion_about(killed).node == "n5"


def test_a_job_that_failed_there_at_another_time_is_not_excused(history, killed):
    history.add("n5", times=10)
    job_id = history.add("n5", "FAILED", people=["ana"])
    history.store()
    assert suspicion_about(Job.objects.get(job_id=job_id)) is None


@pytest.mark.parametrize("url", ["/nodes/alpha/", "/nodes/alpha/n5/"])
def test_a_kept_survey_says_how_old_it_is(busy, admin_client, clock, url):
    clock.shift(300)
    assert "Prepared 5 min ago" in admin_client.get(url).text


def test_a_kept_survey_gives_what_a_fresh_one_does(busy, admin_client):
    kept = admin_client.get("/nodes/alpha/n5/").context["page"]
    Preparation.objects.all().delete()
    fresh = admin_client.get("/nodes/alpha/n5/").context["page"]
    assert fresh.prepared_at is None
    assert kept.verdict == fresh.verdict
    assert kept.evidence == fresh.evidence


def test_a_nodes_page_has_its_runs_after_only_the_list_was_surveyed(busy, admin_client):
    admin_client.get("/nodes/alpha/?period=all")
    page = admin_client.get("/nodes/alpha/n5/?period=all").context["page"]
    assert sum(person.tally.failed for person in page.evidence.people) == 12


def test_old_surveys_are_deleted(busy, admin_client, command, clock):
    admin_client.get("/nodes/alpha/?period=all")
    clock.shift(2 * MAX_AGE_SECONDS)
    command("poll")
    assert Preparation.objects.filter(question="node trials").count() == 1


def test_a_job_is_judged_by_the_kept_survey(busy, killed, django_assert_num_queries):
    with django_assert_num_queries(2):
        assert suspicion_about(killed).node == "n5"


@pytest.mark.parametrize(("url", "queries"), [("/nodes/alpha/", 9), ("/nodes/alpha/n5/", 16)])
def test_query_counts(busy, admin_client, django_assert_num_queries, url, queries):
    with django_assert_num_queries(queries):
        admin_client.get(url)
