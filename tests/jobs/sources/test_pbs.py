import pytest

from jobs.models import Job
from jobs.sources.parsing.values import MAX_TEXT_CHARACTERS
from jobs.sources.records import Refusal, Run
from jobs.units import GIB, MIB
from tests.support.data import HOUR, file, read
from tests.support.logs import END, START, SUBMIT, pbs_entry

QUEUED = pbs_entry("Q", at="08:50:00", asked={"ncpus": 4})
STARTED = pbs_entry("S", at="09:00:00")
DELETED = "02/10/2025 09:30:00;D;7.head;requestor=wren@login\n"


def aborted(message):
    return f"02/10/2025 09:30:00;A;7.head;{message}\n"


@pytest.fixture(scope="module")
def awkward():
    return [record for record in read(file("pbs/awkward.log")) if isinstance(record, Run)]


def test_quoted_values_may_hold_blanks_and_keys(awkward):
    assert [run.account for run in awkward[:3]] == ["Ocean Lab 7", "coral reefs", "a;b user=nobody"]
    assert awkward[2].user == "chidi"


def test_sizes_are_read_in_every_unit(awkward):
    assert [run.memory_requested_bytes for run in awkward[:4]] == [8 * GIB, 30, 8 * GIB, 1024 * GIB]


def test_a_missing_start_is_worked_out_from_the_wall_time(awkward):
    assert awkward[4].end - awkward[4].start == 1800


def test_broken_lines_are_refused_by_number():
    records = read(file("pbs/awkward.log"))
    assert [record.line for record in records if isinstance(record, Refusal)] == [3, 8]


def test_torque_counts_cores_memory_and_plain_seconds():
    run = next(run for run in read(file("pbs/torque.log")) if run.job_id == "48120" and run.end)
    assert run.nodes == 3
    assert run.cores == 60
    assert run.memory_requested_bytes == 60 * 2000 * MIB
    assert run.accounted_cpu_seconds == 670236


def test_torques_default_ncpus_is_not_the_count_of_cores():
    asked = {"ncpus": 1, "nodes": "2:ppn=8#shared"}
    [run] = read(pbs_entry("E", asked=asked, exec_host="a/0-7+b/0-7"))
    assert run.cores == 16


@pytest.mark.parametrize(
    ("values", "dialect", "state"),
    [
        ({"Exit_status": -11, "owner": "a@b"}, "", "TIMEOUT"),
        ({"Exit_status": -11, "run_count": 1}, "", "FAILED"),
        ({"Exit_status": -11, "run_count": 1}, "torque", "TIMEOUT"),
        ({"Exit_status": -10}, "torque", "OUT_OF_MEMORY"),
        ({"Exit_status": -29}, "", "TIMEOUT"),
        ({"Exit_status": 267}, "", "FAILED"),
        ({"Exit_status": 271, "asked": {"walltime": "01:00:00"}}, "", "TIMEOUT"),
        ({"Exit_status": 271, "asked": {"walltime": "02:00:00"}}, "", "CANCELLED"),
    ],
)
def test_exit_status_follows_the_dialect(values, dialect, state):
    [run] = read(pbs_entry("E", **values), pbs_dialect=dialect)
    assert run.state == state


@pytest.mark.parametrize(("hours", "doubt"), [(8, "one_node"), (15, ""), (1, "")])
def test_cpu_time_that_is_just_one_nodes_is_doubtful(hours, doubt):
    [run] = read(pbs_entry("E", exec_host="a/0-7+b/0-7", used={"cput": f"{hours}:00:00"}))
    assert run.accounted_cpu_doubt == doubt


def test_impossible_cpu_time_is_unknown():
    [run] = read(pbs_entry("E", used={"cput": "596523:14:07"}))
    assert run.accounted_cpu_seconds is None


def test_a_long_name_is_cut():
    [run] = read(pbs_entry("E", jobname="x" * 100_000))
    assert len(run.name) == MAX_TEXT_CHARACTERS


def test_a_whole_last_line_needs_no_newline():
    assert read(pbs_entry("E").rstrip()) == read(pbs_entry("E"))


def test_a_last_line_that_may_have_lost_a_figure_is_refused():
    line = pbs_entry("E", used={"mem": "8000kb"}).rstrip()
    for length in range(line.index("mem=") + 1, len(line)):
        [refusal] = read(line[:length])
        assert "may be cut or still being written" in refusal.cause


def test_a_cut_line_gives_no_figure_to_the_record_that_follows_it():
    [refusal] = read(pbs_entry("E")[:90] + pbs_entry("E", job=8))
    assert "cut short" in refusal.cause


def test_a_wrapped_record_is_mended():
    assert read(pbs_entry("E").replace(" exec_host", "\nexec_host")) == read(pbs_entry("E"))


