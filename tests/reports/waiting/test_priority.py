import csv

import pytest

from jobs.models import PendingJob
from reports.waiting.priority import Waiting
from tests.reports.waiting.queues import change, waiting
from tests.support.data import DATA, load_queue, run, store

CAPTURES = {"22.05": "sprio-weighted.txt", "24.11": "sprio-weighted.psv"}


def points_by_label(job_id):
    return {term.label: term.points for term in waiting(job_id).breakdown.terms}


@pytest.mark.parametrize("version", CAPTURES)
def test_every_row_of_sprio_is_kept(cluster, version):
    load_queue(cluster, version)
    lines = (DATA / f"slurm-{version}" / CAPTURES[version]).read_text().splitlines()
    theirs = [
        (row["JOBID"], int(row["PRIORITY"]), int(row["FAIRSHARE"]), int(row["NICE"]))
        for row in csv.DictReader(lines, delimiter="|")
    ]
    scored = PendingJob.objects.exclude(detail_json="")
    ours = scored.values_list("raw_id", "priority", "fairshare_points", "nice_points")
    assert sorted(ours) == sorted(theirs)


@pytest.mark.parametrize("version", CAPTURES)
def test_the_terms_add_up_to_the_priority(cluster, version):
    load_queue(cluster, version)
    entries = Waiting.each_of(PendingJob.objects.exclude(detail_json=""))
    totals = [sum(term.points for term in entry.breakdown.terms) for entry in entries]
    assert totals
    assert totals == [entry.job.priority for entry in entries]


def test_the_factors_are_the_weighted_points(queue, priority):
    [row] = priority("44")
    assert row["factors"] == {
        "age": 8,
        "assoc": 500,
        "fairshare": 1429,
        "job_size": 106,
        "partition": 1000,
        "qos": 400,
        "site": 0,
        "nice": 0,
        "tres": {"cpu": 9, "mem": 26, "gres/gpu": 375},
    }


def test_weights_and_normalized_have_the_shape_of_the_factors(queue, priority):
    [row] = priority("44")
    assert row["weights"].keys() == row["normalized"].keys() == row["factors"].keys()
    assert row["weights"]["tres"]["gres/gpu"] == 1500
    assert row["normalized"]["partition"] == 0.5


def test_a_priority_set_by_hand_has_no_other_terms(queue):
    assert points_by_label("51") == {"Set by hand": 123456789}


def test_a_large_nice_value_meets_the_floor(queue):
    points = points_by_label("42")
    assert points["Nice"] == -1000000
    assert points["Floor"] == 992823


@pytest.mark.parametrize(("job_id", "label"), [("42", "Nice"), ("39", "Fairshare")])
def test_the_gap_names_the_term_that_the_jobs_ahead_lead_on(queue, job_id, label):
    assert waiting(job_id).gap.label == label


def test_a_held_job_has_no_factors_and_no_place(queue, priority):
    [row] = priority("45")
    assert row["factors"] is None
    assert row["position"] is None


def test_a_job_has_a_row_for_each_queue_and_qos(cluster, priority):
    load_queue(cluster, "24.11")
    assert [(row["queue"], row["qos"], row["priority"]) for row in priority("49")] == [
        ("debug", "high", 15058),
        ("cpu", "high", 13558),
        ("debug", "normal", 10558),
        ("cpu", "normal", 9058),
    ]


@pytest.mark.parametrize(
    ("asked", "found"),
    [
        ("57", {"57+0", "57+1"}),
        ("56", {"56_[1,3,5,7,9]"}),
        ("56_7", {"56_[1,3,5,7,9]"}),
        ("40_19", {"40_[2-19%2]"}),
        ("40_[0-19%2]", {"40_[2-19%2]"}),
    ],
)
def test_a_job_answers_to_its_other_ids(cluster, priority, asked, found):
    load_queue(cluster, "24.11")
    assert {row["job_id"] for row in priority(asked)} == found


def test_the_text_gives_the_place_the_gap_and_the_terms(queue, command):
    text = " ".join(command("priority", "39").split())
    assert "number 7 of 9" in text
    assert "The jobs ahead lead mostly on Fairshare" in text
    assert "Term Factor Weight Points" in text


def test_without_the_multifactor_plugin_jobs_start_in_order(cluster, admin_client):
    load_queue(cluster, "22.05", with_sprio=False)
    assert waiting("40").place == 2
    assert "in the order in which they came" in admin_client.get("/jobs/alpha/40/").text


def test_the_same_address_shows_the_wait_and_then_the_report(cluster, queue, admin_client):
    assert "Jobs with a higher priority" in admin_client.get("/jobs/alpha/39/").text
    store(cluster, run("39", submit=1798199789, start=1798199800))
    assert "made good use" in admin_client.get("/jobs/alpha/39/").text


def test_a_job_that_can_never_start_has_no_place(queue, priority, admin_client):
    change("39", reason="BadConstraints")
    assert priority("39")[0]["position"] is None
    assert "Cannot start" in admin_client.get("/queue/?everyone=1").text


def test_jobs_that_can_never_start_take_nobodys_place(queue):
    before = waiting("39")
    assert before.place == 7
    jobs_before = before.jobs_in_queue
    PendingJob.objects.filter(queue="cpu", position=1).update(reason="BadConstraints")
    assert waiting("39").place == 6
    assert waiting("39").jobs_in_queue == jobs_before - 1


def test_the_only_job_that_can_start_is_not_told_that_others_are_ahead(queue, command):
    PendingJob.objects.exclude(job_id="39").update(reason="BadConstraints")
    text = command("priority", "39")
    assert "number 1 of 1" in text
    assert "ahead" not in text
