import html
from urllib.parse import urljoin

import pytest
from bs4 import BeautifulSoup

from jobs.models import Cluster, ClusterLogin, Lead, User
from jobs.sources.records import AssociationLine
from reports.advice.preparing import MANY_RUNS
from tests.reports.usage.cast import account
from tests.support.data import DAY, NOW, run, store


@pytest.fixture
def wren(cluster, client):
    user = User.objects.create(username="wren")
    client.force_login(user)
    return user


def test_a_lead_with_no_jobs_lands_on_their_group(cluster, client, wren):
    store(cluster, run(user="ibis"))
    Lead.objects.create(user=wren, account=cluster.accounts.get(name="astro"))

    assert client.get("/").url == "/groups/alpha/astro/"


def test_a_lead_with_jobs_lands_on_their_overview(cluster, client, wren):
    store(cluster, run())
    Lead.objects.create(user=wren, account=cluster.accounts.get(name="astro"))

    assert "Your overview" in client.get("/").text


def test_a_persons_page_follows_the_period_and_the_cluster(cluster, admin_client):
    beta = Cluster.objects.create(name="beta", timezone="UTC")
    store(cluster, run("1"), run("2", start=NOW - 20 * DAY))
    store(beta, run("3"))

    page = admin_client.get("/people/wren/?period=7d&cluster=alpha")

    assert page.context["report"].totals.core_hours == 8


def test_a_portal_user_is_found_under_their_cluster_login(cluster, admin_client):
    store(cluster, run())
    user = User.objects.create(username="w.jones")
    ClusterLogin.objects.create(user=user, cluster=cluster, login="wren")

    assert admin_client.get("/people/w.jones/").context["report"].totals.core_hours == 8


def test_a_login_is_found_where_users_are_not_matched_by_name(cluster, admin_client):
    store(cluster, run())
    Cluster.objects.update(match_users_by_name=False)

    assert admin_client.get("/people/wren/").context["report"].totals.core_hours == 8


def test_totals_that_were_all_measured_do_not_say_so(cluster, client, wren):
    store(cluster, run())

    assert "known for" not in client.get("/").text


def test_totals_say_how_much_of_the_time_was_measured(cluster, client, wren):
    store(cluster, run("1"), run("2", cpu=None))

    assert "known for 50% of the time" in client.get("/").text


def test_your_part_never_lists_other_people(cluster, client, wren):
    Cluster.objects.update(members_see_totals=True)
    store(cluster, account("lab", "astro"), run("1"), run("2", user="ibis", account="lab"))
    store(cluster, AssociationLine("astro", "wren", queue="", parent=""))
    Lead.objects.create(user=wren, account=cluster.accounts.get(name="lab"))

    page = client.get("/groups/alpha/astro/").text

    assert "ibis" in page
    assert "Your part" not in page


def test_a_large_group_can_be_shown_whole_for_printing(cluster, admin_client):
    store(cluster, *(run(str(n), user=f"user{n}") for n in range(101)))

    assert len(admin_client.get("/groups/alpha/astro/").context["members"]) == 100
    assert len(admin_client.get("/groups/alpha/astro/?all=1").context["members"]) == 101


def test_the_overview_lists_the_latest_pipeline_runs(cluster, client, wren):
    store(cluster, run(name="nf-ALIGN_(1)", work_dir=f"/scratch/rnaseq/work/ab/{'c' * 30}"))

    [pipeline_run] = client.get("/").context["report"].pipeline_runs

    assert pipeline_run.url in html.unescape(client.get("/").text)


@pytest.mark.parametrize(
    ("sort", "names"),
    [
        ("name", ["ibis", "kite", "wren"]),
        ("-service_units", ["kite", "wren", "ibis"]),
        ("cpu_efficiency", ["wren", "ibis", "kite"]),
        ("-cpu_efficiency", ["ibis", "wren", "kite"]),
    ],
)
def test_members_are_sorted_with_the_unmeasured_last(cluster, admin_client, sort, names):
    store(
        cluster,
        run("1", cores=4, cpu=0.2),
        run("2", cores=1, cpu=0.8, user="ibis"),
        run("3", cores=8, cpu=None, user="kite"),
    )

    page = admin_client.get("/groups/alpha/astro/", {"sort": sort})

    assert [line.name for line in page.context["members"]] == names


def test_savings_that_take_long_to_work_out_load_after_the_page(cluster, client, wren):
    store(cluster, *(run(str(n), cores=8, cpu=0.1, peak_gib=1) for n in range(MANY_RUNS + 1)))
    Lead.objects.create(user=wren, account=cluster.accounts.get(name="astro"))

    for url in ("/?period=90d", "/groups/alpha/astro/?period=90d"):
        page = BeautifulSoup(client.get(url).text, "html.parser")
        panel_url = page.select_one("[hx-get*=savings]")["hx-get"]
        panel = client.get(urljoin(url, panel_url), headers={"HX-Request": "true"})

        assert page.select(".saving") == []
        assert "was avoidable" in panel.text
