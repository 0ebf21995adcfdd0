from datetime import UTC, datetime

import pytest

from jobs.models import CapacityEvent
from jobs.sources.records import EventKind, EventLine
from tests.reports.usage.cast import ALL_OCTOBER, FIRST_DAY, OCTOBER, capacity, daily_runs, rows
from tests.support.data import DAY, HOUR, run, store


def hours(command, *arguments):
    [row] = rows(command, "usage", "utilization", *arguments)
    return {key: value / HOUR for key, value in row.items() if isinstance(value, int)}


def test_without_a_capacity_only_the_allocated_time_is_known(cluster, command):
    store(cluster, run(start=OCTOBER + HOUR, cpu=None))

    assert hours(command, *FIRST_DAY) == {"allocated": 8}


def test_without_a_capacity_nobody_has_a_share_of_it(cluster, command):
    store(cluster, run(start=OCTOBER + HOUR))

    [row] = rows(command, "usage", "user-by-account", *FIRST_DAY)

    assert row["share"] is None


@pytest.fixture
def node_down_into_maintenance(cluster):
    maintenance = (OCTOBER + 4 * HOUR, OCTOBER + 6 * HOUR)
    store(
        cluster,
        run(start=OCTOBER + HOUR, eligible=OCTOBER, cpu=0.5),
        capacity(cpu=10, node=2),
        EventLine(EventKind.DOWN, "c1", OCTOBER, OCTOBER + 5 * HOUR, {"cpu": 5, "node": 1}),
        EventLine(EventKind.PLANNED_DOWN, "reservation 1", *maintenance, {"cpu": 10}, "c[1-2]"),
    )


def test_the_parts_add_up_to_what_was_reported(node_down_into_maintenance, command):
    assert hours(command, *FIRST_DAY) == {
        "allocated": 8,
        "down": 20,
        "planned_down": 20,
        "planned": 4,
        "idle": 188,
        "not_recorded": 0,
        "reported": 240,
        "measured": 8,
        "used": 4,
    }


def test_a_node_that_is_down_in_maintenance_is_planned_down(node_down_into_maintenance, command):
    node_hours = hours(command, *FIRST_DAY, "--tres=node")

    assert node_hours["down"] == 4
    assert node_hours["planned_down"] == 1


def test_a_long_queue_on_one_day_takes_nothing_from_the_idle_time_of_others(cluster, command):
    queued = [run(str(n), start=OCTOBER + DAY, eligible=OCTOBER, seconds=60) for n in range(2)]
    huge = run("9", start=OCTOBER + DAY, eligible=OCTOBER, seconds=0, cores=5000)
    store(cluster, capacity(cpu=10), huge, *queued, *daily_runs("2025-10-03", 29))

    each_day = [
        hours(command, f"--start=2025-10-{day:02}", f"--end=2025-10-{day + 1:02}")["idle"]
        for day in range(1, 31)
    ]
    month = hours(command, "--start=2025-10-01", "--end=2025-10-31")

    assert each_day[0] == 0
    assert month["idle"] == pytest.approx(sum(each_day))
    assert month["idle"] > 28 * 230


def test_time_without_records_is_not_idle(cluster, command):
    store(cluster, capacity(cpu=10), run(start=OCTOBER + HOUR, eligible=OCTOBER + HOUR))

    month = hours(command, *ALL_OCTOBER)

    assert month["idle"] == 240 - 8
    assert month["not_recorded"] == 30 * 240


def test_the_command_warns_of_time_without_records(cluster, command):
    store(cluster, run(start=OCTOBER + HOUR))

    command("usage", "utilization", *ALL_OCTOBER)

    assert "recorded only for 1 Oct 2025" in command.errors.getvalue()


def test_an_idle_gpu_is_not_said_to_have_nothing_waiting(cluster, admin_client):
    store(cluster, capacity(**{"cpu": 10, "gres/gpu": 2}), run(start=OCTOBER + HOUR, gpus=1))

    page = admin_client.get("/usage/?report=utilization&tres=gres/gpu&period=all")

    assert "whether or not jobs were waiting" in page.text


def test_capacity_entered_by_hand_replaces_the_entry_before(cluster, command):
    midnight = datetime(2025, 10, 1, tzinfo=UTC)
    CapacityEvent.objects.create(cluster=cluster, start=midnight, cores=10)
    CapacityEvent.objects.create(cluster=cluster, start=midnight.replace(hour=12), cores=20)

    assert hours(command, *FIRST_DAY)["reported"] == 360


def test_an_older_listing_never_reopens_an_event(cluster):
    store(cluster, EventLine(EventKind.DOWN, "c1", OCTOBER, OCTOBER + 5, {"cpu": 5}))
    store(cluster, EventLine(EventKind.DOWN, "c1", OCTOBER, None, {"cpu": 5}))

    assert CapacityEvent.objects.get().end.timestamp() == OCTOBER + 5


def test_a_moved_reservation_counts_once(cluster):
    for start in (OCTOBER, OCTOBER + 2 * HOUR):
        end = start + 10 * HOUR
        store(cluster, EventLine(EventKind.PLANNED_DOWN, "reservation 1", start, end, {"cpu": 1}))

    assert CapacityEvent.objects.get().start.timestamp() == OCTOBER + 2 * HOUR
