"""Polling sacct: what is asked, and that no failure loses a run."""

import os
import re
import signal
from datetime import UTC, datetime
from itertools import pairwise

import pytest
from django.core.management import CommandError

from jobs.models import Job, Poll
from tests.support.data import DAY, NOW
from tests.support.stand_ins import TWO_RUNS

NO_RUNS = f"{TWO_RUNS} | head -n 1"


def near(moment):
    return pytest.approx(moment, abs=60)


def windows(calls):
    """Return the start and end of each window that sacct answered for."""
    completed = [call for call in calls if "--state=CA" in call]
    return [tuple(map(int, re.findall(r"uts(\d+)", call))) for call in completed]


def day_of(moment):
    return datetime.fromtimestamp(moment, UTC).isoformat()


def test_it_asks_only_for_the_fields_that_sacct_knows(stand_ins, poll_once):
    stand_ins.add("sacct", TWO_RUNS)
    assert poll_once("jobs").message.startswith("2 new")
    asked = stand_ins.calls()[-1].partition("--format=")[2]
    assert set(asked.split(",")) == {"JobID", "JobName", "State", "Submit", "Start", "End"}


def test_each_window_overlaps_the_one_before(stand_ins, poll_once, clock):
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("jobs")
    clock.shift(120)
    poll_once("jobs")
    (_, first_end), (second_start, _) = windows(stand_ins.calls())
    assert first_end - second_start == 600


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sleep 60", "gave no answer in 1 s"),
        (f"{TWO_RUNS} | head -3; exit 1", "exit 1"),
        (f"{TWO_RUNS} | head -3; kill -9 $$", "exit -9"),
        (f"{TWO_RUNS} | head -c 700", "record"),
        (f"{NO_RUNS}; echo 'sacct: error: Problem talking to the database' >&2", "the database"),
        (f"{NO_RUNS}; echo 'sacct: error: Socket timed out on send/recv operation' >&2", "timed"),
        (f"{NO_RUNS}; echo 'sacct: error: Munge encode failed: Socket error' >&2", "Munge"),
    ],
    ids=["hung", "failed", "killed", "cut", "database", "socket", "munge"],
)
def test_a_failing_sacct_loses_nothing(stand_ins, poll_once, settings, body, cause):
    settings.COMMAND_TIMEOUT_SECONDS = 1
    stand_ins.add("sacct", body)
    assert cause in poll_once("jobs").message
    assert not Job.objects.exists()
    assert Poll.objects.get(source="jobs").cursor["since"] == near(NOW - DAY)

    settings.COMMAND_TIMEOUT_SECONDS = 60
    stand_ins.add("sacct", TWO_RUNS)
    assert not poll_once("jobs").is_failure
    assert Job.objects.count() == 2


@pytest.mark.parametrize(
    "warning",
    [
        "sacct: error: Ignoring ControlMachine since SlurmctldHost is set.",
        'sacct: error: The option "JobCredentialPrivateKey" is defunct, please remove it.',
        "sacct: warning: something that no release has said yet",
    ],
)
def test_a_harmless_complaint_is_kept_and_stops_nothing(stand_ins, poll_once, warning):
    stand_ins.add("sacct", f"echo '{warning}' >&2; {TWO_RUNS}")
    assert poll_once("jobs").message.startswith("2 new")
    assert Poll.objects.get(source="jobs").warning == warning


def test_a_login_banner_is_no_complaint(stand_ins, poll_once):
    stand_ins.add("sacct", f"echo 'Report any error to the database team.' >&2; {TWO_RUNS}")
    assert not poll_once("jobs").is_failure
    assert Poll.objects.get(source="jobs").warning == ""


@pytest.mark.parametrize(("then", "outcome"), [(TWO_RUNS, "2 new"), ("sleep 60", "no answer")])
def test_a_detached_child_is_not_waited_for(
    stand_ins, poll_once, settings, tmp_path, then, outcome
):
    settings.COMMAND_TIMEOUT_SECONDS = 3
    children = tmp_path / "children"
    stand_ins.add("sacct", f"setsid sleep 300 & echo $! >> {children}; {then}")
    assert outcome in poll_once("jobs").message
    for pid in children.read_text().split():
        # This raises if the child has ended, as it would have if it had been waited for.
        os.kill(int(pid), signal.SIGKILL)


def test_after_an_outage_the_window_stays_open_for_late_records(stand_ins, poll_once, clock):
    poll_once("jobs")
    stand_ins.add("sacct", TWO_RUNS)
    poll_once("jobs")
    clock.shift(120)
    calls_before = len(stand_ins.calls())
    poll_once("jobs")
    start, _ = windows(stand_ins.calls()[calls_before:])[0]
    assert start == near(NOW - DAY)


def test_a_range_that_slurm_finds_too_wide_is_halved(stand_ins, poll_once):
    refusing_wide_ranges = """
        for word; do
            case $word in --start*) start=${word#*uts};; --end*) end=${word#*uts};; esac
        done
        if [ $((end - start)) -gt 30000 ]; then
            echo 'sacct: error: Too wide of a date range in query' >&2
            exit 1
        fi
    """
    stand_ins.add("sacct", refusing_wide_ranges + TWO_RUNS)
    assert not poll_once("jobs").is_failure
    assert [end - start for start, end in windows(stand_ins.calls())] == [DAY / 4] * 4


def test_backfill_goes_newest_first_without_gaps_and_stops(stand_ins, poll_once):
    stand_ins.add("sacct", TWO_RUNS)
    while poll_once("backfill").message != "complete":
        pass
    slices = windows(stand_ins.calls())
    for (newer_start, _), (_, older_end) in pairwise(slices):
        assert newer_start == older_end
    assert slices[-1][0] == near(NOW - 90 * DAY)


@pytest.fixture
def only_backfill(cluster, command, stand_ins):
    stand_ins.add("sacct", TWO_RUNS)
    command("cluster", "alpha", "--slurm", "--backfill-days", "0")
    cluster.polls.exclude(source="backfill").update(is_on=False)


def test_history_is_fetched_once(only_backfill, command, stand_ins):
    for _ in range(2):
        command("poll", "--since", day_of(NOW - DAY // 2))
    assert windows(stand_ins.calls()) == [(NOW - DAY // 2, near(NOW))]


def test_history_can_be_read_again(only_backfill, command, stand_ins):
    command("poll", "--since", day_of(NOW - DAY // 2))
    command("poll", "--since", day_of(NOW - DAY // 4), "--again")
    assert windows(stand_ins.calls())[1:] == [(NOW - DAY // 4, near(NOW))]
    assert Poll.objects.get(source="backfill").cursor["before"] == NOW - DAY // 2


def test_a_dry_run_shows_the_slices_back_to_the_date(only_backfill, command, stand_ins):
    printed = command("poll", "--dry-run", "--since", day_of(NOW - 200 * DAY))
    slices = windows(printed.splitlines())
    assert slices[0][1] == near(NOW)
    assert slices[-1][0] == NOW - 200 * DAY
    assert stand_ins.calls() == []
    assert Poll.objects.get(source="backfill").cursor == {}


@pytest.mark.parametrize(
    ("options", "cause"), [(["--again"], "needs --since"), (["--since", "2100-01-01"], "future")]
)
def test_a_senseless_request_for_history_is_refused(only_backfill, command, options, cause):
    with pytest.raises(CommandError, match=cause):
        command("poll", *options)
