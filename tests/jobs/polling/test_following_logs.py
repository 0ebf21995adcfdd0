"""A PBS or Grid Engine log is read as it grows."""

import gzip
import lzma
import os

import pytest

from jobs.models import Cluster, Job, OpenPbsJob, Poll
from tests.support.data import DATA, HOUR, NOW
from tests.support.logs import pbs_entry

LINES = (DATA / "grid-engine/accounting").read_text().splitlines(keepends=True)
HEADER = "".join(LINES[:4])
RECORDS = [line for line in LINES[4:] if ":tight" not in line]


def log_of(records):
    return HEADER + "".join(records)


def write_now(path, text):
    path.write_text(text)
    os.utime(path, (NOW, NOW))


@pytest.fixture
def log(command, poll_once, tmp_path):
    """A log of five records, which have been read."""
    path = tmp_path / "accounting"
    path.write_text(log_of(RECORDS[:5]))
    command("cluster", "alpha", "--log-path", path)
    assert poll_once("log").message.startswith("5 new")
    return path


def test_the_log_tells_which_scheduler_it_is(log):
    assert Cluster.objects.get().scheduler == "gridengine"


def test_half_a_line_waits_for_its_other_half(log, poll_once):
    write_now(log, log_of([*RECORDS[:6], RECORDS[6][:50]]))
    assert poll_once("log").message == "1 new, 0 changed, 0 unchanged, 0 refused"
    log.write_text(log_of(RECORDS[:7]))
    assert poll_once("log").message == "1 new, 0 changed, 0 unchanged, 0 refused"


def test_what_was_rotated_away_unread_is_found(log, poll_once):
    log.with_name("accounting.0.gz").write_bytes(gzip.compress(log_of(RECORDS[:7]).encode()))
    log.write_text(log_of(RECORDS[7:12]))
    assert poll_once("log").message == "7 new, 0 changed, 0 unchanged, 0 refused"


def test_a_truncated_log_is_read_from_its_start(log, poll_once):
    log.write_text(log_of([RECORDS[0], RECORDS[12]]))
    assert poll_once("log").message == "1 new, 0 changed, 1 unchanged, 0 refused"


def test_a_refusal_names_its_line_in_the_file(log, poll_once):
    log.write_text(log_of([*RECORDS[:5], "junk\n"]))
    poll_once("log")
    refusal = Poll.objects.get(source="log").last_refusal
    assert refusal.startswith("accounting line 10: too few fields")


def test_a_stray_or_damaged_file_holds_up_no_log(command, poll_once, tmp_path):
    (tmp_path / "README").write_text("Daily logs.\n")
    (tmp_path / "20250101.gz").write_bytes(gzip.compress(b"x" * 500)[:14] + b"\xff" * 30)
    command("cluster", "alpha", "--log-path", tmp_path)
    assert "holds no PBS or Grid Engine accounting log" in poll_once("log").message
    (tmp_path / "20250102").write_bytes((DATA / "pbs/torque.log").read_bytes())
    assert not poll_once("log").is_failure
    assert Job.objects.exists()
    assert Poll.objects.get(source="log").refused == 2


def pbs_ends(numbers):
    return "".join(pbs_entry("E", job=number) for number in numbers)


@pytest.fixture
def pbs_log(command, cluster, tmp_path):
    command("cluster", "alpha", "--log-path", tmp_path)
    return tmp_path / "20250210"


@pytest.mark.parametrize("megabytes", [2.5, 14])
@pytest.mark.parametrize("jobs_before", [0, 4])
def test_an_over_long_line_costs_only_itself(pbs_log, poll_once, megabytes, jobs_before):
    long_line = pbs_entry("E", job=99, jobname="x" * int(megabytes * 10**6))
    text = pbs_ends(range(jobs_before)) + long_line + pbs_ends(range(jobs_before, 30))
    pbs_log.write_text(text)
    assert poll_once("log").message == "30 new, 0 changed, 0 unchanged, 1 refused"
    assert f"line {jobs_before + 1}: it is longer" in Poll.objects.get(source="log").last_refusal
    pbs_log.write_text(text + pbs_ends([30]))
    assert poll_once("log").message == "1 new, 0 changed, 0 unchanged, 0 refused"


def test_a_copy_that_is_packed_in_another_way_holds_up_no_log(pbs_log, poll_once):
    pbs_log.with_name("20250209.xz").write_bytes(lzma.compress(b"old") + b"\n")
    pbs_log.write_text(pbs_ends([1]))
    assert poll_once("log").message == "1 new, 0 changed, 0 unchanged, 1 refused"


def test_a_job_that_is_deleted_polls_after_it_was_queued_is_a_run(pbs_log, poll_once):
    queued = pbs_entry("Q", at="08:50:00")
    pbs_log.write_text(queued)
    poll_once("log")
    pbs_log.write_text(queued + "02/10/2025 09:00:00;D;7.head;requestor=wren@login\n")
    poll_once("log")
    assert list(Job.objects.values_list("user", "state")) == [("wren", "CANCELLED")]
    assert not OpenPbsJob.objects.exists()


@pytest.mark.parametrize("jobs", [1, 3])
def test_a_last_record_with_no_newline_is_read_once_the_next_file_begins(pbs_log, poll_once, jobs):
    write_now(pbs_log, pbs_ends(range(jobs)).rstrip())
    poll_once("log")
    assert Job.objects.count() == jobs - 1
    write_now(pbs_log.with_name("20250211"), pbs_ends([50]))
    assert poll_once("log").message == "2 new, 0 changed, 0 unchanged, 0 refused"
    assert poll_once("log").message == "0 new, 0 changed, 0 unchanged, 0 refused"


def test_a_line_that_was_left_half_written_is_refused_but_not_lost(pbs_log, poll_once, clock):
    text = pbs_ends([1, 2])
    write_now(pbs_log, text[:-4])
    poll_once("log")
    clock.shift(HOUR)
    assert poll_once("log").message == "0 new, 0 changed, 0 unchanged, 1 refused"
    write_now(pbs_log, text)
    assert poll_once("log").message == "1 new, 0 changed, 0 unchanged, 0 refused"
