"""A PBS or Grid Engine log is read as it grows."""

import gzip

import pytest

from jobs.models import Cluster, Job, Poll
from tests.support.data import DATA

LINES = (DATA / "grid-engine/accounting").read_text().splitlines(keepends=True)
HEADER = "".join(LINES[:4])
RECORDS = [line for line in LINES[4:] if ":tight" not in line]


def log_of(records):
    return HEADER + "".join(records)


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
    log.write_text(log_of([*RECORDS[:6], RECORDS[6][:50]]))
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
