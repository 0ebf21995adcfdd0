"""A command that is paused in the middle of a write does not stop the polls unnoticed."""

import os
import subprocess
import time
from contextlib import contextmanager

from django.db import connection

from tests.support.data import DATA
from tests.support.site import Site

PAUSE_IN_A_WRITE = """
import signal
from jobs.models import Cluster
from jobs.storing.table import locked

signal.signal(signal.SIGTSTP, signal.SIG_DFL)
with locked(Cluster.objects.get()):
    signal.raise_signal(signal.{signal})
"""


def following_a_log(folder, database_url=""):
    site = Site(folder, database_url)
    if database_url:
        site.run("migrate")
    site.run("cluster", "old", "--timezone", "UTC", "--log-path", DATA / "pbs/torque.log")
    return site


@contextmanager
def paused_writer(site, signal):
    argv = site.argv("shell", "-v", "0", "-c", PAUSE_IN_A_WRITE.format(signal=signal))
    with subprocess.Popen(argv, env=site.env, process_group=0) as writer:
        try:
            _, status = os.waitpid(writer.pid, os.WUNTRACED)
            assert os.WIFSTOPPED(status)
            yield
        finally:
            writer.kill()


def test_ctrl_z_takes_effect_once_the_write_is_over(tmp_path):
    site = following_a_log(tmp_path)

    with paused_writer(site, "SIGTSTP"):
        site.run("poll", timeout=120)

    assert site.runs()


def test_doctor_tells_of_a_stopped_process_that_keeps_sqlite_locked(tmp_path):
    site = following_a_log(tmp_path)
    site.run("poll")
    site.set_clock(time.time() + 180)
    assert "keeps it locked" not in site.run("doctor").stdout

    with paused_writer(site, "SIGSTOP"):
        printed = site.run("doctor", status=1).stdout

    assert "Another process keeps it locked" in " ".join(printed.split())


def settings_of_postgresql(*names):
    with connection.cursor() as cursor:
        return [cursor.execute(f"SHOW {name}").fetchone()[0] for name in names]


def test_postgresql_limits_both_holding_a_lock_idly_and_waiting_for_one(tmp_path, postgres):
    site = following_a_log(tmp_path, postgres.new_database() + "?options=-c%20work_mem%3D7MB")

    shown = site.call(
        settings_of_postgresql, "idle_in_transaction_session_timeout", "lock_timeout", "work_mem"
    )

    assert shown == ["2min", "3min", "7MB"]


def test_postgresql_ends_a_stopped_write_and_the_poll_goes_on(tmp_path, postgres):
    url = postgres.new_database()
    site = following_a_log(tmp_path, url)
    impatient = Site(tmp_path, url + "?options=-c%20idle_in_transaction_session_timeout%3D5s")

    with paused_writer(impatient, "SIGSTOP"):
        site.run("poll")

    assert site.runs()


def test_a_poll_that_waits_too_long_for_a_lock_is_recorded_as_failed(tmp_path, postgres):
    site = following_a_log(tmp_path, postgres.new_database() + "?options=-c%20lock_timeout%3D200")

    with paused_writer(site, "SIGSTOP"):
        site.run("poll", status=1)

    printed = " ".join(site.run("doctor", status=1).stdout.split())
    assert "lock timeout" in printed
    assert "no paused command keeps it locked" in printed
