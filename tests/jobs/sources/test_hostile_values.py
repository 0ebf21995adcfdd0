"""Anyone can put line breaks and bars in a job's name. That must cost nobody else anything."""

import io
import re
from zoneinfo import ZoneInfo

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from jobs.sources.parsing.text import MAX_LINE_CHARACTERS, CommandOutput
from jobs.sources.parsing.values import MAX_TEXT_CHARACTERS
from jobs.sources.records import ReadOptions, Refusal, Run
from jobs.sources.slurm.sacct import SacctText
from tests.support.data import read

COLUMNS = "JobID SubmitLine User State Submit Start End NCPUS WorkDir Comment JobName".split()
HEADER = "|".join(COLUMNS)
FORGED_ROW = "666||ben|COMPLETED|1739177400|1739178000|1739181600|5000|/||forged"
DELIMITER = "~5f0c9a41be77~"

PIECES = [
    *'|\n\r,;\t"#x7 é',
    "\ufeff",
    "jobid,state",
    "JobID|State|Submit|Start|End",
    HEADER,
    "sacct: error: x",
    "---- ----",
    "1|",
    "COMPLETED",
    "{",
    "[wren@login ~]$ ",
]
HOSTILE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
FORGING = st.lists(st.sampled_from([*PIECES, f"\n{FORGED_ROW}\n"]), max_size=8).map("".join)


def cells(job_id, user="wren", submit_line="", folder="", comment="", name="relax"):
    times = ["1739177400", "1739178000", "1739181600"]
    return [job_id, submit_line, user, "COMPLETED", *times, "4", f"/{folder}", comment, name]


def exported(*rows):
    return "".join("|".join(row) + "\n" for row in [COLUMNS, *rows])


def marked(*rows, mark=DELIMITER):
    return "".join(mark.join(row) + mark + "\n" for row in [COLUMNS, *rows])


def polled(*rows):
    output = CommandOutput(io.BytesIO(marked(*rows).encode()), DELIMITER)
    return list(SacctText.recognise(output, ReadOptions()).read(ZoneInfo("UTC")))


def runs_among(records):
    return [record for record in records if isinstance(record, Run)]


def causes_among(records):
    return [record.cause for record in records if isinstance(record, Refusal)]


@pytest.mark.parametrize(
    "source", [polled, lambda *rows: read(marked(*rows))], ids=["poll", "export"]
)
@settings(max_examples=100)
@given(FORGING, FORGING, FORGING, FORGING)
def test_among_marks_no_value_starts_a_record(source, submit_line, folder, comment, name):
    records = source(cells("1", "eve", submit_line, folder, comment, name), cells("2"))
    assert [(run.job_id, run.user, run.cores) for run in records] == [
        ("1", "eve", 4),
        ("2", "wren", 4),
    ]
    assert records[0].name == name.replace("\r\n", "\n").replace("\r", "\n")


@settings(max_examples=150)
@given(st.sampled_from(["submit_line", "folder", "comment", "name"]), HOSTILE)
def test_in_a_file_a_value_harms_no_other_job(column, value):
    # An id on a new line, just before the other cells, makes a whole record. No file can show more.
    assume(column != "submit_line" or not re.search(r"[\r\n]\s*\d+\s*(\||$)", value))
    before, after = cells("1"), cells("3")
    records = read(exported(before, cells("2", "eve", **{column: value}), after))
    others = [run for run in runs_among(records) if run.job_id != "2"]
    assert others == read(exported(before, after))


@settings(max_examples=150)
@given(st.sampled_from(["submit_line", "folder", "comment", "name"]), HOSTILE)
def test_in_a_file_the_job_itself_is_read_right_or_refused(column, value):
    records = read(exported(cells("2", "eve", **{column: value}), cells("3")))
    own = [(run.user, run.cores) for run in runs_among(records) if run.job_id == "2"]
    assert own == [("eve", 4)] or (own == [] and causes_among(records))


