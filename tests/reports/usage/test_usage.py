import json
from datetime import UTC, date, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.models import CapacityEvent, Job, User
from jobs.sources.records import AssociationLine, EventKind, EventLine
from reports.periods import Period
from reports.usage.group import Group
from reports.usage.sums import PeriodSums
from tests.support.data import DATA, DAY, HOUR, run, store

OCTOBER = 1759276800
FIRST_DAY = ["--start", "2025-10-01", "--end", "2025-10-02"]


def rows(command, *arguments):
    return json.loads(command(*arguments, "--format", "json"))


def account(name, parent):
    return AssociationLine(name, "", "", parent)


def test_parents_are_summed_in_todays_tree(cluster, command):
    store(cluster, account("science", "root"), account("astro", "science"), account("arts", "root"))
    store(
        cluster,
        run("1", start=OCTOBER, wckey="a"),
        run("2", start=OCTOBER, account="science", user="heron", wckey="*a"),
    )

    def report(name, key="account"):
        return [
            (row[key], row["user"], row["seconds"] / HOUR)
            for row in rows(command, "usage", name, *FIRST_DAY)
        ]

    assert report("account-by-user") == [
        ("root", None, 16),
        ("science", None, 16),
        ("science", "heron", 8),
        ("astro", None, 8),
        ("astro", "wren", 8),
    ]
    assert report("user-by-account") == [("astro", "wren", 8), ("science", "heron", 8)]
    assert report("wckey-by-user", "wckey") == [
        ("*a", None, 8),
        ("*a", "heron", 8),
        ("a", None, 8),
        ("a", "wren", 8),
    ]
    store(cluster, account("astro", "arts"))
    assert {("arts", None, 8), ("science", None, 8)} < set(report("account-by-user"))
    assert "Core-hours" in command("usage", "user-by-wckey")


@given(
    st.lists(
        st.integers(OCTOBER - 40 * DAY, OCTOBER + 80 * DAY), min_size=2, max_size=2, unique=True
    )
)
def test_any_period_is_exact(cluster, edges):
    if not Job.objects.exists():
        cluster.timezone = "America/New_York"
        cluster.save()
        store(
            cluster,
            *(
                run(str(n), start=OCTOBER + (n - 4) * 700_001, seconds=n**3 * 9973)
                for n in range(1, 9)
            ),
        )
    since, before = sorted(edges)
    period = Period(*(datetime.fromtimestamp(edge, UTC) for edge in (since, before)))
    clipped = sum(
        4 * max(min(job.end, before) - max(job.start, since), 0) for job in Job.objects.all()
    )
    assert PeriodSums(cluster, period).total()["core_seconds"] == clipped


def test_utilisation(cluster, command):
    store(cluster, run(start=OCTOBER + HOUR, eligible=OCTOBER, cpu=0.5))
    [unknown] = rows(command, "usage", "utilization", *FIRST_DAY)
    assert (unknown["allocated"], unknown["reported"], unknown["idle"]) == (8 * HOUR, None, None)
    assert rows(command, "usage", "user-by-account", *FIRST_DAY)[0]["share"] is None
    store(
        cluster,
        EventLine(EventKind.CAPACITY, "", OCTOBER - DAY, None, {"cpu": 10, "node": 2}),
        EventLine(EventKind.DOWN, "c1", OCTOBER, OCTOBER + 3 * HOUR, {"cpu": 5, "node": 1}),
        EventLine(
            EventKind.PLANNED_DOWN,
            "reservation 1",
            OCTOBER + 2 * HOUR,
            OCTOBER + 4 * HOUR,
            {"cpu": 10},
            "c[1-2]",
        ),
    )
    [row] = rows(command, "usage", "utilization", *FIRST_DAY)
    hours = {key: value / HOUR for key, value in row.items() if isinstance(value, int)}
    assert [
        (r["down"], r["planned_down"])
        for r in rows(command, "usage", "utilization", *FIRST_DAY, "--tres=node")
    ] == [(2 * HOUR, HOUR)]
    assert hours == {
        "allocated": 8,
        "down": 10,
        "planned_down": 20,
        "planned": 4,
        "idle": 198,
        "reported": 240,
        "measured": 8,
        "used": 4,
    }


