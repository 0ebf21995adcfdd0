import csv

import pytest
from bs4 import BeautifulSoup

from reports.usage.demand import Demand
from tests.reports.usage.cast import OCTOBER, days
from tests.support.data import DAY, HOUR, run, store, summary


def waited(job_id, hours, **fields):
    start = OCTOBER + 10 * HOUR
    return run(job_id, start=start, submit=OCTOBER - DAY, eligible=start - hours * HOUR, **fields)


@pytest.fixture
def demand(cluster):
    half_busy = summary(0.9, gpus=[50, 50])
    store(
        cluster,
        waited("1", hours=0),
        waited("2", hours=3),
        waited("3", hours=6, queue="gpu", gpus=2, gpu_type="a100", jobstats_json=half_busy),
        run("4", start=OCTOBER + 2 * DAY, eligible=OCTOBER + 2 * DAY),
    )
    return Demand(cluster, days("2025-10-01", "2025-10-02"))


def test_a_wait_counts_from_when_the_job_became_eligible(demand):
    assert demand.total.core_hours_waited == 4 * 3 + 4 * 6


def test_each_queue_has_its_mean_wait(demand):
    waits = {row.name: row.mean_wait_seconds / HOUR for row in demand.queues}

    assert waits == {"cpu": 1.5, "gpu": 6}


def test_a_gpu_model_has_its_waiting_beside_its_real_use(demand):
    [model] = demand.gpu_models

    assert model.name == "a100"
    assert model.gpu_hours_waited == 12
    assert model.gpu_hours == 4
    assert model.gpu_efficiency == 0.5


def test_the_backlog_is_the_mean_of_each_day(demand):
    assert demand.mean_at_each_step("planned_gpu_seconds") == [0.5]


def test_the_csv_has_every_table(demand, admin_client):
    download = admin_client.get("/demand/alpha/?period=all&format=csv")

    kinds = [line.split(",")[1] for line in download.getvalue().decode().splitlines()[1:]]

    assert set(kinds) == {"total", "month", "queue", "gpu_model"}


def test_the_months_are_a_question_in_explore(demand, admin_client):
    page = admin_client.get("/demand/alpha/?start=2025-10-01&end=2025-10-02")
    [link] = BeautifulSoup(page.text, "html.parser").select(".actions a[href^='/explore/']")

    download = admin_client.get(f"{link['href']}&format=csv")

    [month] = csv.DictReader(download.getvalue().decode("utf-8-sig").splitlines())
    assert month["month"] == "2025-10"
    assert float(month["core_hours_waited"]) == 4 * 3 + 4 * 6
    assert float(month["gpu_hours_waited"]) == 12
