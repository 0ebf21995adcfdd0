from copy import copy

import pytest

from jobs.models import PendingJob, User
from reports.waiting import recent
from reports.waiting.fairshare import standings
from reports.waiting.outlook import Outlook
from reports.waiting.queues import queue_rows
from reports.waiting.recent import Waits
from tests.reports.waiting.queues import prepare_forecasts, waited, waiting
from tests.support.data import DAY, NOW, file, load_shares, read, run, store


@pytest.fixture
def long_array(queue):
    """Array 900 waits as 600 rows."""
    model = PendingJob.objects.get(job_id="39")
    tasks = []
    for number in range(600):
        task = copy(model)
        task.pk = None
        task.job_id = f"900_{number}"
        task.base_id = "900"
        task.position = 100 + number
        task.reason = "QOSMaxCpuPerUserLimit"
        tasks.append(task)
    PendingJob.objects.bulk_create(tasks)


def test_a_queue_says_what_is_free_and_why_jobs_wait(cluster, queue):
    [gpu] = [row for row in queue_rows(Outlook(cluster)) if row.queue == "gpu"]
    assert gpu.cores_free == 15
    assert gpu.gpus_busy == 2
    assert gpu.gpus_free == 0
    assert gpu.waiting_by_reason == {"Resources": 1}


def test_fairshare_is_shown_from_the_top_of_the_tree(cluster, queue):
    store(cluster, *read(file("slurm-22.05/sacctmgr-assoc-ids.txt")))
    load_shares(cluster)
    astro, _ = standings(User.objects.create(username="lab_ana"), cluster)
    names = [level.user or level.account for level in astro.levels]
    assert names == ["science", "physics", "astro", "lab_ana"]
    assert astro.own.fairshare == 0.571429
    assert astro.heaviest.account == "science"


def test_similar_waits_need_ten_similar_jobs(cluster, queue):
    store(cluster, *(waited(100 + minutes, minutes * 60) for minutes in range(1, 10)))
    store(cluster, waited(500, 30_000, cores=100))
    assert waiting("39").similar_waits is None
    store(cluster, waited(110, 600))
    assert waiting("39").similar_waits == Waits(10, 300, 540)


def test_a_large_array_leaves_the_other_queues_their_waits(cluster):
    store(cluster, *(run(str(number), queue="gpu", start=NOW - 3 * DAY) for number in range(10)))
    store(cluster, *(run(f"99_{number}") for number in range(recent.MAX_RUNS)))
    runs = {queue: waits.runs for queue, waits in recent.waits_by_queue(cluster).items()}
    assert runs == {"cpu": 10_000, "gpu": 10}


def test_once_waits_are_prepared_the_queue_page_reads_no_runs(
    cluster, queue, command, admin_client, django_assert_max_num_queries
):
    store(cluster, *(waited(100 + number, 600) for number in range(10)))
    prepare_forecasts(cluster, command)
    with django_assert_max_num_queries(25) as queries:
        page = admin_client.get("/queue/?everyone=1").text
    assert "of 10 runs" in page
    assert not any('"jobs_job"."start"' in query["sql"] for query in queries)


@pytest.mark.parametrize("url", ["/jobs/alpha/900/", "/queue/?everyone=1"])
def test_a_long_array_takes_no_query_for_each_task(
    long_array, admin_client, django_assert_max_num_queries, url
):
    with django_assert_max_num_queries(26):
        assert "900_3" in admin_client.get(url).text


def test_the_command_gives_every_task_as_data(long_array, priority, django_assert_max_num_queries):
    with django_assert_max_num_queries(20):
        assert len(priority("900")) == 600


def test_the_command_gives_the_first_tasks_as_text(long_array, command):
    assert "580 more of its parts are waiting" in command("priority", "900")


def test_the_api_gives_a_long_array_in_pages(long_array, command, client):
    token = command("user", "root", "--admin", "--token").strip()
    headers = {"Authorization": f"Bearer {token}"}
    url = "/api/v1/jobs/alpha/900/priority"
    first = client.get(url, headers=headers).json()
    second = client.get(url, {"after": first["next"]}, headers=headers).json()
    assert len({row["job_id"] for row in first["items"] + second["items"]}) == 600
    assert second["next"] is None