def test_capacity_entered_by_hand_replaces_the_entry_before(cluster, command):
    for hour, cores in ((0, 10), (12, 20)):
        CapacityEvent.objects.create(
            cluster=cluster, start=datetime(2025, 10, 1, hour, tzinfo=UTC), cores=cores
        )
    assert rows(command, "usage", "utilization", *FIRST_DAY)[0]["reported"] == 360 * HOUR


def test_an_older_listing_never_reopens_an_event(cluster):
    for end in (OCTOBER + 5, None):
        store(cluster, EventLine(EventKind.DOWN, "c1", OCTOBER, end, {"cpu": 5}))
    assert CapacityEvent.objects.get().end.timestamp() == OCTOBER + 5


def test_grid_engine_outcomes_agree_with_wyntonquery(command):
    command("ingest", DATA / "grid-engine/accounting")
    cells = {(row["outcome"], row["group"]): row for row in rows(command, "outcomes")}
    assert [group for outcome, group in cells if outcome == "fail"] == ["all", "0", "10", "19"]
    assert [
        cells[outcome, "19"]["cpu_seconds"]
        for outcome in ("success", "fail", "exceeded_time_limit")
    ] == pytest.approx([6.732113, 2.050885, 1.026906])
    assert cells["exceeded_time_limit", "all"]["fraction"] == pytest.approx(0.0935716474)


def test_slurm_outcomes_band_priorities_and_keep_unknown_apart_from_zero(cluster, command):
    store(
        cluster,
        run("1", priority=3100, cpu=1),
        run("2", "TIMEOUT", priority=3900, cpu=0.25),
        run("3", "RUNNING", priority=3000),
    )
    store(cluster, run("4", "FAILED", priority=12000, cpu=None), run("5", "RESIZING", priority=1))
    cells = {
        (row["outcome"], row["group"]): (row["cpu_seconds"], row["fraction"])
        for row in rows(command, "outcomes", "--by", "priority")
    }
    assert (
        cells["fail", "3000-3999"] == cells["exceeded_time_limit", "3000-3999"] == (2 * HOUR, 0.2)
    )
    assert (cells["fail", "10000-19999"], len(cells)) == ((None, None), 9)
    assert {row["group"] for row in rows(command, "outcomes")} == {"all", "normal"}


@pytest.mark.parametrize(
    ("preset", "dates"),
    [
        ("30d", "17 Jan 2026 to 15 Feb 2026"),
        ("last-month", "1 Jan 2026 to 31 Jan 2026"),
        ("last-quarter", "1 Oct 2025 to 31 Dec 2025"),
        ("year", "1 Jan 2026 to 15 Feb 2026"),
    ],
)
def test_presets(preset, dates):
    assert Period.named(preset, date(2026, 2, 15)).dates == dates


def test_a_moved_reservation_counts_once(cluster):
    for hours in (0, 2):
        start = OCTOBER + hours * HOUR
        store(
            cluster,
            EventLine(
                EventKind.PLANNED_DOWN, "reservation 1", start, start + 10 * HOUR, {"cpu": 1}
            ),
        )
    assert CapacityEvent.objects.get().start.timestamp() == OCTOBER + 2 * HOUR


def test_a_month_is_compared_with_the_month_before_once_the_records_cover_it(cluster):
    november = Period.of_days(date(2025, 11, 1), date(2025, 12, 1))
    assert november.previous().dates == "1 Oct 2025 to 31 Oct 2025"
    store(cluster, run("1", start=OCTOBER + 20 * DAY))
    assert Group(User.operator(), cluster, "astro", november).comparison is None
    store(cluster, run("2", start=OCTOBER + HOUR))
    assert Group(User.operator(), cluster, "astro", november).previous["runs"] == 2


def test_whoever_ran_only_in_the_days_taken_off_a_month_is_not_listed(cluster, command):
    store(cluster, run("1", start=OCTOBER + HOUR, user="early"), run("2", start=OCTOBER + 9 * DAY))
    found = rows(
        command, "usage", "user-by-account", "--start", "2025-10-03", "--end", "2025-10-29"
    )
    assert [(row["user"], row["hours"]) for row in found] == [("wren", 8)]
