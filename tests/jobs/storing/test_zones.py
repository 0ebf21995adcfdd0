"""Runs that were read in local time, and a cluster whose zone is corrected."""

from datetime import date

import pytest

from jobs.models import Cluster, DailyUsage, Job, JobSeries, Queue, Rate
from tests.support.data import DAY, HOUR, read, run, store

HEADER = "JobID|State|Submit|Start|End|AllocCPUS\n"
BERLIN = "Europe/Berlin"
FOURTH_OF_OCTOBER_2024 = 20000 * DAY


@pytest.mark.parametrize("epoch_comes_first", [False, True])
@pytest.mark.parametrize(("submit", "submit_epoch"), [("02:10", 1761441000), ("01:30", 1761435000)])
def test_local_times_in_the_repeated_hour_yield_to_epoch_seconds(
    db, epoch_comes_first, submit, submit_epoch
):
    cluster = Cluster.objects.create(name="alpha", timezone=BERLIN)
    rows = [
        f"1|COMPLETED|2025-10-26T{submit}:00|2025-10-26T02:15:00|2025-10-26T02:45:00|4",
        f"1|COMPLETED|{submit_epoch}|1761441300|1761443100|4",
    ]
    if epoch_comes_first:
        rows.reverse()
    for row in rows:
        store(cluster, *read(HEADER + row, BERLIN))
    times = Job.objects.values("submit", "start", "end").get()
    assert times == {"submit": submit_epoch, "start": 1761441300, "end": 1761443100}


@pytest.fixture
def misread(command, tmp_path):
    """A file that was loaded as UTC. Moved to Berlin, one run of job 1 takes the other's key."""
    dump = tmp_path / "jobs.txt"
    dump.write_text(
        HEADER
        + "2|COMPLETED|2025-02-10T08:50:00Z|1739178000|1739181600|1\n"
        + "1|COMPLETED|2025-02-10T08:00:00|2025-02-10T08:00:00|2025-02-10T08:30:00|4\n"
        + "1|COMPLETED|2025-02-10T09:00:00|2025-02-10T09:00:00|2025-02-10T09:30:00|4\n"
    )
    command("ingest", dump, "--cluster", "alpha", "--timezone", "UTC")
    return dump


def test_correcting_the_zone_moves_only_the_runs_that_were_read_in_local_time(misread, command):
    command("cluster", "alpha", "--timezone", BERLIN)
    starts = Job.objects.order_by("start").values_list("start", flat=True)
    assert list(starts) == [1739170800, 1739174400, 1739178000]


def test_loading_again_in_the_right_zone_stores_nothing_twice(misread, command):
    assert command("ingest", misread, "--timezone", BERLIN).startswith("0 new, 0 changed")
    assert DailyUsage.objects.get().core_seconds == 5 * HOUR


def test_a_moved_run_keeps_its_primary_key_and_its_charts(misread, command):
    job = Job.objects.earliest("start")
    JobSeries.objects.create(job=job, series={})
    command("cluster", "alpha", "--timezone", BERLIN)
    assert JobSeries.objects.get(job=job.pk).job.start == job.start - HOUR


@pytest.mark.parametrize(
    "times",
    [
        "2025-10-26T01:00:00|2025-10-26T02:30:00|2025-10-26T04:00:00|01:30:00",
        "2026-03-29T01:00:00|2026-03-29T01:00:00|2026-03-29T04:00:00|02:00:00",
    ],
)
def test_a_corrected_zone_gives_what_a_fresh_load_would_across_a_clock_change(
    cluster, command, times
):
    text = f"JobID|State|Submit|Start|End|Elapsed\n1|COMPLETED|{times}"
    store(cluster, *read(text))
    command("cluster", "alpha", "--timezone", BERLIN)
    [fresh] = read(text, BERLIN)
    moved = Job.objects.values("start", "end", "suspended_seconds").get()
    assert moved == {"start": fresh.start, "end": fresh.end, "suspended_seconds": 0}


def test_a_change_of_zone_sums_everything_again(cluster, command):
    store(cluster, run(start=FOURTH_OF_OCTOBER_2024 + HOUR))
    command("cluster", "alpha", "--timezone", "America/Los_Angeles")
    assert DailyUsage.objects.get().day == date(2024, 10, 3)


def test_a_run_that_now_starts_before_a_rate_loses_it(cluster, command):
    queue = Queue.objects.create(cluster=cluster, name="cpu")
    Rate.objects.create(queue=queue, rate=3, valid_from=date(2024, 10, 4))
    store(cluster, run(start=FOURTH_OF_OCTOBER_2024 + HOUR))
    command("cluster", "alpha", "--timezone", "America/Los_Angeles")
    assert Job.objects.get().charge_micro_su == 8_000_000


def test_a_link_to_a_run_outlasts_a_correction_of_the_zone(cluster, command, admin_client):
    store(cluster, run(read_in_zone="UTC"))
    link = Job.objects.get().get_absolute_url()
    command("cluster", "alpha", "--timezone", BERLIN)
    assert admin_client.get(link).status_code == 200
