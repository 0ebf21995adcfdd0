"""Polling the queue: every waiting job is stored, whatever it is called or asks for."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.models import PendingJob
from tests.support.data import DATA, NOW, load_queue

PLAIN_JOB = {
    "JOBID": "7",
    "USER": "wren",
    "ACCOUNT": "astro",
    "PARTITION": "cpu",
    "QOS": "normal",
    "STATE": "PENDING",
    "REASON": "Priority",
    "PRIORITY": "100",
    "SUBMIT_TIME": str(NOW - 60),
    "START_TIME": "N/A",
    "CPUS": "4",
    "TRES_ALLOC": "cpu=4,mem=2G,node=1",
    "NAME": "relax",
}
PIECES = ["\n", "|", "~", ",", '"', "#", " ", "é", "JOBID|REASON", "\n8|wren|", "~0123456789ab~"]
hostile_texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)


@pytest.fixture
def poll_queue_of(stand_ins, poll_once, tmp_path):
    """Poll a cluster without the multifactor plugin, whose squeue prints these jobs."""
    listing = tmp_path / "squeue"
    stand_ins.add("squeue", f'sed "s/<end>/$mark/g" {listing}')
    stand_ins.add("sinfo", f"replay {DATA}/slurm-22.05/sinfo-O.txt")
    stand_ins.add("sprio", "echo 'You are not running priority/multifactor' >&2; exit 1")

    def poll(*changes):
        records = [PLAIN_JOB.keys(), *((PLAIN_JOB | change).values() for change in changes)]
        listing.write_text("".join("<end>".join(record) + "<end>\n" for record in records))
        result = poll_once("queue")
        assert not result.is_failure, result.message
        return {job.job_id: job for job in PendingJob.objects.all()}

    return poll


@settings(max_examples=25)
@given(name=hostile_texts, reason=hostile_texts)
def test_no_value_starts_a_record_or_hides_one(poll_queue_of, name, reason):
    jobs = poll_queue_of({"NAME": name, "REASON": reason}, {"JOBID": "9"})
    assert {job_id: job.name for job_id, job in jobs.items()} == {"7": name, "9": "relax"}
    assert jobs["7"].reason == reason


def test_a_value_out_of_range_costs_only_itself(poll_queue_of):
    job = poll_queue_of({"START_TIME": "10413792000", "TRES_ALLOC": "mem=8000000P"})["7"]
    assert job.start_estimate is None
    assert job.memory_bytes is None
    assert job.cores == 4


def test_a_long_name_is_cut(poll_queue_of):
    assert len(poll_queue_of({"NAME": "x" * 100_000})["7"].name) < 10_000


@pytest.mark.parametrize(
    ("state", "given_reason", "stored_reason"),
    [
        ("RESV_DEL_HOLD", "Reservation r1 was deleted", "Reservation r1 was deleted"),
        ("SPECIAL_EXIT", "JobHeldUser", "SpecialExit"),
        ("REQUEUE_HOLD", "job requeued in held state", "job requeued in held state"),
    ],
)
def test_a_held_job_is_stored_without_a_place(poll_queue_of, state, given_reason, stored_reason):
    job = poll_queue_of({"STATE": state, "REASON": given_reason, "PRIORITY": "0"})["7"]
    assert job.reason == stored_reason
    assert job.position is None


def test_an_array_with_a_very_long_id_has_a_short_address(poll_queue_of, admin_client):
    job_id = f"7_[{','.join(str(task * task) for task in range(900))}]"
    job = poll_queue_of({"JOBID": job_id})[job_id]
    assert job.get_absolute_url() == "/jobs/alpha/7/"
    assert admin_client.get("/jobs/alpha/7_808201/").status_code == 200


def test_more_jobs_take_no_more_queries(poll_queue_of):
    poll_queue_of({})
    counts = []
    for jobs in (2, 500):
        with CaptureQueriesContext(connection) as queries:
            poll_queue_of(*({"JOBID": str(number)} for number in range(jobs)))
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_a_failed_poll_keeps_the_last_queue_and_marks_it(
    stand_ins, poll_once, cluster, admin_client
):
    load_queue(cluster, "22.05")
    assert poll_once("queue").is_failure
    assert "could not be read just now" in admin_client.get("/jobs/alpha/39/").text
