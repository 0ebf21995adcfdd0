"""Polling, with scripts on the PATH that replay Slurm's output or misbehave as it can."""

import gzip
import json
import os
import time

import pytest
from django.core.management import CommandError

from jobs.models import Cluster, Coordinator, Job, Poll
from jobs.polling import diagnosis, runner
from jobs.polling.setup import store_coordinators
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import AssociationLine
from jobs.sources.slurm.client import Slurm
from tests.support.data import DATA, DAY, load_queue, store

REPLAY = f"""
case "$*" in *helpformat*) echo JobID State Submit Start End; exit;; esac
for word; do case $word in --delimiter=*) mark=${{word#*=}};; esac; done
replay() {{ sed "s/|/$mark/g; s/\\$/$mark/" {DATA}/cases/requeued-job.sacct; }}
"""


@pytest.fixture
def fake(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")

    def write(name, body):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$*" >> {tmp_path}/calls\n{body}\n')
        (tmp_path / name).chmod(0o755)

    write.calls = lambda: (tmp_path / "calls").read_text().splitlines()
    return write


@pytest.fixture
def poll(cluster):
    def once(source):
        Cluster.objects.filter(log_path="").update(polls_slurm=True)
        return runner.run_poll(
            next(p.pk for p in runner.polls_of(Cluster.objects.get()) if p.source == source)
        )

    return once


def test_it_asks_only_for_known_fields_and_again_for_the_cancelled(fake, poll):
    fake("sacct", REPLAY + "replay")
    assert poll("jobs").message.startswith("2 new")
    _, window, cancelled = fake.calls()
    assert window.endswith("--format=JobID,State,Submit,Start,End")
    assert "--duplicates --noconvert" in window
    assert "--state=CA" in cancelled
    assert Poll.objects.get(source="jobs").cursor["since"] == pytest.approx(
        time.time() - 600, abs=60
    )


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("sleep 60", "gave no answer in 1 s"),
        ("replay | head -3; exit 1", "exit 1"),
        ("replay | head -3; kill -9 $$", "exit -9"),
        ("replay | head -c 700", "stops in the middle of a record"),
        (
            "replay | head -1; echo 'sacct: error: Problem talking to the database' >&2",
            "talking to the database",
        ),
    ],
)
def test_a_failing_sacct_stores_nothing_backs_off_and_loses_nothing(
    fake, poll, settings, body, cause
):
    settings.COMMAND_TIMEOUT_SECONDS = 1
    fake("sacct", REPLAY + body)
    assert [cause in poll("jobs").message for _ in range(2)] == [True, True]
    failed = Poll.objects.get(source="jobs")
    assert (Job.objects.count(), failed.failures) == (0, 2)
    assert failed.cursor["since"] == pytest.approx(time.time() - DAY, abs=60)
    assert failed.due_at == pytest.approx(time.time() + 240, abs=30)
    settings.COMMAND_TIMEOUT_SECONDS = 60
    fake("sacct", REPLAY + "replay")
    assert (
        poll("jobs").is_failure,
        Job.objects.count(),
        Poll.objects.get(source="jobs").failures,
    ) == (False, 2, 0)


def test_after_an_outage_the_window_stays_open_for_late_records(fake, poll):
    fake("sacct", REPLAY + "replay")
    poll("jobs")
    since = int(time.time()) - 5000
    Poll.objects.filter(source="jobs").update(cursor={"since": since}, failures=3)
    poll("jobs")
    poll("jobs")
    assert windows(fake.calls())[-1][0] == since


def windows(calls):
    times = [
        [int(word.partition("uts")[2]) for word in call.split() if "uts" in word]
        for call in calls
        if "=CA" in call
    ]
    return [tuple(pair) for pair in times]


def test_backfill_goes_newest_first_without_gaps_and_stops(fake, poll):
    fake("sacct", REPLAY + "replay")
    while poll("backfill").message != "complete":
        pass
    slices = windows(fake.calls())
    assert [since for since, _ in slices[:-1]] == [until for _, until in slices[1:]]
    assert slices[0][1] - slices[-1][0] == pytest.approx(90 * DAY, abs=60)


def test_a_range_that_slurm_finds_too_wide_is_halved(fake, poll):
    check = "for w; do case $w in --start*) s=${w#*uts};; --end*) e=${w#*uts};; esac; done; [ $((e - s)) -le 30000 ] ||"
    fake(
        "sacct",
        f"{REPLAY}{check} {{ echo 'sacct: error: Too wide of a date range in query' >&2; exit 1; }}; replay",
    )
    assert not poll("jobs").is_failure
    assert [until - since for since, until in windows(fake.calls())] == [DAY / 4] * 4


def test_a_failed_queue_poll_keeps_the_last_queue_and_marks_it(
    fake, poll, cluster, admin_client, command
):
    load_queue(cluster, "22.05")
    fake("squeue", "exit 1")
    assert poll("queue").is_failure
    assert json.loads(command("priority", "39", "--format", "json"))[0]["is_stale"]
    assert "could not be read just now" in admin_client.get("/jobs/alpha/39/").text


def test_a_lease_keeps_a_second_poller_out_until_it_lapses(poll):
    poll("upkeep")
    Poll.objects.update(lease_until=time.time() + 30)
    assert poll("upkeep") is None
    Poll.objects.update(lease_until=time.time() - 2)
    assert poll("upkeep") is not None


def test_a_due_poll_is_handed_out_once_and_one_that_is_off_never(command):
    command("cluster", "a", "--off", "queue", "--interval", "jobs=45")
    due = {poll.source: poll.interval_seconds for poll in runner.take_due_polls()}
    assert (due["jobs"], "queue" in due, list(runner.take_due_polls())) == (45, False, [])


