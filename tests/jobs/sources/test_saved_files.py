"""Files as people really save them."""

import csv
import gzip
import io

import pytest

from jobs.sources.errors import SourceError
from tests.support.data import read

HEADER = "JobID|JobName|User|State|Submit|Start|End|Elapsed|AllocTRES|TotalCPU"
DAY = "2025-02-13T"
RAN = f"{DAY}09:00:00|{DAY}13:00:05|04:00:05"
ROWS = [
    f"7|größe|wren|COMPLETED|{DAY}08:50:00|{RAN}|cpu=2,mem=1.50G|12:30.500",
    f"7.0|solve||COMPLETED|{DAY}09:00:00|{RAN}|cpu=2|12:30.500",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


PROMPT = "[wren@login ~]$ "


def resaved(delimiter, text=CLEAN):
    saved = io.StringIO()
    csv.writer(saved, delimiter=delimiter).writerows(line.split("|") for line in text.splitlines())
    return saved.getvalue()


def fixed_width(name_width):
    header, *rows = [line.split("|") for line in CLEAN.replace("größe", "grosse").splitlines()]
    widths = [name_width if name == "JobName" else 21 for name in header]
    ruler = ["-" * width for width in widths]
    lines = [" ".join(map(str.rjust, row, widths)) for row in [header, ruler, *rows]]
    return " \n".join(lines) + " \n"


SAME = {
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "prompt and title": f"May\n{PROMPT}sacct -P -o JobID,State\n\n# note\n{CLEAN}\n{PROMPT}",
    "a last prompt from conda": f"{CLEAN}(base) {PROMPT}",
    "upper-case header": CLEAN.replace(HEADER, HEADER.upper()),
    "repeated header": f"{HEADER}\n{CLEAN}",
    "another header first": f"State|JobID|Submit|Start|End\n{CLEAN}",
    "no last newline": CLEAN.rstrip().encode(),
    "long delimiter": CLEAN.replace("|", "~7f3a~").replace("\n", "~7f3a~\n"),
    "padded": CLEAN.replace("|", " | "),
    "tab": resaved("\t"),
    "comma": resaved(","),
    "step id as a number": resaved(",", CLEAN.replace("7.0|", "7|")),
    "german": resaved(";", CLEAN.replace(DAY, "13.02.2025 ").replace("30.500", "30,5")),
    "american": resaved(
        ",",
        CLEAN.replace("2025-02-13T13:00:05", "2/13/2025 1:00:05 PM").replace(DAY, "2/13/25 "),
    ),
    "named month": resaved(",", CLEAN.replace(DAY, "13-Feb-2025 ")),
}


def test_fields_stand_in_for_a_header():
    assert read("\n".join(ROWS), fields=tuple(HEADER.split("|"))) == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (resaved(",", CLEAN.replace("2025-02-13T08:50:00", "13/02/2025 08:50")), "has no seconds"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (b"PK\x03\x04", "workbook"),
        ("some,other\ntable,here\n", "--fields"),
    ],
    ids=["seconds", "gzip", "workbook", "unknown"],
)
def test_what_cannot_be_read_is_refused_with_its_cause(content, cause):
    with pytest.raises(SourceError, match=cause):
        read(content)


TIMES = "COMPLETED|1739177400|1739178000|1739181600"


def test_a_step_saved_as_a_number_is_known_without_a_user_column():
    text = resaved(",", f"JobID|Partition|State|Submit|Start|End\n12|cpu|{TIMES}\n12||{TIMES}")
    assert [run.step_count for run in read(text)] == [1]


def test_fixed_width_dumps_of_different_widths_can_be_joined():
    assert read(fixed_width(10) + fixed_width(30)) == read(fixed_width(10)) * 2


def test_a_name_before_the_id_may_hold_a_line_break():
    runs = read(f"JobName|JobID|State|Submit|Start|End\nok|1|{TIMES}\ntwo\nlines|2|{TIMES}\n")
    assert [run.name for run in runs] == ["ok", "two\nlines"]


def test_the_clean_file():
    [run] = read(CLEAN)
    assert run.name == "größe"
    assert run.accounted_cpu_seconds == 750.5
    assert run.step_count == 1


@pytest.mark.parametrize("name", SAME)
def test_it_loads_the_same_as_the_clean_file(name):
    assert read(SAME[name]) == read(CLEAN)


def test_a_stray_byte_loses_no_record_and_garbles_no_other_letter():
    [run] = read(CLEAN.encode().replace(b"solve", b"r\xe9soudre"))
    assert run.name == "größe"
    assert run.accounted_cpu_seconds == 750.5


def test_fixed_width_loads_the_same_as_the_clean_file():
    assert read(fixed_width(10)) == read(CLEAN.replace("größe", "grosse"))


def test_a_value_that_sacct_cut_short_is_refused():
    [refusal] = read(fixed_width(7).replace(" grosse", "grosse+"))
    assert "cut short by sacct" in refusal.cause