def test_a_wrapped_record_that_never_ends_costs_only_itself():
    endless = pbs_entry("E") + f"a={'x' * 1000}\n" * 3000
    refusal, run = read(endless + pbs_entry("E", job=8))
    assert "longer than the limit" in refusal.cause
    assert run.job_id == "8"


def test_a_requeue_with_no_message_is_passed_over():
    assert read("02/10/2025 10:00:00;R;7.head;\n") == []


@pytest.mark.parametrize("zone", ["UTC", "Asia/Tokyo"])
def test_a_job_deleted_while_it_waited_is_a_run_that_never_started(zone):
    [run] = read(QUEUED + DELETED, zone)
    assert run.state == "CANCELLED"
    assert run.start is None
    assert run.end == SUBMIT + 40 * 60
    assert run.cancelled_by == "wren"
    assert run.cores_requested == 4


def test_a_deleted_job_that_has_an_end_is_one_run():
    assert read(QUEUED + DELETED + pbs_entry("E")) == read(pbs_entry("E"))


def test_a_running_job_is_not_ended_by_the_request_to_delete_it():
    assert [run.state for run in read(QUEUED + STARTED + DELETED)] == ["RUNNING"]


def test_a_job_aborted_for_its_dependency_says_so():
    [run] = read(QUEUED + aborted("Job deleted as result of dependency on job 6.head"))
    assert run.reason == "DependencyNeverSatisfied"


def test_a_job_aborted_while_it_ran_has_failed():
    _, run = read(STARTED + aborted("Job aborted on PBS Server initialization"))
    assert run.state == "FAILED"
    assert run.elapsed_seconds == 30 * 60


def phase(kind, at, cores, **values):
    return pbs_entry(kind, at=at, exec_host=f"n/0*{cores}", **values)


WHOLE = phase("E", "13:00:00", 16, end=END + 3 * HOUR, used={"walltime": "4:00:00"})
# 16 cores for an hour, 8 for two hours and 4 for an hour, all of them busy.
SHRUNK = [
    phase("S", "09:00:00", 16),
    phase("u", "10:00:00", 16, used={"cput": "16:00:00"}),
    phase("c", "10:00:00", 8),
    phase("u", "12:00:00", 8, used={"cput": "32:00:00", "walltime": "2:00:00"}),
    phase("c", "12:00:00", 4),
    phase("e", "13:00:00", 4, end=END + 3 * HOUR, used={"cput": "36:00:00"}),
    WHOLE,
]


@pytest.mark.parametrize(
    "files",
    [[SHRUNK], [[line] for line in SHRUNK], [[WHOLE], SHRUNK], [SHRUNK, SHRUNK[3:], [WHOLE]]],
    ids=["one file", "a file a line", "after the whole job", "parts again"],
)
def test_a_job_that_gave_nodes_back_has_a_run_for_each_size(command, cluster, tmp_path, files):
    for lines in files:
        (tmp_path / "log").write_text("".join(lines))
        command("ingest", tmp_path / "log")
    fields = ("state", "start", "cores", "elapsed_seconds", "accounted_cpu_seconds")
    assert list(Job.objects.order_by("start").values_list(*fields)) == [
        ("RESIZING", START, 16, HOUR, 16 * HOUR),
        ("RESIZING", START + HOUR, 8, 2 * HOUR, 16 * HOUR),
        ("COMPLETED", START + 3 * HOUR, 4, HOUR, 4 * HOUR),
    ]


@pytest.mark.parametrize(
    ("asked", "more", "gpus"),
    [
        ({"nodes": "2:ppn=4:gpu=2"}, {}, 4),
        ({"nodes": "1+1#gpus=2"}, {}, 4),
        ({"nodes": "1:ppn=4", "gpus": 2}, {}, 2),
        ({"ncpus": 4, "gpu": 3}, {}, 3),
        ({"nodes": "2", "nodect": "2:ppn=32:gpus=2"}, {}, 4),
        ({"neednodes": "2:ppn=4:gpus=1", "nodect": 2}, {}, 2),
        ({"gres": "matlab:5%gpu:2"}, {}, 2),
        ({"gres": "gpu"}, {}, 1),
        ({"gres": "gpumem:16"}, {}, 0),
        ({"gpus": 1}, {"exec_gpus": "a-gpu/0+b-gpu/0"}, 2),
        ({}, {"req_information.task_count.0": 3, "req_information.gpus.0": 2}, 6),
    ],
)
def test_gpus_are_found_wherever_torque_names_them(asked, more, gpus):
    [run] = read(pbs_entry("E", asked=asked, **more))
    assert run.gpus == gpus