def test_a_dry_run_prints_commands_and_runs_none(command, fake):
    fake("ssh", "exit 1")
    command("cluster", "a", "--ssh", "poller@head", "--slurm-conf", "/etc/my slurm;.conf")
    output = command("poll", "--dry-run")
    assert (
        "ssh -o BatchMode=yes -o ConnectTimeout=20 -- poller@head 'env SLURM_TIME_FORMAT=%s"
        in output
    )
    assert all(
        f" {program} " in output
        for program in ("sacct", "sacctmgr", "squeue", "sprio", "sshare", "sinfo")
    )
    assert [poll.cursor for poll in Poll.objects.all() if poll.cursor] == []


def test_a_host_that_ssh_would_take_for_an_option_is_refused(command):
    with pytest.raises(CommandError, match="ssh"):
        command("cluster", "a", "--ssh=-oProxyCommand=x")
    assert not Cluster.objects.exists()


def test_members_do_not_lead_through_users_are_coords(cluster):
    lines = [
        AssociationLine("open", "", "", "root"),
        AssociationLine("sub", "", "", "open"),
        AssociationLine("open", "wren", "", ""),
    ]
    store(cluster, *lines)
    listing = "Account|Coord Accounts|Flags\nopen|wren,heron|UsersAreCoords\nsub|wren,heron|\nelsewhere|owl|\n"
    store_coordinators(cluster, TextFile.of(listing), lines)
    assert sorted(Coordinator.objects.values_list("account", "user")) == [
        ("open", "heron"),
        ("sub", "heron"),
    ]


def test_a_log_is_followed_across_half_lines_rotation_and_truncation(command, poll, tmp_path):
    lines, log = (
        (DATA / "grid-engine/accounting").read_text().splitlines(keepends=True),
        tmp_path / "accounting",
    )
    header, records = "".join(lines[:4]), [line for line in lines[4:] if ":tight" not in line]
    command("cluster", "alpha", "--log-path", log)

    def read_after(change):
        change()
        return poll("log").message

    assert (
        read_after(lambda: log.write_text(header + "".join(records[:3]) + records[3][:50]))
        == "3 new, 0 changed, 0 unchanged, 0 refused"
    )
    assert (
        read_after(lambda: log.write_text(header + "".join(records[:5])))
        == "2 new, 0 changed, 0 unchanged, 0 refused"
    )

    def rotate():
        (tmp_path / "accounting.0.gz").write_bytes(
            gzip.compress((header + "".join(records[:7])).encode())
        )
        log.write_text(header + "".join(records[7:12]))

    assert read_after(rotate) == "7 new, 0 changed, 0 unchanged, 0 refused"
    assert (
        read_after(lambda: log.write_text(header + records[7] + records[12]))
        == "1 new, 0 changed, 1 unchanged, 0 refused"
    )
    assert read_after(
        lambda: log.write_text(header + records[7] + records[12] + "junk\n")
    ).endswith("1 refused")
    assert Poll.objects.get(source="log").last_refusal.startswith(
        "accounting line 7: too few fields"
    )
    assert (Job.objects.count(), Cluster.objects.get().scheduler) == (13, "gridengine")


def test_a_stray_or_damaged_file_holds_up_no_log(command, poll, tmp_path):
    (tmp_path / "README").write_text("Daily logs.\n")
    (tmp_path / "20250101.gz").write_bytes(gzip.compress(b"x" * 500)[:14] + b"\xff" * 30)
    command("cluster", "alpha", "--log-path", tmp_path)
    assert "holds no PBS or Grid Engine accounting log" in poll("log").message
    (tmp_path / "20250102").write_bytes((DATA / "pbs/torque.log").read_bytes())
    assert (
        poll("log").is_failure,
        Job.objects.exists(),
        Poll.objects.get(source="log").refused,
    ) == (False, True, 2)


def test_private_data_hides_totals_even_when_it_makes_the_poll_fail(fake, poll):
    fake("scontrol", "echo 'ClusterName = lab'; echo 'PrivateData = none'")
    fake("sacctmgr", """[ "$*" = "show config" ] && echo 'PrivateData = accounts,usage'""")
    poll("partitions")
    assert not Cluster.objects.get().shows_totals_to_members
    assert poll("accounts").is_failure
    assert Cluster.objects.get().private_data == {"accounts", "usage"}


def test_a_login_banner_is_no_error(fake):
    fake(
        "sprio",
        "echo 'Authorised users only.' >&2; echo 'sprio: error: Invalid job format specification: n' >&2; echo x",
    )
    assert Slurm().sprio("%i").head[0] == "x"


def test_doctor_leaves_alone_what_is_off_and_knows_a_missing_path(fake, command):
    fake("ssh", "echo 'All activity is logged.' >&2; exit 127")
    command("cluster", "a", "--ssh", "head", "--off", "fairshare")
    assert (
        "PATH that `ssh"
        in [finding.fix for finding in diagnosis.examine(Cluster.objects.get())][-1]
    )
    assert "sshare" not in " ".join(fake.calls())


@pytest.mark.parametrize("option", ["--log-path=/x", "--prometheus=http://127.0.0.1:82x1"])
def test_a_slip_does_not_change_a_working_cluster(cluster, command, option):
    Cluster.objects.update(polls_slurm=True, slurm_config={"ClusterName": "alpha"})
    with pytest.raises(CommandError, match=r"Slurm cluster|--prometheus"):
        command("cluster", "alpha", option)
    assert Cluster.objects.values_list("polls_slurm", "log_path", "prometheus_url").get() == (
        True,
        "",
        "",
    )
