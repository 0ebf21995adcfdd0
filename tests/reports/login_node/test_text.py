"""What the portal tells `hpcjob`."""

import gzip
import tracemalloc

import pytest

from hpcportal.models import ApiToken
from jobs.models import Cluster, PendingJob, User
from tests.support.data import HOUR, NOW, load_queue, run, store

SCRIPT = "#!/bin/sh\n#PBS -q normal\n#PBS -l ncpus=4,mem=16GB,walltime=5:00:00\n"


@pytest.fixture
def ask(cluster, client):
    """Call the API as wren."""
    token = ApiToken.issue(User.objects.create(username="wren"))
    headers = {"Authorization": f"Bearer {token}"}

    def ask(path, script=None):
        if script is None:
            return client.get(f"/api/v1/text/{path}", headers=headers)
        return client.post(f"/api/v1/text/{path}", script, "text/plain", headers=headers)

    return ask


def first_words(text):
    return [line.split()[0] for line in text.splitlines() if line]


def test_the_list_has_my_jobs_latest_first(ask, cluster):
    store(
        cluster,
        run("1", user="wren", start=NOW - 9 * HOUR),
        run("2", user="wren", start=NOW - 3 * HOUR),
        run("3", user="ibis"),
    )

    assert first_words(ask("jobs").text) == ["Job", "2", "1", "`hpcjob"]


def test_an_admin_is_listed_only_their_own_jobs(ask, cluster):
    User.objects.update(is_superuser=True)
    store(cluster, run("3", user="ibis"))

    assert ask("jobs").text == "The portal has no jobs of wren's yet.\n"


def test_an_array_is_one_line_of_the_list(ask, cluster):
    store(cluster, run("7_1", user="wren"), run("7_2", user="wren", state="FAILED"))

    assert "1/2 failed" in ask("jobs").text.splitlines()[1]


def test_a_name_cannot_steer_the_terminal_or_widen_the_list(ask, cluster):
    store(cluster, run("12345678", user="wren", name="\x1b[2J\n" + "x" * 200))

    text = ask("jobs").text

    assert "\x1b" not in text
    assert max(map(len, text.splitlines())) <= 80


def test_more_jobs_take_no_more_queries(ask, cluster, django_assert_max_num_queries):
    store(cluster, *(run(str(number), user="wren") for number in range(40)))

    with django_assert_max_num_queries(20):
        ask("jobs")


def test_a_job_gets_the_report_that_the_command_prints(ask, cluster, command):
    store(cluster, run("1", user="wren", cpu=0.25))

    assert ask("job?job_id=1").text.strip() == command("report", "1").strip()


def test_a_waiting_job_is_explained(ask, cluster):
    load_queue(cluster, "22.05")
    PendingJob.objects.filter(job_id="39").update(user="wren")

    assert "higher priority" in ask("job?job_id=39").text


def test_an_arrays_number_lists_its_tasks(ask, cluster):
    store(cluster, run("7_1", user="wren"), run("7_2", user="wren"))

    assert {"7_1", "7_2"} <= set(first_words(ask("job?job_id=7").text))


def test_a_job_that_was_running_may_have_ended(ask, cluster):
    store(cluster, run("1", user="wren", state="RUNNING"))

    assert "If it has ended since, that is not read yet." in ask("job?job_id=1").text


def test_an_unknown_job_is_not_read_yet(ask):
    Cluster.objects.update(loaded_at=NOW - 120)

    answer = ask("job?job_id=3")

    words = " ".join(answer.json()["detail"].split())
    assert answer.status_code == 404
    assert words.startswith("Job 3 is not read yet")
    assert "last read 2 min ago" in words


def test_someone_elses_job_cannot_be_told_from_an_unknown_one(ask, cluster):
    store(cluster, run("3", user="ibis"))

    unknown = ask("job?job_id=4").text

    assert ask("job?job_id=3").text == unknown.replace("Job 4", "Job 3")


def test_an_id_on_two_clusters_gets_both_reports(ask, cluster):
    store(cluster, run("1", user="wren"))
    store(Cluster.objects.create(name="beta", timezone="UTC"), run("1", user="wren"))

    lines = ask("job?job_id=1").text.splitlines()

    assert [line for line in lines if line.startswith("On ")] == ["On alpha", "On beta"]


def test_a_wrong_cluster_is_told_the_right_ones(ask):
    assert ask("jobs?cluster=alfa").json()["detail"] == "--cluster: name one of alpha"


def test_a_script_is_priced_where_its_owner_last_ran(ask, cluster, command):
    command("rates", "--example", "--cluster", "gadi")
    store(Cluster.objects.get(name="gadi"), run("1", user="wren"))

    text = ask("cost", SCRIPT).text

    assert text.startswith("40 SU")
    assert "That is on gadi" in text


def test_a_program_is_not_taken_for_a_script(ask):
    answer = ask("cost", b"\x7fELF\0\0\0\x01" * 100)

    assert answer.status_code == 400
    assert answer.json()["detail"].startswith("script: ")


def test_a_packed_script_is_refused_before_it_is_unpacked(ask):
    packed = gzip.compress(b"#\n" * 2**24)
    ask("cost", SCRIPT)

    tracemalloc.start()
    answer = ask("cost", packed)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert answer.status_code == 400
    assert "longer than 65,536 characters" in answer.json()["detail"]
    assert peak_bytes < 2**24
