import json
from collections import Counter

import pytest

from jobs.sources.records import Refusal, Run, TaskLine
from tests.support.data import DATA, file, read

GIB = 2**30


def pbs(status, extra=""):
    return (
        "02/10/2025 10:00:00;E;7.head;user=a ctime=1739177400 start=1739178000 end=1739181600 exec_host=n/0 "
        f"Exit_status={status} resources_used.walltime=01:00:00 {extra}\n"
    )


def test_awkward_pbs_lines():
    records = read(file("pbs/awkward.log"))
    runs = [record for record in records if isinstance(record, Run)]
    assert [record.line for record in records if isinstance(record, Refusal)] == [3, 8]
    assert [run.account for run in runs[:4]] == [
        "Ocean Lab 7",
        "coral reefs",
        "a;b user=nobody",
        "",
    ]
    assert [run.memory_requested_bytes for run in runs[:4]] == [8 * GIB, 30, 8 * GIB, 1024 * GIB]
    assert (runs[2].user, runs[4].end - runs[4].start, runs[0].accounted_memory_bytes) == (
        "chidi",
        1800,
        None,
    )


def test_torque_counts_cores_memory_and_plain_seconds():
    run = next(run for run in read(file("pbs/torque.log")) if run.job_id == "48120" and run.end)
    assert (run.nodes, run.cores, run.memory_requested_bytes) == (3, 60, 60 * 2000 * 2**20)
    assert (run.state, run.accounted_cpu_seconds) == ("OUT_OF_MEMORY", 670236)


@pytest.mark.parametrize(
    ("line", "dialect", "state"),
    [
        (pbs(-11, "owner=a@b"), "", "TIMEOUT"),
        (pbs(-11, "run_count=1"), "", "FAILED"),
        (pbs(-11, "run_count=1"), "torque", "TIMEOUT"),
        (pbs(-29), "", "TIMEOUT"),
        (pbs(271, "Resource_List.walltime=01:00:00"), "", "TIMEOUT"),
        (pbs(271, "Resource_List.walltime=02:00:00"), "", "CANCELLED"),
    ],
)
def test_exit_status_follows_the_dialect(line, dialect, state):
    assert read(line, pbs_dialect=dialect)[0].state == state


def test_a_last_pbs_line_needs_no_newline_unless_it_may_have_lost_a_figure():
    line = pbs(0).rstrip()
    assert read(line) == read(pbs(0))
    assert {type(read(line[:end])[0]) for end in range(40, len(line))} == {Refusal}


def test_a_wrapped_pbs_record_is_mended():
    assert read(pbs(0).replace(" exec_host", "\nexec_host")) == read(pbs(0))


def test_three_forms_of_grid_engine_agree():
    def facts(name):
        runs = (record for record in read(file(f"grid-engine/{name}")) if isinstance(record, Run))
        return [
            (r.job_id, r.submit, r.start, r.state, r.cores, r.accounted_cpu_seconds) for r in runs
        ]

    assert len(facts("accounting")) == 20
    assert facts("accounting") == facts("accounting-univa") == facts("accounting.jsonl")


def test_grid_engine_states_and_requests():
    records = read(file("grid-engine/accounting"))
    runs = {record.name: record for record in records if isinstance(record, Run)}
    assert Counter(map(type, records)) == {Run: 20, TaskLine: 3}
    assert {
        name: runs[name].state
        for name in ("overrun", "mem_limit", "cancelled", "soft_limit", "bad_input")
    } == {
        "overrun": "TIMEOUT",
        "mem_limit": "OUT_OF_MEMORY",
        "cancelled": "CANCELLED",
        "soft_limit": "TIMEOUT",
        "bad_input": "FAILED",
    }
    assert (runs["bad_input"].outcome, runs["soft_limit"].outcome) == ("success", "fail")
    assert (runs["tight"].accounted_memory_doubt, runs["threads"].request_form) == (
        "one_node",
        "h_vmem",
    )
    assert (runs["no_outdir"].start, runs["no_outdir"].end) == (None, None)
    assert (runs["range"].gpus, runs["range"].memory_requested_bytes) == (1, 3 * 1.5 * GIB)


def test_colons_in_a_category_or_a_name_shift_nothing():
    text = (DATA / "grid-engine/accounting-awkward").read_text().replace(":bind:", ":a:b:")
    assert [(r.name, r.time_limit_seconds, r.accounted_memory_bytes) for r in read(text)] == [
        ("inf", None, None),
        ("feature_colon", 90, 4894720),
        ("a:b", 90, 5070848),
    ]


def test_torques_default_ncpus_is_not_the_count_of_cores():
    [run] = read(
        pbs(0, "Resource_List.ncpus=1 Resource_List.nodes=2:ppn=8#shared").replace(
            "n/0 ", "a/0-7+b/0-7 "
        )
    )
    assert (run.cores, run.nodes) == (16, 2)


@pytest.mark.parametrize(("hours", "doubt"), [(8, "one_node"), (15, ""), (1, "")])
def test_pbs_time_that_is_just_one_nodes_is_doubtful(hours, doubt):
    [run] = read(pbs(0, f"resources_used.cput={hours}:00:00").replace("n/0 ", "a/0-7+b/0-7 "))
    assert run.accounted_cpu_doubt == doubt


def test_a_pbs_line_that_was_cut_gives_no_figure():
    assert [type(record) for record in read(pbs(0)[:90] + pbs(1))] == [Refusal]
    assert [type(record) for record in read(pbs(0, "resources_used.mem=8000").rstrip())] == [
        Refusal
    ]
    assert read(pbs(0) + "02/10/2025 10:00:00;R;7.head;\n") == read(pbs(0))


GRID_ENGINE = (
    "all.q:n1:lab:wren:job:1:sge:0:1769697579:1769700000:1769703000:0:0:3000"
    + ":0" * 17
    + ":NONE:dept:NONE:1:0:2900.0:1.0:1.0:-l {}:0.0:NONE:1e9:0:0\n"
)


@pytest.mark.parametrize("prefix", ["1769703001:acct:", "accounting.0:", "common/accounting:"])
def test_a_prefix_from_the_reporting_file_or_grep_shifts_nothing(prefix):
    assert read(prefix + GRID_ENGINE.format("h_rt=60")) == read(GRID_ENGINE.format("h_rt=60"))


@pytest.mark.parametrize(
    ("gpu", "gpus"), [("gpu=true", 1), ("gpu=1.0", 1), ("gpu=2(0 1)", 2), ("gpu=false", 0)]
)
def test_grid_engine_requests_in_other_spellings(gpu, gpus):
    [run] = read(GRID_ENGINE.format(f"{gpu},h_rt=60,h_vmem=INFINITY,mem_free=2G"))
    assert (run.gpus, run.time_limit_seconds, run.memory_requested_bytes) == (gpus, 60, 2 * GIB)


@pytest.mark.parametrize(
    ("usage", "seconds"),
    [({"usage": {"cpu": 9}}, 9), ({"rusage": {"ru_utime": 5, "ru_stime": 2}}, 7), ({}, None)],
)
def test_cpu_time_in_json_lines_is_found_or_unknown(usage, seconds):
    line = {
        "job_number": 1,
        "qname": "q",
        "start_time": 1769700000,
        "end_time": 1769700009,
        "usage": usage,
    }
    assert read(json.dumps(line))[0].accounted_cpu_seconds == seconds
    assert isinstance(read(json.dumps(line).replace(": 1,", ": 1e999,"))[0], Refusal)