def test_a_header_and_a_row_in_a_name_forge_nothing():
    name = "x\nJobID|User|State|Submit|Start|End\n9|ben|FAILED|1739177400|1739178000|1739181600"
    records = read(exported(cells("1", "eve", name=name), cells("2")))
    assert [run.job_id for run in runs_among(records)] == ["1", "2"]
    assert "looks like a header" in causes_among(records)[0]


def test_a_name_with_a_line_of_column_names_is_only_a_name():
    [run] = read(exported(cells("1", name="test\njobid,state")))
    assert run.name == "test\njobid,state"


@pytest.mark.parametrize(
    "source", [polled, lambda *rows: read(exported(*rows))], ids=["poll", "file"]
)
def test_a_long_name_is_cut(source):
    [run] = source(cells("1", name="x" * 100_000))
    assert len(run.name) == MAX_TEXT_CHARACTERS


def test_in_a_poll_an_over_long_value_costs_only_itself():
    records = polled(cells("1", submit_line="x" * 2 * MAX_LINE_CHARACTERS), cells("2"))
    assert [run.job_id for run in records] == ["1", "2"]


@pytest.mark.parametrize(
    "value",
    ["x" * (MAX_LINE_CHARACTERS + 1), "a\n" * 50_000, f"{'x' * 999}\n" * 3000],
    ids=["one line", "many lines", "long lines"],
)
@pytest.mark.parametrize("column", ["submit_line", "name"])
def test_in_a_file_an_over_long_record_is_refused_alone(column, value):
    records = read(exported(cells("1"), cells("2", **{column: value}), cells("3")))
    assert [run.job_id for run in runs_among(records)] == ["1", "3"]
    [cause] = causes_among(records)
    assert "longer than the limit" in cause


def test_no_part_of_a_submit_line_is_kept():
    line = "sbatch --export=KEY=hunter2 -o out.log --wrap echo hunter2 | tee hunter2\nhunter2"
    [run] = read(exported(cells("1", submit_line=line)))
    assert run.log_path == "out.log"
    assert "hunter2" not in repr(run)


def test_two_headers_in_a_value_hide_no_later_job():
    folder = "\nJobID|State|Submit|Start|End" * 2
    records = read(exported(cells("1", folder=folder), cells("2")))
    assert [run.job_id for run in runs_among(records)] == ["2"]


def test_a_header_in_a_name_swaps_no_columns_of_later_jobs():
    swapped = HEADER.replace("User", "Account")
    records = read(exported(cells("1", "eve", name=f"x\n{swapped}"), cells("2")))
    assert [run.user for run in runs_among(records)] == ["eve", "wren"]


def test_a_whole_export_in_a_name_forges_nothing():
    name = "x\n" + marked(cells("666", "ben"), mark="~made0up0by0eve~")
    records = read(marked(cells("1", "eve", name=name), cells("2")))
    assert [run.job_id for run in records] == ["1", "2"]


def test_marked_exports_can_be_joined_with_any_others():
    parts = [
        "[wren@login ~]$ sacct -p\n",
        marked(cells("1")),
        marked(cells("2")),
        "sacct: Conversion of accounting is on\n",
        marked(cells("3"), mark="~AnotherMark0~"),
        exported(cells("4")),
        marked(cells("5")),
    ]
    assert [run.job_id for run in read("".join(parts))] == list("12345")


def test_a_marked_export_needs_no_header_if_the_fields_are_given():
    _header, rows = marked(cells("1", name=f"x\n{FORGED_ROW}")).split("\n", 1)
    assert [run.job_id for run in read(rows, fields=tuple(COLUMNS))] == ["1"]


def test_a_marked_export_that_is_cut_loses_only_its_last_record():
    refusal, run = read(marked(cells("1"), cells("2"))[: -len(DELIMITER) - 2])
    assert run.job_id == "1"
    assert refusal.cause == "the file stops inside this record"


def test_in_a_marked_export_an_over_long_line_lets_no_header_in():
    name = "x" * (MAX_LINE_CHARACTERS + 1) + f"\n{HEADER}\n{FORGED_ROW}\n"
    records = read(marked(cells("1", name=name), cells("2"), cells("3")))
    assert [run.job_id for run in runs_among(records)] == ["3"]
