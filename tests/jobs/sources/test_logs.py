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
    assert [run.account for run in runs[:4]] == ["Ocean Lab 7", "coral reefs", "a;b user=nobody", ""]
    assert [run.memory_requested_bytes for run in runs[:4]] == [8 * GIB, 30, 8 * GIB, 1024 * GIB]
    assert (runs[2].user, runs[4].end - runs[4].start, runs[0].accounted_memory_bytes) == ("chidi", 1800, None)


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
        return [(r.job_id, r.submit, r.start, r.state, r.cores, r.accounted_cpu_seconds) for r in runs]

    assert len(facts("accounting")) == 20
    assert facts("accounting") == facts("accounting-univa") == facts("accounting.jsonl")


def test_grid_engine_states_and_requests():
    records = read(file("grid-engine/accounting"))
    runs = {record.name: record for record in records if isinstance(record, Run)}
    assert Counter(map(type, records)) == {Run: 20, TaskLine: 3}
    assert {name: runs[name].state for name in ("overrun", "mem_limit", "cancelled", "soft_limit", "bad_input")} == {
        "overrun": "TIMEOUT",
        "mem_limit": "OUT_OF_MEMORY",
        "cancelled": "CANCELLED",
        "soft_limit": "TIMEOUT",
        "bad_input": "FAILED",
    }
    assert (runs["bad_input"].outcome, runs["soft_limit"].outcome) == ("success", "fail")
    assert (runs["tight"].accounted_memory_doubt, runs["threads"].request_form) == ("one_node", "h_vmem")
    assert (runs["no_outdir"].start, runs["no_outdir"].end) == (None, None)
    assert (runs["range"].gpus, runs["range"].memory_requested_bytes) == (1, 3 * 1.5 * GIB)


def test_colons_in_a_category_or_a_name_shift_nothing():
    text = (DATA / "grid-engine/accounting-awkward").read_text().replace(":bind:", ":a:b:")
    assert [(r.name, r.time_limit_seconds, r.accounted_memory_bytes) for r in read(text)] == [
        ("inf", None, None),
        ("feature_colon", 90, 4894720),
        ("a:b", 90, 5070848),
    ]
