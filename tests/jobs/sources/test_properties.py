"""What is written is read back, and anything else gives records or a clear refusal."""

import json
from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.rates import read_rates
from jobs.sources.records import Refusal
from jobs.storing.rates import GADI_EXAMPLE
from tests.support.data import DATA, read, store

ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
# Most draws fall around the nights in 2025 on which those zones change their clocks.
TIMES = st.sampled_from([1761440400, 1762063200, 1743865200, 1741503600]).flatmap(
    lambda t: st.integers(t - 9000, t + 9000)
)
FACTS = st.tuples(st.integers(1, 10**7), TIMES, st.integers(1, 10**6), st.integers(1, 4096))
WORDS = st.text("abcXYZ019_-é数", min_size=1, max_size=12)


def figures(run):
    return int(run.job_id), run.start, run.elapsed_seconds, run.cores


@given(FACTS, st.text("ab |\n,;'=é数", max_size=20), st.permutations(range(7)))
def test_sacct_text_in_any_order_with_any_name(facts, name, order):
    number, start, seconds, cores = facts
    name = f"x{name}y".replace("\n", "\nz")
    cells = {
        "JobName": name,
        "State": "COMPLETED",
        "Submit": start - 5,
        "Start": start,
        "End": start + seconds,
    }
    cells |= {"ElapsedRaw": seconds, "AllocTRES": f"cpu={cores}"}
    names = [list(cells)[index] for index in order]
    if "|" in name and "\n" in name:
        # Anywhere but last, such a name can make its first line look like a whole record.
        names.sort(key="JobName".__eq__)
    line = "|".join(str(cells[column]) for column in names)
    runs = read(f"JobID|{'|'.join(names)}\n{number}|{line}\n{number}|{line}\n")
    assert [(figures(run), run.name) for run in runs] == [(facts, name)] * 2


@given(FACTS, ZONES)
def test_local_times_keep_their_duration_across_a_change_of_clocks(facts, zone):
    number, start, seconds, cores = facts
    times = [
        f"{datetime.fromtimestamp(t, ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}"
        for t in (start - 5, start, start + seconds)
    ]
    [run] = read(
        f"JobID|State|Submit|Start|End|ElapsedRaw|NCPUS\n{number}|FAILED|{'|'.join(times)}|{seconds}|{cores}\n",
        zone,
    )
    assert (run.start - run.submit, run.end - run.start) == (5, seconds)
    assert (
        run.start == start or seconds < 3600
    )  # a run wholly inside the repeated hour could be in either


@given(FACTS, st.text(max_size=20).filter(str.isprintable))
def test_sacct_json(facts, name):
    number, start, seconds, cores = facts
    times = {
        "submission": start,
        "start": {"set": True, "number": start},
        "end": start + seconds,
        "elapsed": seconds,
    }
    job = {"job_id": number, "name": name, "state": {"current": ["COMPLETED"]}, "time": times}
    [run] = read(
        json.dumps(
            {"jobs": [job | {"tres": {"allocated": [{"type": "cpu", "count": cores}]}}]}, indent=1
        )
    )
    assert (figures(run), run.name) == (facts, name)


@given(FACTS, st.text("ab ;='", min_size=1, max_size=12))
def test_pbs(facts, account):
    number, start, seconds, cores = facts
    [run] = read(
        f'01/01/2025 00:00:00;E;{number}.a.b;account="{account}" ctime={start} start={start} end={start + seconds} '
        f"exec_host=n/0-{cores - 1} Exit_status=0 resources_used.walltime={seconds // 60}:{seconds % 60}\n"
    )
    assert (figures(run), run.account) == (facts, account)


@given(FACTS, WORDS, WORDS, st.sampled_from([1, 1000]))
def test_grid_engine(facts, name, feature, unit):
    number, start, seconds, cores = facts
    times = ":".join(str(unit * time) for time in (start, start, start + seconds))
    [run] = read(
        f"q:n:g:u:{name}:{number}:sge:0:{times}:0:0:{seconds}{':0' * 17}:p:d:mpi:"
        f"{cores}:0:1:0:0:-l f=a:{feature}:0:NONE:5:0:0\n"
    )
    assert (figures(run), run.name, run.accounted_memory_bytes) == (facts, name, 5)


SAMPLES = [
    "cases/requeued-job.sacct",
    "cases/heterogeneous-job.sacct",
    "jobstats/sacct.txt",
    "slurm-22.05/sacct.json",
    "slurm-22.05/sacctmgr-event.txt",
    "slurm-22.05/sacctmgr-assoc-ids.txt",
    "pbs/awkward.log",
    "grid-engine/accounting-awkward",
    "grid-engine/accounting.jsonl",
]
NASTY = [
    b"9" * 30,
    b"-1",
    b"\0",
    b"|",
    b":",
    b"\n",
    b'"',
    b"nan",
    b"1e999",
    b"null",
    b"[]",
    b"\xff",
    "²".encode(),
    b"\\ud800",
]


def damaged(data, original):
    content = bytearray(original)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 12))] = data.draw(
            st.sampled_from(NASTY) | st.binary(max_size=6)
        )
    return bytes(content)


@pytest.mark.parametrize("sample", SAMPLES)
@settings(max_examples=60)
@given(st.data())
def test_damaged_files_give_storable_records_or_a_refusal(cluster, sample, data):
    records = []
    with suppress(SourceError):
        records = read(
            damaged(data, b"".join((DATA / sample).read_bytes().splitlines(keepends=True)[:8]))
        )
    assert all(record.cause for record in records if isinstance(record, Refusal))
    store(cluster, *(record for record in records if not isinstance(record, Refusal)))


@given(st.binary(max_size=300), st.data())
def test_arbitrary_bytes(content, data):
    with suppress(SourceError):
        assert read(content) == []
    with suppress(SourceError):
        lines = list(read_rates(TextFile.of(damaged(data, GADI_EXAMPLE.read_bytes()))))
        assert all(line.cause if isinstance(line, Refusal) else line.rate >= 0 for line in lines)
