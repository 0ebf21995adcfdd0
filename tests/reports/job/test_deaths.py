"""Why a run died, and where its log is."""

import pytest

from jobs.models import Job, User
from reports.job.log_file import where_to_look
from tests.reports.job.reading import report, rules
from tests.support.data import DAY, HOUR, NOW, run, store, stored

NEXTFLOW_FOLDER = "/work/3f/" + "a" * 30
AT_THE_LIMIT = {"time_limit_seconds": 2 * HOUR + 40}
DEATHS = {
    "oom": {"state": "OUT_OF_MEMORY"},
    "killed_at_memory_limit": {"state": "FAILED", "exit_code": 137, "peak_gib": 15.8},
    "step_oom": {"state": "FAILED", "exit_code": 1, "steps_out_of_memory": 1},
    "timeout": {"state": "TIMEOUT"},
    "stopped_before_time_limit": {"state": "FAILED", "exit_code": 12, **AT_THE_LIMIT},
    "output_folder": {"state": "FAILED", "exit_code": 0, "exit_signal": 53},
    "killed_step": {"steps_killed": 1},
    "signal": {"state": "FAILED", "exit_code": 0, "exit_signal": 11},
    "exit_code": {"state": "FAILED", "exit_code": 127},
    "node_fail": {"state": "NODE_FAIL"},
    "preempted": {"state": "PREEMPTED"},
    "cancelled_by_other": {"state": "CANCELLED", "cancelled_by": "root"},
    "cancelled": {"state": "CANCELLED", "cancelled_by": "wren"},
}


def never_started(cluster, **fields):
    record = run(state="CANCELLED", seconds=0, cpu=None, peak_gib=None, **fields)
    record.start = None
    store(cluster, record)
    return Job.objects.get()


@pytest.mark.parametrize("rule", DEATHS)
def test_each_death_gets_its_own_note_and_no_other(cluster, rule):
    assert rules(stored(cluster, **DEATHS[rule])) == [rule]


@pytest.mark.parametrize("rule", DEATHS)
def test_no_note_on_a_death_has_a_gap_in_it(cluster, rule):
    [note] = report(stored(cluster, **DEATHS[rule])).notes

    assert "unknown" not in note.text


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"exit_code": 127}, "a command was not found"),
        ({"exit_code": 0, "exit_signal": 11}, "segmentation fault"),
        ({"exit_code": 137}, "too much memory"),
    ],
)
def test_an_exit_code_or_signal_is_explained(cluster, fields, words):
    [note] = report(stored(cluster, state="FAILED", **fields)).notes

    assert words in note.text


@pytest.mark.parametrize(
    "fields",
    [
        {"exit_code": 137, "peak_gib": 4},
        {"exit_code": 1, "peak_gib": 15.8},
        {"exit_code": 12},
        {"exit_code": 1, **AT_THE_LIMIT},
    ],
    ids=["killed far below", "an error near the memory", "12 early", "an error near the time"],
)
def test_one_sign_alone_does_not_blame_a_limit(cluster, fields):
    assert rules(stored(cluster, state="FAILED", **fields)) == ["exit_code"]


def test_a_failed_dependency_is_named(cluster):
    assert rules(never_started(cluster, reason="Dependency")) == ["dependency"]


def test_without_the_reason_a_failed_dependency_is_known_by_the_submit_line(command, tmp_path):
    export = tmp_path / "jobs.txt"
    export.write_text(
        "JobID|User|State|Submit|Start|End|SubmitLine\n"
        f"58|wren|CANCELLED|{NOW - 90}|None|{NOW - 60}|sbatch -d afterok:56 fit.sh\n"
    )

    command("ingest", export)

    assert rules(Job.objects.get()) == ["dependency"]


def test_a_job_that_its_owner_cancelled_while_it_waited_did_not_lose_its_dependency(cluster):
    assert rules(never_started(cluster, reason="Dependency", cancelled_by="wren")) == ["cancelled"]


@pytest.mark.parametrize(
    ("fields", "path"),
    [
        ({"log_path": "out/%x-%4j.log"}, "/w/out/relax-0001.log"),
        ({"log_path": "/logs/%u/%A_%a.%%", "job_id": "7_3", "raw_id": "9"}, "/logs/wren/7_3.%"),
        (
            {"log_path": "%j.%N", "job_id": "7_3", "raw_id": "9", "node_list": "c[07-09]"},
            "/w/9.c07",
        ),
        ({"log_path": "a\\%j"}, "/w/a%j"),
        ({"log_path": "%S.%r", "sluid": "s6ZXMAPG5WCA00"}, "/w/s6ZXMAPG5WCA00.0"),
        ({"log_path": "%S.out"}, ""),
        ({"log_path": "%j.out", "job_id": "7_3", "raw_id": ""}, ""),
        ({"job_id": "7_3", "name": "nf-ALIGN_(s1)", "work_dir": NEXTFLOW_FOLDER}, ""),
        ({"name": "nf-ALIGN_(s1)", "work_dir": NEXTFLOW_FOLDER}, f"{NEXTFLOW_FOLDER}/.command.log"),
        ({}, ""),
    ],
)
def test_the_path_of_the_log_is_given_only_where_it_is_known(cluster, fields, path):
    job = stored(cluster, **{"work_dir": "/w"} | fields)

    assert report(job).log_path == path


def test_a_requeued_jobs_log_has_its_restart_count(cluster):
    requeued = run(state="REQUEUED", start=NOW - 2 * DAY, log_path="/w/%j.%2r")
    store(cluster, requeued, run(log_path="/w/%j.%2r"))

    paths = [report(job).log_path for job in Job.objects.order_by("submit")]

    assert paths == ["/w/1.00", "/w/1.01"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"log_path": "%x-%j.out", "work_dir": "/w"}, "its output file, /w/relax-*.out"),
        (
            {"name": "nf-ALIGN_(s1)", "log_path": "/dev/null", "work_dir": NEXTFLOW_FOLDER},
            f"number 3, counting from 0, of those listed in {NEXTFLOW_FOLDER}/.command.sh",
        ),
    ],
)
def test_an_array_task_whose_log_is_not_recorded_is_told_how_to_find_it(cluster, fields, words):
    job = stored(cluster, job_id="7_3", raw_id="", **fields)

    assert where_to_look(job).endswith(words)


@pytest.fixture
def job_on_a_bad_node(cluster):
    """Node c1 fails every run of three people, whose work succeeds on c2 and c3."""
    runs = []
    for number in range(90):
        node = f"c{number // 3 % 3 + 1}"
        runs.append(
            run(
                str(number + 1),
                state="FAILED" if node == "c1" else "COMPLETED",
                start=NOW - DAY + number * 60,
                user=["wren", "ibis", "heron"][number % 3],
                exit_code=1 if node == "c1" else 0,
                node_list=node,
            )
        )
    store(cluster, *runs)
    return Job.objects.get(job_id="1")


def test_a_failure_on_a_suspect_node_may_not_be_its_owners_fault(job_on_a_bad_node):
    assert rules(job_on_a_bad_node) == ["exit_code", "suspect_node"]


def test_the_remark_on_a_suspect_node_names_nobody_else(job_on_a_bad_node, client):
    client.force_login(User.objects.create(username="wren"))

    page = client.get(job_on_a_bad_node.get_absolute_url()).text

    assert "may not be your fault" in page
    assert "ibis" not in page
    assert "/nodes/alpha/c1" not in page
