from urllib.parse import parse_qs, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from jobs.models import User
from jobs.sources.records import Run
from reports.explore.dimensions import every_dimension
from reports.query.questions import MEASURES
from tests.reports.explore.reading import NOVEMBER, soup_of, table_of, words_of
from tests.reports.usage.cast import daily_runs
from tests.support.data import DAY, HOUR, run, store


def test_time_goes_across_with_totals_and_shares(two_months, admin_client):
    page = admin_client.get("/explore/?by=department,month&show=gpu_hours&where=nodes > 4")

    assert words_of(soup_of(page).h1) == "GPU-hours by department and month"
    assert table_of(page) == [
        ["Department", "Oct 2026 in part", "Nov 2026 in part", "All", "Share"],
        ["Physics", "48", "16", "64", "50%"],
        ["Fusion", "", "32", "32", "25%"],
        ["No label", "", "32", "32", "25%"],
        ["All", "48", "80", "128", ""],
    ]


def test_every_figure_of_every_dimension_opens_just_its_jobs(two_months, cluster, admin_client):
    cancelled = {"outcome": "fail", "cores": 0, "nodes": 0, "elapsed_seconds": 0, "gpus": 0}
    store(
        cluster,
        Run("6", NOVEMBER, "CANCELLED", until=NOVEMBER + 5, end=NOVEMBER + 5, **cancelled),
        run("7", start=NOVEMBER, seconds=30, gpus=None, name="bash", user="o'neil", qos='"a"\\'),
        run("8", "RUNNING", submit=NOVEMBER - DAY, eligible=NOVEMBER + 15 * DAY),
        run("9", start=NOVEMBER + 4 * DAY, submit=NOVEMBER, eligible=NOVEMBER + 4 * DAY - HOUR),
    )

    for name in every_dimension():
        question = {"by": name, "show": "runs", "where": "cores < 64 or gpus > 4", "period": "all"}
        links = soup_of(admin_client.get("/explore/", question)).select("table.answer td a")
        assert links[-1].text == "8", name
        for link in links:
            listed = admin_client.get(link["href"] + "&format=csv").getvalue().splitlines()
            assert len(listed) - 1 == int(link.text), link["href"]


def test_a_long_tail_is_folded_but_what_is_not_known_never_is(cluster, admin_client):
    store(cluster, *(run(str(n), user=f"u{n:02}", cores=n) for n in range(1, 31)))
    store(cluster, run("31", user="", cores=1, seconds=HOUR))

    page = admin_client.get("/explore/?by=user")

    lines = table_of(page)
    assert [line[:2] for line in (lines[1], *lines[-4:])] == [
        ["u30", "60"],
        ["u12", "24"],
        ["11 others", "132"],
        ["Not known", "1"],
        ["All", "931"],
    ]
    others = soup_of(page).select("tbody tr")[-2]
    assert admin_client.get(others.td.a["href"]).context["list"].totals.runs == 11
    assert len(table_of(admin_client.get("/explore/" + others.th.a["href"]))) == 33


def test_means_and_people_are_worked_out_again_for_a_total(cluster, admin_client):
    store(
        cluster,
        run("1", queue="a", cores=1, cpu=0.2),
        run("2", queue="b", cores=3, cpu=1),
        run("3", queue="b", cores=4, cpu=None),
    )

    page = admin_client.get("/explore/?by=queue&show=cpu_efficiency,people")

    assert table_of(page)[1:] == [
        ["b", "100% 43% measured", "1"],
        ["a", "20%", "1"],
        ["All", "80% 50% measured", "1"],
    ]


def test_each_group_is_compared_with_the_period_before(cluster, admin_client):
    store(cluster, *daily_runs("2026-09-01", 30), *daily_runs("2026-10-01", 31, cores=6))
    store(cluster, *daily_runs("2026-10-01", 5, user="ibis"))

    page = admin_client.get("/explore/?by=user&period=last-month")

    assert [line[:2] for line in table_of(page)[1:]] == [
        ["wren", "372 up 55%"],
        ["ibis", "40 up from none"],
        ["All", "412 up 72%"],
    ]
    assert "Changes are from 1 Sep 2026 to 30 Sep 2026" in page.text


def test_a_month_is_marked_where_the_records_or_the_period_cut_it(cluster, admin_client):
    store(cluster, *daily_runs("2026-08-20", 80))

    page = admin_client.get("/explore/?by=month&end=2026-10-15")

    months = [line[0] for line in table_of(page)[1:-1]]
    assert months == ["Aug 2026 in part", "Sep 2026", "Oct 2026 in part"]


def test_the_menu_finds_a_pbs_queues_runs_under_both_of_its_names(cluster, admin_client):
    store(cluster, run("1", queue="normal"), run("2", queue="normal-exec"), run("3"))
    normal = soup_of(admin_client.get("/explore/")).find("option", string="normal")

    page = admin_client.get("/explore/", {"show": "runs", "where": normal["value"]})

    assert table_of(page)[1:] == [["All", "2"]]


def test_cost_names_the_clusters_that_it_leaves_out(two_months, admin_client):
    page = admin_client.get("/explore/?show=cost,runs")

    assert "Cost leaves out the clusters that have no price: alpha." in page.text