def test_fixed_width_needs_no_header_if_the_fields_are_given():
    fields = ("JobID%20", "State", "Submit", "Start", "End", "NCPUS")
    [run] = read(
        f"{7:20}  COMPLETED {DAY}08:50:00 {DAY}09:00:00 {DAY}10:00:00 {4:10} \n", fields=fields
    )
    assert run.cores == 4


def test_one_field_too_many_joins_no_lines():
    fields = ("JobID", "JobName", "State", "Submit", "Start", "End", "Partition")
    records = read(f"1|a|{TIMES}\n2|b|{TIMES}\n", fields=fields)
    assert [record.cause for record in records] == ["too few fields: 6 where 7 are named"] * 2


@pytest.mark.parametrize(
    ("fields", "row"),
    [
        ("JobName,JobID,State,Submit,Start,End,Partition", f"a|1|{TIMES}"),
        ("User,JobName,Account,JobID,State,Submit,Start,End", f"u|a|1|{TIMES}"),
        ("User,Account,JobID,JobName,State,Submit,Start,End", f"u|1|a|{TIMES}"),
        ("State,Submit,Start,End,JobName,User,JobID", f"{TIMES}|a|1"),
        ("User,JobID,JobName,State,Submit,Start,End,QOS", f"u|1|a b c d e f g h i|{TIMES}"),
    ],
)
def test_short_rows_are_refused_as_such_wherever_the_id_is(fields, row):
    records = read(f"{row}\n" * 3, fields=tuple(fields.split(",")))
    assert [record.cause[:14] for record in records] == ["too few fields"] * 3


@pytest.mark.parametrize("delimiter", ["|", ";"])
@pytest.mark.parametrize(
    ("column", "whole", "cut"),
    [
        ("AllocCPUS", "128", "12"),
        ("AllocTRES", "cpu=128,node=1", "cpu=12"),
        ("ElapsedRaw", "3600", "36"),
        ("TotalCPU", "10:20:30", "10:20"),
        ("ReqMem", "500G", "500"),
        ("Account", "physics", "phys"),
    ],
)
def test_a_file_that_is_cut_inside_its_last_figure_loses_that_row(delimiter, column, whole, cut):
    text = f"JobID|State|Submit|Start|End|{column}\n1|{TIMES}|{whole}\n2|{TIMES}|{cut}"
    refusal, run = read(gzip.compress(text.replace("|", delimiter).encode()))
    assert run.job_id == "1"
    assert refusal.line == 3
    assert "may be cut short" in refusal.cause


@pytest.mark.parametrize(
    "ending", ["ReqMem|500G", "Elapsed|01:00:00", "JobName|x", "Eligible|1739177400", "MaxRSS|"]
)
def test_a_last_value_that_is_plainly_whole_needs_no_newline(ending):
    column, value = ending.split("|")
    text = f"JobID|State|Submit|Start|End|{column}\n1|{TIMES}|{value}"
    assert read(text.encode()) == read(text + "\n")


def test_day_and_month_are_never_guessed():
    with pytest.raises(SourceError, match="--date-order"):
        read(resaved(",", CLEAN.replace(DAY, "02/03/2025 ")))


def test_the_order_of_day_and_month_can_be_given():
    unsettled = resaved(",", CLEAN.replace(DAY, "02/03/2025 "))
    assert read(unsettled, date_order="dmy") == read(CLEAN.replace(DAY, "2025-03-02T"))


@pytest.mark.parametrize("name", ["top_10%", "<none>", "run#", "cost$"])
def test_a_row_that_ends_like_a_prompt_is_a_row(name):
    [run] = read(resaved(",", f"JobID|State|Submit|Start|End|JobName\n1|{TIMES}|{name}"))
    assert run.name == name


def test_a_sorted_sheet_gives_no_run_the_steps_of_another():
    later = "COMPLETED|1739190000|1739190000|1739191000"
    rows = [f"5|{TIMES}|", f"5|{later}|", f"5.batch|{TIMES}|15G", f"5.batch|{later}|1G"]
    _, refusal, second = read("\n".join(["JobID|State|Submit|Start|End|MaxRSS", *rows]))
    assert second.accounted_memory_bytes == 2**30
    assert "keep the rows in sacct's order" in refusal.cause


def test_an_error_from_sacct_is_reported_and_is_no_part_of_a_name():
    text = f"JobID|State|Submit|Start|End|JobName\n1|{TIMES}|x\nsacct: error: Connection refused\n"
    refusal, run = read(text)
    assert run.name == "x"
    assert "records may be missing" in refusal.cause


@pytest.mark.parametrize("delimiter", ["|", "\x1f", "\t"])
@pytest.mark.parametrize("first_name", ["plain", "\x1b[32mgreen", "bell\a", "~{ab~}+AGE-"])
def test_utf_8_may_first_appear_far_into_a_file(delimiter, first_name):
    plain_rows = f"1|{TIMES}|{first_name}\n" + f"2|{TIMES}|{'x' * 1000}\n" * 300
    text = f"JobID|State|Submit|Start|End|JobName\n{plain_rows}3|{TIMES}|größe\n"
    assert read(text.replace("|", delimiter))[-1].name == "größe"
