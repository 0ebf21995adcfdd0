import json
from collections import Counter
from operator import attrgetter

import pytest

from jobs.sources.parsing.values import MAX_TEXT_CHARACTERS
from jobs.sources.records import Refusal, Run, TaskLine
from jobs.units import GIB
from tests.support.data import DATA, file, read
from tests.support.logs import END, START, grid_engine_entry


def runs_in(name):
    return [record for record in read(file(f"grid-engine/{name}")) if isinstance(record, Run)]


def json_entry(**fields):
    usual = {"job_number": 1, "qname": "q", "start_time": START, "end_time": END}
    return json.dumps(usual | fields)


@pytest.fixture(scope="module")
def runs():
    return {run.name: run for run in runs_in("accounting")}


def test_tasks_of_a_parallel_job_are_no_runs():
    assert Counter(map(type, read(file("grid-engine/accounting")))) == {Run: 20, TaskLine: 3}


@pytest.mark.parametrize("name", ["accounting-univa", "accounting.jsonl"])
def test_every_form_gives_the_same_runs(name):
    facts = attrgetter("job_id", "submit", "start", "state", "cores", "accounted_cpu_seconds")
    assert list(map(facts, runs_in(name))) == list(map(facts, runs_in("accounting")))


@pytest.mark.parametrize(
    ("name", "field", "value"),
    [
        ("overrun", "state", "TIMEOUT"),
        ("mem_limit", "state", "OUT_OF_MEMORY"),
        ("cancelled", "state", "CANCELLED"),
        ("soft_limit", "state", "TIMEOUT"),
        ("soft_limit", "outcome", "fail"),
        ("bad_input", "state", "FAILED"),
        ("bad_input", "outcome", "success"),
        ("tight", "accounted_memory_doubt", "one_node"),
        ("threads", "request_form", "h_vmem"),
        ("no_outdir", "start", None),
        ("no_outdir", "end", None),
        ("range", "gpus", 1),
        ("range", "memory_requested_bytes", 3 * 1.5 * GIB),
    ],
)
def test_recorded_jobs(runs, name, field, value):
    assert getattr(runs[name], field) == value


def test_colons_in_a_category_or_a_name_shift_nothing():
    text = (DATA / "grid-engine/accounting-awkward").read_text().replace(":bind:", ":a:b:")
    peaks = {run.name: run.accounted_memory_bytes for run in read(text)}
    assert peaks == {"inf": None, "feature_colon": 4894720, "a:b": 5070848}


@pytest.mark.parametrize("prefix", ["1769703001:acct:", "accounting.0:", "common/accounting:"])
def test_a_prefix_from_the_reporting_file_or_grep_shifts_nothing(prefix):
    assert read(prefix + grid_engine_entry()) == read(grid_engine_entry())


@pytest.mark.parametrize(
    ("requests", "gpus"), [("gpu=true", 1), ("gpu=1.0", 1), ("gpu=2(0 1)", 2), ("gpu=false", 0)]
)
def test_gpus_in_other_spellings(requests, gpus):
    [run] = read(grid_engine_entry(f"{requests},h_rt=60"))
    assert run.gpus == gpus
    assert run.time_limit_seconds == 60


@pytest.mark.parametrize(
    "requests",
    ["h_vmem=INFINITY,mem_free=2G", "virtual_free=2G", "mem=2G", "mem=6G,rmem=2G", "h_data=2G"],
)
def test_memory_is_found_under_the_names_that_sites_use(requests):
    [run] = read(grid_engine_entry(requests, slots=4))
    assert run.memory_requested_bytes == 8 * GIB


@pytest.mark.parametrize("requests", ["mem=high", "mem=1"])
def test_a_resource_that_only_shares_such_a_name_is_no_memory(requests):
    [run] = read(grid_engine_entry(requests))
    assert run.memory_requested_bytes is None


@pytest.mark.parametrize("cpu", [60480000, 1.8e19, -5])
def test_impossible_cpu_time_gives_way_to_the_kernels_count(cpu):
    [run] = read(grid_engine_entry(cpu=cpu, ru_utime=50))
    assert run.accounted_cpu_seconds == 50


@pytest.mark.parametrize("ru_utime", [0, 60480000])
def test_impossible_cpu_time_is_otherwise_unknown(ru_utime):
    [run] = read(grid_engine_entry(cpu=60480000, ru_utime=ru_utime))
    assert run.accounted_cpu_seconds is None


def test_an_overflowed_peak_does_not_lose_the_run():
    [run] = read(grid_engine_entry(maxvmem=2**64 - 1))
    assert run.accounted_memory_bytes is None


@pytest.mark.parametrize(
    ("usage", "seconds"),
    [({"usage": {"cpu": 9}}, 9), ({"rusage": {"ru_utime": 5, "ru_stime": 2}}, 7), ({}, None)],
)
def test_cpu_time_in_json_is_found_or_unknown(usage, seconds):
    [run] = read(json_entry(usage=usage))
    assert run.accounted_cpu_seconds == seconds


def test_a_job_number_of_infinity_is_refused():
    [record] = read(json_entry(job_number=float("inf")))
    assert isinstance(record, Refusal)


def test_a_long_name_is_cut():
    [run] = read(json_entry(job_name="x" * 100_000))
    assert len(run.name) == MAX_TEXT_CHARACTERS


def test_a_log_that_stops_inside_its_last_figure_loses_that_line():
    whole = grid_engine_entry()
    run, refusal = read(whole + whole.removesuffix("00.0:0:0\n"))
    assert [run] == read(whole.rstrip())
    assert "stops short" in refusal.cause
