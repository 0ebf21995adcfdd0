"""What a second record may change about a stored run, and how a false run is removed."""

import os

import pytest
from django.contrib.admin.models import LogEntry
from django.core.management import CommandError

from jobs.models import DiscardedRecord, Job
from jobs.storing import upkeep
from jobs.storing.corrections import Origin
from jobs.storing.loading import load
from jobs.storing.runs import Counts
from tests.support.data import DAY, HOUR, NOW, read, rollups

HEADER = "JobID|User|Account|State|Submit|Start|End|TimelimitRaw|AllocTRES"
MIDNIGHT = NOW - 40 * DAY - 12 * HOUR
START = MIDNIGHT + 9 * HOUR + 17
TEN_UNITS = "billing=10,cpu=10,node=1"


def row(hours=0, job_id=1, user="wren", state="COMPLETED", end=None, limit=120, tres=TEN_UNITS):
    end = end or START + hours * HOUR
    return f"{job_id}|{user}|astro|{state}|{START}|{START}|{end}|{limit}|{tres}"


def text_of(*rows):
    return "\n".join([HEADER, *rows, ""])


@pytest.fixture
def ingest(command, cluster, tmp_path):
    def load_file(*rows, days_old=0):
        path = tmp_path / "jobs"
        path.write_text(text_of(*rows))
        os.utime(path, (NOW, NOW - days_old * DAY))
        return command("ingest", path)

    return load_file


@pytest.fixture
def poll(cluster):
    def load_as_polled(*rows):
        load(
            cluster, read(text_of(*rows)), Counts(), pytest.fail, origin=Origin(is_slurm_poll=True)
        )

    return load_as_polled


def charges():
    return [round(job.charge_micro_su / 10**6) for job in Job.objects.order_by("job_id")]


def assert_sums_follow(cluster):
    moved = rollups()
    upkeep.rebuild(cluster)
    assert rollups() == moved


@pytest.mark.parametrize("limit", [120, ""])
def test_a_mended_runaway_loses_its_charge(ingest, cluster, limit):
    ingest(row(500, limit=limit))
    assert ingest(row(1, limit=limit)).startswith("0 new, 1 changed")
    assert charges() == [10]
    assert_sums_follow(cluster)


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1), (2, 0)])
def test_a_correction_may_be_longer_or_shorter(ingest, before, after):
    ingest(row(before))
    ingest(row(after))
    assert charges() == [10 * after]


def test_the_file_that_was_corrected_does_not_undo_it(ingest):
    ingest(row(500))
    ingest(row(1))
    assert ingest(row(500)).startswith("0 new, 0 changed, 1 unchanged")
    assert charges() == [10]


def test_an_older_file_is_no_correction(ingest, command):
    ingest(row(1))
    ingest(row(500), days_old=3)
    assert charges() == [10]
    assert "1 runs keep the end that was stored" in command.errors.getvalue()


@pytest.mark.parametrize("cut_comes_first", [False, True])
@pytest.mark.parametrize(
    ("window_end", "jobs", "limit"),
    [(MIDNIGHT + DAY, 1, 120), (MIDNIGHT + 12 * HOUR, 1, 6000), (START + 5001, 2, 6000)],
    ids=["a runaway at midnight", "on the hour", "two jobs at one second"],
)
def test_a_dump_that_is_cut_at_its_windows_end_is_no_correction(
    ingest, cut_comes_first, window_end, jobs, limit
):
    whole = [row(50 + job_id, job_id, limit=limit) for job_id in range(jobs)]
    cut = [row(job_id=job_id, end=window_end, limit=limit) for job_id in range(jobs)]
    if cut_comes_first:
        ingest(*cut)
    ingest(*whole, days_old=3)
    ingest(*cut)
    assert charges() == [500, 510][:jobs]


def test_slurm_itself_is_always_believed(ingest, poll):
    poll(row(500))
    poll(row(end=MIDNIGHT + DAY))
    assert charges() == [150]
    poll(row(500, user="renamed"))
    assert charges() == [5000]
    assert Job.objects.get().user == "renamed"


