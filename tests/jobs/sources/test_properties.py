"""What is written is read back, and anything else gives records or a clear refusal."""

import json
from contextlib import suppress
from datetime import datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pytest
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.rates import read_rates
from jobs.sources.records import Refusal, Run
from jobs.storing.rates import GADI_EXAMPLE
from tests.support.data import DATA, HOUR, read, store
from tests.support.logs import pbs_entry


class Facts(NamedTuple):
    number: int
    start: int
    seconds: int
    cores: int

    @property
    def end(self):
        return self.start + self.seconds

    @classmethod
    def of(cls, run):
        return cls(int(run.job_id), run.start, run.elapsed_seconds, run.cores)


ZONES = st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Australia/Lord_Howe"])
# The nights in 2025 on which those zones change their clocks.
CLOCK_CHANGES = st.sampled_from([1761440400, 1762063200, 1743865200, 1741503600])
FACTS = st.builds(
    Facts,
    number=st.integers(1, 10**7),
    start=CLOCK_CHANGES.flatmap(lambda change: st.integers(change - 9000, change + 9000)),
    seconds=st.integers(1, 10**6),
    cores=st.integers(1, 4096),
)
WORDS = st.text("abcXYZ019_-é数", min_size=1, max_size=12)
COLUMNS = ["JobName", "State", "Submit", "Start", "End", "ElapsedRaw", "AllocTRES"]


@given(FACTS, st.text("ab |\n,;'=é数", max_size=20), st.permutations(COLUMNS))
def test_sacct_text_in_any_order_with_any_name(facts, name, columns):
    name = f"x{name}y".replace("\n", "\nz")
    if "|" in name and "\n" in name:
        # Anywhere but last, such a name can make its first line look like a whole record.
        columns.remove("JobName")
        columns.append("JobName")
    cells = {
        "JobName": name,
        "State": "COMPLETED",
        "Submit": facts.start - 5,
        "Start": facts.start,
        "End": facts.end,
        "ElapsedRaw": facts.seconds,
        "AllocTRES": f"cpu={facts.cores}",
    }
    line = f"{facts.number}|" + "|".join(str(cells[column]) for column in columns)
    first, second = read(f"JobID|{'|'.join(columns)}\n{line}\n{line}\n")
    assert Facts.of(first) == facts
    assert first.name == name
    assert second == first


@given(FACTS, ZONES)
def test_local_times_keep_their_duration_across_a_change_of_clocks(facts, zone):
    moments = (facts.start - 5, facts.start, facts.end)
    times = "|".join(
        f"{datetime.fromtimestamp(moment, ZoneInfo(zone)):%FT%T}" for moment in moments
    )
    text = f"JobID|State|Submit|Start|End|ElapsedRaw\n1|FAILED|{times}|{facts.seconds}\n"
    [run] = read(text, zone)
    assert run.start - run.submit == 5
    assert run.end - run.start == facts.seconds
    # A run wholly inside the repeated hour could be in either.
    assert run.start == facts.start or facts.seconds < HOUR


@given(FACTS, st.text(max_size=20).filter(str.isprintable))
def test_sacct_json(facts, name):
    job = {
        "job_id": facts.number,
        "name": name,
        "state": {"current": ["COMPLETED"]},
        "time": {
            "submission": facts.start,
            "start": {"set": True, "number": facts.start},
            "end": facts.end,
            "elapsed": facts.seconds,
        },
        "tres": {"allocated": [{"type": "cpu", "count": facts.cores}]},
    }
    [run] = read(json.dumps({"jobs": [job]}, indent=1))
    assert Facts.of(run) == facts
    assert run.name == name


@given(FACTS, st.text("ab ;='", min_size=1, max_size=12))
def test_pbs(facts, account):
    line = pbs_entry(
        "E",
        job=facts.number,
        account=f'"{account}"',
        start=facts.start,
        end=facts.end,
        exec_host=f"n/0-{facts.cores - 1}",
        used={"walltime": f"{facts.seconds // 60}:{facts.seconds % 60}"},
    )
    [run] = read(line)
    assert Facts.of(run) == facts
    assert run.account == account


@given(FACTS, WORDS, WORDS, st.sampled_from([1, 1000]))
def test_grid_engine(facts, name, feature, ticks_per_second):
    moments = (facts.start, facts.start, facts.end)
    times = ":".join(str(ticks_per_second * moment) for moment in moments)
    [run] = read(
        f"q:n:g:u:{name}:{facts.number}:sge:0:{times}:0:0:{facts.seconds}{':0' * 17}:p:d:mpi:"
        f"{facts.cores}:0:1:0:0:-l f=a:{feature}:0:NONE:5:0:0\n"
    )
    assert Facts.of(run) == facts
    assert run.name == name
    assert run.accounted_memory_bytes == 5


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
NASTY_TEXTS = ["9" * 30, "-1", "nan", "1e999", "null", "[]", "\\ud800", *'\0|:\n"²']
NASTY_BYTES = st.sampled_from([b"\xff", *map(str.encode, NASTY_TEXTS)]) | st.binary(max_size=6)


def damaged(data, original):
    content = bytearray(original)
    for _ in range(data.draw(st.integers(1, 4))):
        start = data.draw(st.integers(0, len(content)))
        length = data.draw(st.integers(0, 12))
        content[start : start + length] = data.draw(NASTY_BYTES)
    return bytes(content)


@pytest.mark.parametrize("sample", SAMPLES)
def test_damaged_files_give_storable_records_or_a_refusal(cluster, sample):
    original = (DATA / sample).read_bytes()
    if not sample.endswith(".json"):
        original = b"".join(original.splitlines(keepends=True)[:8])
    stored = []

    @settings(max_examples=40)
    @given(st.data())
    def damage_and_store(data):
        with suppress(SourceError):
            records = read(damaged(data, original))
            sound = [record for record in records if not isinstance(record, Refusal)]
            # Another example's damage may have given the same run another owner.
            with transaction.atomic():
                counts = store(cluster, *sound)
                transaction.set_rollback(True)
            assert counts.runs == len({run.key for run in sound if isinstance(run, Run)})
            stored.extend(sound)

    damage_and_store()
    # Had every file been refused whole, nothing above would have been checked.
    assert stored


@given(st.binary(max_size=300))
def test_arbitrary_bytes_give_no_record(content):
    with suppress(SourceError):
        assert read(content) == []


@given(st.data())
def test_a_damaged_table_gives_no_negative_rate(data):
    with suppress(SourceError):
        for line in read_rates(TextFile.of(damaged(data, GADI_EXAMPLE.read_bytes()))):
            assert isinstance(line, Refusal) or line.rate >= 0
