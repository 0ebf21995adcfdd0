import pytest

from tests.reports.usage.cast import OCTOBER, rows
from tests.support.data import DATA, HOUR, run, store


def cells(command, *arguments):
    return {(row["outcome"], row["group"]): row for row in rows(command, "outcomes", *arguments)}


def test_grid_engine_outcomes_agree_with_wyntonquery(command):
    command("ingest", DATA / "grid-engine/accounting")

    found = cells(command)

    assert [group for outcome, group in found if outcome == "fail"] == ["all", "0", "10", "19"]
    assert found["success", "19"]["cpu_seconds"] == pytest.approx(6.732113)
    assert found["fail", "19"]["cpu_seconds"] == pytest.approx(2.050885)
    assert found["exceeded_time_limit", "19"]["cpu_seconds"] == pytest.approx(1.026906)
    assert found["exceeded_time_limit", "all"]["fraction"] == pytest.approx(0.0935716474)


@pytest.mark.parametrize("url", ["/outcomes/", "/clusters/old/"])
def test_grid_engine_pages_say_why_the_job_list_has_more_failures(command, admin_client, url):
    command("ingest", DATA / "grid-engine/accounting", "--cluster", "old")

    page = admin_client.get(url, {"period": "all"})

    assert "is a success here, and Failed in the job list" in page.text


@pytest.fixture
def slurm_runs(cluster):
    store(
        cluster,
        run("1", start=OCTOBER, priority=3100, cpu=1),
        run("2", "TIMEOUT", start=OCTOBER, priority=3900, cpu=0.25),
        run("3", "RUNNING", start=OCTOBER, priority=3000),
        run("4", "FAILED", start=OCTOBER, priority=12000, cpu=None),
        run("5", "RESIZING", start=OCTOBER, priority=1),
    )


def test_slurm_priorities_are_banded(slurm_runs, command):
    groups = {group for _, group in cells(command, "--by=priority")}

    assert groups == {"all", "3000-3999", "10000-19999"}


def test_slurm_runs_are_grouped_by_qos_unless_asked(slurm_runs, command):
    assert {group for _, group in cells(command)} == {"all", "normal"}


@pytest.mark.parametrize("outcome", ["fail", "exceeded_time_limit"])
def test_a_timeout_is_both_a_failure_and_over_the_limit(slurm_runs, command, outcome):
    cell = cells(command, "--by=priority")[outcome, "3000-3999"]

    assert cell["cpu_seconds"] == 2 * HOUR
    assert cell["fraction"] == 0.2


def test_cpu_time_that_nobody_measured_is_not_zero(slurm_runs, command):
    assert cells(command, "--by=priority")["fail", "10000-19999"]["cpu_seconds"] is None


def test_some_hours_of_a_day_give_what_the_day_gives_for_the_same_runs(slurm_runs, command):
    some_hours = cells(
        command, "--by=priority", "--start=2025-10-01T01:00", "--end=2025-10-01T03:00"
    )

    assert some_hours == cells(command, "--by=priority")
