"""Outside the times that have job records, nothing is idle, zero or down."""

import pytest

from jobs.models import Cluster, Poll, User
from reports.coverage.recorded import Coverage
from reports.periods import Period, today
from reports.usage.cluster import ClusterUse
from reports.usage.group import Group
from tests.reports.usage.cast import OCTOBER, capacity, daily_runs, days
from tests.support.data import DAY, HOUR, NOW, run, store

ALL_OCTOBER = days("2025-10-01", "2025-11-01")
ALL_NOVEMBER = days("2025-11-01", "2025-12-01")


def comparison(cluster, period):
    return Group(User.operator(), cluster, "astro", period).comparison


def test_a_missing_file_leaves_a_gap(cluster):
    store(cluster, *daily_runs("2025-10-01", 5), *daily_runs("2025-10-20", 12))

    assert Coverage(cluster).dates_in(ALL_OCTOBER) == [
        "1 Oct 2025 to 5 Oct 2025",
        "20 Oct 2025 to 31 Oct 2025",
    ]


def test_a_quiet_weekend_is_no_gap(cluster):
    store(cluster, *daily_runs("2025-10-01", 3), *daily_runs("2025-10-06", 26))

    assert not Coverage(cluster).is_partial(ALL_OCTOBER)


def test_a_long_job_that_began_before_a_dump_does_not_stretch_it(cluster):
    day_of_dump = OCTOBER + 20 * DAY
    short_runs = [run(str(n), start=day_of_dump + HOUR) for n in range(20)]
    store(cluster, run("99", start=OCTOBER + HOUR, seconds=20 * DAY + 5 * HOUR), *short_runs)

    assert Coverage(cluster).dates_in(ALL_OCTOBER) == ["21 Oct 2025"]


def test_a_poll_that_finds_no_jobs_covers_its_time(cluster):
    store(cluster, run(start=NOW - 40 * DAY))
    Cluster.objects.update(polls_slurm=True)
    Poll.objects.create(cluster=cluster, source="jobs", interval_seconds=120, succeeded_at=NOW)
    cluster.refresh_from_db()

    assert not Coverage(cluster).is_partial(Period.named("30d", today([cluster])))


def test_the_share_held_is_of_the_recorded_time(cluster):
    store(cluster, capacity(cpu=10), *daily_runs("2025-10-01", 3, seconds=6 * HOUR))

    assert ClusterUse(cluster, ALL_OCTOBER).share_of_cores_held == 0.1


@pytest.mark.parametrize(
    "url",
    [
        "/",
        "/people/wren/",
        "/groups/",
        "/groups/alpha/astro/",
        "/clusters/alpha/",
        "/usage/",
        "/outcomes/",
        "/demand/alpha/",
    ],
)
def test_a_page_says_when_its_period_is_partly_covered(cluster, admin_client, url):
    store(cluster, *daily_runs("2025-10-01", 3))

    page = admin_client.get(url, ALL_OCTOBER.parameters)

    assert "are recorded only for 1 Oct 2025 to 3 Oct 2025" in page.text


def test_a_month_is_not_compared_with_one_that_is_partly_recorded(cluster):
    store(cluster, *daily_runs("2025-10-20", 42))

    assert comparison(cluster, ALL_NOVEMBER) is None


def test_a_whole_month_is_compared_with_the_whole_month_before(cluster):
    store(cluster, *daily_runs("2025-10-01", 61))

    assert comparison(cluster, ALL_NOVEMBER).core_hours == pytest.approx(-1 / 31)


def test_an_unfinished_month_is_compared_with_the_same_days_of_the_month_before(cluster):
    store(cluster, *daily_runs("2025-10-01", 31 + 10))

    found = comparison(cluster, ALL_NOVEMBER)

    assert found.period_before.dates == "1 Oct 2025 to 10 Oct 2025"
    assert found.core_hours == 0


def test_steady_use_shows_no_change_at_noon(cluster):
    store(cluster, run(state="RUNNING", start=NOW - 20 * DAY, seconds=20 * DAY))
    cluster.loaded_at = NOW

    week = comparison(cluster, Period.named("7d", today([cluster])))

    assert week.core_hours == pytest.approx(0)


def test_a_chart_leaves_today_blank(cluster, admin_client):
    store(cluster, run(state="RUNNING", start=NOW - 20 * DAY, seconds=20 * DAY, cpu=1))

    chart = admin_client.get("/clusters/alpha/?period=7d").context["charts"][0]

    assert chart.lines["Used"] == [96, 96, 96, 96, 96, 96, None]
