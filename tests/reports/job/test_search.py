"""The search box."""

import pytest

from jobs.models import Cluster, PendingJob, User
from tests.support.data import NOW, run, store


def destination(client, text):
    return client.get("/find/", {"q": text}).url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" 4816841 ", "/jobs/alpha/4816841/"),
        ("7[3].server", "/jobs/alpha/7_3/"),
        ("7[].birch", "/jobs/alpha/7/"),
        ("slurm-4816841.out", "/jobs/alpha/4816841/"),
        ("/scratch/run2/logs/slurm-7_3.out", "/jobs/alpha/7_3/"),
        ("fit_2_4816841.err", "/jobs/alpha/4816841/"),
        ("fit_7_3_of_9.4816841.log", "/jobs/alpha/4816841/"),
        ("4816841_fit.out", "/jobs/alpha/4816841/"),
        ("fit.o7.3", "/jobs/alpha/7_3/"),
        ("#4816841", "/jobs/alpha/4816841/"),
        ("4816841,", "/jobs/alpha/4816841/"),
        ("(7_3).", "/jobs/alpha/7_3/"),
        ("4816841;alpha", "/jobs/alpha/4816841/"),
        ("Submitted batch job 4816841", "/jobs/alpha/4816841/"),
        ("Submitted batch job 4816841 on cluster alpha", "/jobs/alpha/4816841/"),
        ("salloc: Granted job allocation 4816841", "/jobs/alpha/4816841/"),
        ("JobId=4816841 JobName=fit", "/jobs/alpha/4816841/"),
        ('Your job-array 4816841.1-9:1 ("fit") has been submitted', "/jobs/alpha/4816841/"),
        ("job 2", "/jobs/?name=job+2"),
        ("align (Nextflow process)", "/jobs/?name=align"),
        ("wren", "/people/wren/"),
        ("rel", "/jobs/?name=rel"),
    ],
)
def test_it_leads_to_a_job_a_person_or_a_list(cluster, admin_client, text, url):
    store(cluster, run("7_3"), run("4816841"))

    assert destination(admin_client, text) == url


@pytest.mark.parametrize(
    ("text", "job_ids"),
    [
        ("relax-md-*", {"1", "2"}),
        ("RELAX*12", {"1"}),
        ("12*relax", set()),
        ("relax_md", set()),
        ("%", {"3"}),
        ("for the thesis", {"3"}),
    ],
)
def test_it_finds_jobs_by_a_pattern_of_names_or_by_a_comment(cluster, admin_client, text, job_ids):
    store(
        cluster,
        run("1", name="relax-md-12"),
        run("2", name="relax-md-7"),
        run("3", name="fit", comment="10% sample for the thesis"),
    )

    page = admin_client.get("/find/", {"q": text}, follow=True)

    assert {line.job.job_id for line in page.context["lines"]} == job_ids


def test_it_finds_a_waiting_job_by_its_name(cluster, admin_client):
    PendingJob.objects.create(
        cluster=cluster,
        job_id="8",
        base_id="8",
        name="assemble",
        user="wren",
        reason="Priority",
        submit=NOW,
        is_best=True,
        is_best_in_queue=True,
    )

    page = admin_client.get("/find/", {"q": "ass*le"}, follow=True)

    assert 'href="/jobs/alpha/8/"' in page.text


def test_an_id_on_two_clusters_gives_a_choice(cluster, admin_client):
    store(cluster, run("5"))
    store(Cluster.objects.create(name="beta", timezone="UTC"), run("5"))

    page = admin_client.get("/find/", {"q": "5"})

    assert [each.name for each in page.context["found_on"]] == ["alpha", "beta"]


def test_someone_elses_job_is_not_found(cluster, client):
    store(cluster, run("5"))
    client.force_login(User.objects.create(username="ibis"))

    assert client.get("/find/", {"q": "5"}).status_code == 404
