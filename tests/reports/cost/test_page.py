"""The cost page and the API. tests/browser/test_cost.py covers what needs a browser."""

import pytest

from jobs.models import Cluster
from reports.models.forecasts import QueueOutlook
from tests.support.data import HOUR, NOW, stored

SCRIPT = "#PBS -q normal\r\n#PBS -l ncpus=4,mem=16gb,walltime=5:00:00\r\n"


def estimate_on(response):
    return response.context["page"].answer.estimate


def test_it_opens_with_a_price(gadi, admin_client):
    assert estimate_on(admin_client.get("/cost/")).service_units == 16


def test_a_script_is_priced_in_the_chosen_queue(gadi, admin_client):
    estimate = estimate_on(admin_client.post("/cost/", {"script": SCRIPT, "queue": "express"}))
    assert estimate.service_units == 120
    assert "The script names the normal queue, but express was chosen." in estimate.assumptions


def test_a_qos_left_in_the_menu_does_not_override_the_scripts(slurm, admin_client):
    slurm.qos_levels.create(name="normal", usage_factor=1)
    slurm.qos_levels.create(name="urgent", usage_factor=3)
    script = "#SBATCH -c 2 -t 1:00:00"

    def estimate(script):
        return estimate_on(admin_client.post("/cost/", {"script": script, "qos": "urgent"}))

    assert estimate(script).service_units == 6
    with_its_own = estimate(f"{script} --qos=normal")
    assert with_its_own.service_units == 2
    assert "This is for the script's QOS, normal, and not for urgent." in with_its_own.assumptions


def test_the_browsers_own_line_breaks_are_not_held_against_a_script(gadi, admin_client):
    assert estimate_on(admin_client.post("/cost/", {"script": SCRIPT})).problems == []


def test_a_bad_field_is_named_and_nothing_is_priced(gadi, admin_client):
    response = admin_client.get("/cost/?mem=lots")
    assert "Memory: &#x27;lots&#x27; is not a size" in response.text
    assert response.context["page"].answer is None


def test_another_cluster_keeps_the_sizes_and_says_that_it_lacks_the_queue(gadi, admin_client):
    Cluster.objects.create(name="beta", timezone="UTC").queues.create(name="batch")
    fields = {"cluster": "beta", "queue": "express", "ncpus": "7", "time": "1"}
    estimate = estimate_on(admin_client.post("/cost/", fields))
    assert estimate.service_units == 7
    assert "Queue express is not on beta." in estimate.assumptions


def test_the_queues_that_would_take_it_are_listed_cheapest_first(gadi, admin_client):
    answer = admin_client.get("/cost/?mem=1200GB&nodes=1").context["page"].answer
    queues = [other.quote.queue.name for other in answer.alternatives]
    assert queues == ["megamembw", "megamem", "hugemem"]


def test_the_link_from_a_jobs_report_prices_its_nodes(gadi, admin_client):
    job = stored(gadi, queue="normal", nodes=2, cores=8)
    url = admin_client.get(job.get_absolute_url()).context["estimator_url"]
    assert estimate_on(admin_client.get(url)).nodes == 2


def test_query_count(gadi, admin_client, django_assert_num_queries):
    with django_assert_num_queries(18):
        admin_client.get("/cost/")


@pytest.fixture
def headers(command):
    token = command("user", "ana", "--token").strip()
    return {"Authorization": f"Bearer {token}"}


def test_the_api_prices_fields(gadi, client, headers):
    response = client.get("/api/v1/cost?queue=normal&ncpus=4&mem=60GB&time=3", headers=headers)
    assert response.json()["service_units"] == 90


def test_the_api_prices_a_script(gadi, client, headers):
    body = {"script": SCRIPT, "queue": "express"}
    response = client.post("/api/v1/cost", body, "application/json", headers=headers)
    assert response.json()["service_units"] == 120


def common_size(queue, limit_hours, wait_hours):
    return {
        "queue": queue,
        "cores": 4,
        "gpus": 0,
        "time_limit_seconds": limit_hours * HOUR,
        "median_seconds": wait_hours * HOUR,
        "ninetieth_percentile_seconds": 3 * wait_hours * HOUR,
    }


@pytest.fixture
def page_with_waits(gadi, admin_client):
    QueueOutlook.objects.create(
        cluster=gadi,
        prepared_at=NOW,
        is_rough=False,
        waits_by_queue={},
        common_sizes=[
            common_size("normal", limit_hours=48, wait_hours=6),
            common_size("normal", limit_hours=4, wait_hours=1),
            common_size("express", limit_hours=48, wait_hours=2),
        ],
    )
    return lambda time: " ".join(admin_client.get("/cost/", {"time": time}).text.split())


def test_each_queue_has_its_likely_wait(page_with_waits):
    page = page_with_waits("48")
    assert "Likely in about 6 h; nine times in ten within 18 h." in page
    assert "in about 2 h <small>nine times in ten within 6 h" in page


def test_a_shorter_time_limit_is_offered_only_where_it_clearly_gains(page_with_waits):
    assert "With a time limit of 4 h, it would likely start in about 1 h." in page_with_waits("48")
    assert "With a time limit" not in page_with_waits("4")