def test_nothing_is_compared_with_a_period_that_lacks_records(cluster, admin_client):
    store(cluster, *daily_runs("2026-09-20", 42))

    page = admin_client.get("/explore/?period=last-month&show=core_hours")

    assert table_of(page)[1:] == [["All", "248"]]
    assert "Nothing is compared" in page.text


@pytest.mark.parametrize(
    ("question", "kind", "layout"),
    [
        ("by=department,month&show=core_hours", "bar", {"barmode": "stack"}),
        ("by=department,day&show=cpu_efficiency", "scatter", {}),
        ("by=department,month&show=people", "scatter", {}),
        ("by=queue,department&show=runs", "bar", {"barmode": "relative"}),
        ("by=queue,department&show=mean_wait_seconds", "bar", {"barmode": "group"}),
    ],
)
def test_only_sums_are_stacked(two_months, admin_client, question, kind, layout):
    [chart] = admin_client.get(f"/explore/?{question}").context["charts"]

    assert {trace["type"] for trace in chart.traces} == {kind}
    assert list(chart.lines) == ["Physics", "Fusion", "No label"]
    assert layout.items() <= chart.layout.items()


def test_every_measure_can_be_shown(two_months, admin_client):
    for name in MEASURES:
        assert admin_client.get(f"/explore/?by=month,cluster&show={name}").status_code == 200, name


def test_the_menus_make_one_address_and_show_it_again(two_months, admin_client):
    sent = {
        "show": ["gpu_hours", ""],
        "by": ["department", "month", ""],
        "where": ["", "department == 'Physics'", "nodes > 4", "gpus == 1 or gpus > 8"],
        "period": "year",
    }

    page = admin_client.get("/explore/", sent, follow=True)

    assert parse_qs(urlsplit(page.redirect_chain[0][0]).query) == {
        "by": ["department,month"],
        "show": ["gpu_hours"],
        "where": ["department == 'Physics' and nodes > 4 and (gpus == 1 or gpus > 8)"],
        "period": ["year"],
    }
    form = soup_of(page).select_one("form.question")
    chosen = [option.text for option in form.select("option[selected]")]
    assert chosen == ["GPU-hours", "Department", "Month", "Physics", "Over 4 nodes"]
    assert form.select_one("#condition")["value"] == "gpus == 1 or gpus > 8"
    assert table_of(page)[-1][-2] == "64"


def test_a_slip_in_the_condition_keeps_the_question(two_months, admin_client):
    page = admin_client.get("/explore/", {"by": "role", "where": "gpu_job and nodez > 4"})

    assert page.status_code == 400
    assert "At character 13: there is no variable nodez. Did you mean nodes?" in page.text
    assert soup_of(page).select_one("#condition")["value"] == "gpu_job and nodez > 4"


def test_a_groups_name_opens_a_closer_look(two_months, admin_client):
    page = admin_client.get("/explore/?by=department&show=runs&period=all")

    closer = admin_client.get("/explore/" + soup_of(page).find("a", string="Physics")["href"])

    assert table_of(closer)[:2] == [["Account", "Runs", "Share"], ["astro", "3", "100%"]]


def test_the_share_without_a_program_is_said(two_months, admin_client):
    page = admin_client.get("/explore/?by=program&show=runs&period=all")

    assert "The program is not known for 40% of this" in page.text


def test_the_csv_has_every_row_unfolded(two_months, admin_client):
    download = admin_client.get("/explore/?by=department,month&show=gpu_hours&format=csv")

    assert download.getvalue().decode("utf-8-sig").splitlines() == [
        "department,month,gpu_hours",
        ",2026-11,32.0",
        "Fusion,2026-11,32.0",
        "Physics,2026-10,48.0",
        "Physics,2026-11,18.0",
    ]


def test_a_researchers_menus_and_answer_hold_nobody_elses_names(two_months, client):
    client.force_login(User.objects.create(username="wren"))

    page = client.get("/explore/?by=role,department&period=all")

    assert "Only the jobs that you may see" in page.text
    assert [
        word for word in ("Whistleblower", "Fusion", "plasma", "owl") if word in page.text
    ] == []
    assert soup_of(page).select_one("[aria-label=Role] option:last-child").text == "Student"
    assert "Only the jobs" not in client.get("/explore/?by=queue").text


@pytest.mark.parametrize(
    ("path", "entry"), [("/explore/", "Cluster"), ("/groups/explore/", "Groups")]
)
def test_it_opens_on_ready_questions_that_never_read_the_runs(
    two_months, admin_client, path, entry
):
    start = soup_of(admin_client.get(path))

    assert [link.text for link in start.select("header [aria-current]")] == [entry, "Explore"]
    ready = start.select("a.saving")
    assert words_of(ready[0].b) == "Which department used the most, month by month?"
    for link in ready:
        with CaptureQueriesContext(connection) as queries:
            page = admin_client.get(path + link["href"])
        assert table_of(page), link["href"]
        sums = [query["sql"] for query in queries if "SUM(" in query["sql"]]
        assert sums
        assert not any('"jobs_job"' in sql for sql in sums), link["href"]