@pytest.mark.parametrize("in_one_file", [False, True])
def test_no_row_moves_a_run_to_another_person(ingest, command, in_one_file):
    if not in_one_file:
        ingest(row(1))
    with pytest.raises(CommandError) as failure:
        ingest(row(1), row(480, user="ben"))
    assert failure.value.returncode == 3
    assert "job 1 is wren's, but a record gives it to ben" in command.errors.getvalue()
    assert list(Job.objects.values_list("user", "elapsed_seconds")) == [("wren", HOUR)]


@pytest.fixture
def removed(ingest, admin_client):
    """Job 2 was false, and an admin has removed it."""
    ingest(row(1), row(4800, job_id=2, user="ben"))
    path = f"/admin/jobs/job/{Job.objects.get(job_id=2).pk}/delete/"
    assert "Job 2 of ben, which charges 48,000 SU to astro" in admin_client.get(path).text
    admin_client.post(path, {"post": "yes"})


def test_a_removed_run_leaves_the_sums_and_is_in_the_history(removed, cluster):
    assert charges() == [10]
    assert_sums_follow(cluster)
    entry = LogEntry.objects.get(object_repr="alpha", user__username="admin")
    assert "job 2 by ben, which charged 48,000.00 SU to astro" in entry.change_message


def test_a_removed_run_stays_out_until_an_admin_lets_it_in(removed, ingest, admin_client):
    ingest(row(4800, job_id=2, user="ben"))
    assert charges() == [10]
    path = f"/admin/jobs/discardedrecord/{DiscardedRecord.objects.get().pk}/"
    assert "An admin removed it" in admin_client.get(path + "change/").text
    admin_client.post(path + "delete/", {"post": "yes"})
    ingest(row(4800, job_id=2, user="ben"))
    assert charges() == [10, 48000]


def test_the_true_run_can_take_the_place_of_a_removed_one(removed, ingest):
    ingest(row(2, job_id=2))
    assert charges() == [10, 20]


def test_several_runs_are_removed_at_once(ingest, admin_client, cluster):
    ingest(row(1), row(2, job_id=2), row(3, job_id=3))
    chosen = Job.objects.exclude(job_id=2).values_list("pk", flat=True)
    fields = {"action": "delete_selected", "_selected_action": list(chosen), "post": "yes"}
    admin_client.post("/admin/jobs/job/", fields)
    assert charges() == [20]
    assert_sums_follow(cluster)


def test_a_run_that_is_removed_from_a_closed_month_is_given_back(ingest, command, admin_client):
    ingest(row(1), row(2, job_id=2))
    command("statement", "2026-10", "--close")
    admin_client.post(f"/admin/jobs/job/{Job.objects.get(job_id=2).pk}/delete/", {"post": "yes"})
    assert '"adjustment_service_units":-20.0' in command("statement", "2026-11", "--format", "json")


PAID = row(1)
FREE = row(1, job_id=2, tres="cpu=32,node=1")


@pytest.mark.parametrize("files", [[[FREE, PAID]], [[PAID], [FREE]], [[FREE], [PAID]]])
def test_where_slurm_records_billing_a_run_without_it_is_free(ingest, cluster, files):
    for rows in files:
        ingest(*rows)
    assert charges() == [10, 0]
    assert ingest(FREE).startswith("0 new, 0 changed")
    assert_sums_follow(cluster)


def test_a_cluster_that_never_records_billing_is_charged_by_cores(ingest):
    ingest(FREE)
    assert charges() == [32]


def test_a_run_is_not_free_for_want_of_a_column_or_before_slurm_had_billing(ingest, cluster):
    ingest(PAID, FREE.replace(str(START)[:3], "140"))
    narrow = f"JobID|State|Submit|Start|End|NCPUS\n3|FAILED|{START}|{START}|{START + HOUR}|4\n"
    load(cluster, read(narrow), Counts(), pytest.fail)
    assert charges() == [10, 32, 4]
