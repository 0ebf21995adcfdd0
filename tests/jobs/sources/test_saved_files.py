"""Files as people really save them."""

import gzip

import pytest

from jobs.sources.errors import SourceError
from jobs.sources.parsing.text import TextFile
from jobs.sources.rates import RateLine, read_rates
from jobs.sources.records import Refusal
from tests.support.data import read

HEADER = "JobID|JobName|User|State|Submit|Start|End|Elapsed|AllocTRES|TotalCPU"
ROWS = [
    "7|größe|wren|COMPLETED|2025-02-13T08:50:00|2025-02-13T09:00:00|2025-02-13T13:00:05|04:00:05|cpu=2,mem=1.50G|12:30.500",
    "7.0|solve||COMPLETED|2025-02-13T09:00:00|2025-02-13T09:00:00|2025-02-13T13:00:05|04:00:05|cpu=2|12:30.500",
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def resaved(delimiter, text=CLEAN):
    def cell(value):
        return f'"{value}"' if delimiter in value else value

    return "".join(
        delimiter.join(map(cell, line.split("|"))) + "\r\n" for line in text.splitlines()
    )


def fixed_width(name_width):
    table = [line.split("|") for line in CLEAN.replace("größe", "grosse").splitlines()]
    widths = [name_width if index == 1 else 21 for index in range(10)]
    table.insert(1, ["-" * width for width in widths])
    cut = [
        [c if len(c) <= w else c[: w - 1] + "+" for c, w in zip(row, widths, strict=True)]
        for row in table
    ]
    return "".join(
        " ".join(c.rjust(w) for c, w in zip(row, widths, strict=True)) + " \n" for row in cut
    )


SAME = {
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "latin-1": CLEAN.encode("latin-1"),
    "prompt and title": f"May\n[wren@login ~]$ sacct -P -o JobID,State,Submit\n\n# note\n{CLEAN}\n[wren@login ~]$ ",
    "a last prompt from conda": f"{CLEAN}(base) [wren@login ~]$ ",
    "upper-case header": CLEAN.replace(HEADER, HEADER.upper()),
    "repeated header": f"{HEADER}\n{CLEAN}",
    "another header first": f"State|JobID|Submit|Start|End\n{CLEAN}",
    "no last newline": CLEAN.rstrip(),
    "long delimiter": CLEAN.replace("|", "~7f3a~").replace("\n", "~7f3a~\n"),
    "padded": CLEAN.replace("|", " | "),
    "tab": resaved("\t"),
    "comma": resaved(","),
    "step id as a number": resaved(",", CLEAN.replace("7.0|", "7|")),
    "german": resaved(";", CLEAN.replace("2025-02-13T", "13.02.2025 ").replace("30.500", "30,5")),
    "american": resaved(
        ",",
        CLEAN.replace("2025-02-13T13:00:05", "2/13/2025 1:00:05 PM").replace(
            "2025-02-13T", "2/13/25 "
        ),
    ),
    "named month": resaved(",", CLEAN.replace("2025-02-13T", "13-Feb-2025 ")),
}


@pytest.mark.parametrize("name", SAME)
def test_it_loads_the_same_as_the_clean_file(name):
    [clean] = read(CLEAN)
    assert (clean.name, clean.accounted_cpu_seconds, clean.step_count) == ("größe", 750.5, 1)
    assert read(SAME[name]) == [clean]


def test_fields_stand_in_for_a_header():
    assert read("\n".join(ROWS), fields=tuple(HEADER.split("|"))) == read(CLEAN)


def test_fixed_width_loads_unless_a_value_was_cut_short():
    assert read(fixed_width(10)) == read(CLEAN.replace("größe", "grosse"))
    assert "cut short by sacct" in read(fixed_width(7).replace(" grosse", "grosse+"))[0].cause


def test_day_and_month_are_never_guessed():
    unsettled = resaved(",", CLEAN.replace("2025-02-13T", "02/03/2025 "))
    with pytest.raises(SourceError, match="--date-order"):
        read(unsettled)
    assert (
        read(unsettled, date_order="dmy")[0].start == read(CLEAN.replace("02-13", "03-02"))[0].start
    )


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


def rates(text):
    return [
        (r.queue, float(r.rate), float(r.mem_gib_per_node)) if isinstance(r, RateLine) else r
        for r in read_rates(TextFile.of(text))
    ]


@pytest.mark.parametrize(
    "text",
    [
        "queue,rate,cores_per_node,mem_gib_per_node\nbig,1.25,48,1470\n",
        "queue,rate,cores_per_node,mem_gib_per_node\nbig,1.25E+00,4.8E+01,1.47E+03\n",
        "Prices\n\nQueue;Rate;Cores per node;Mem GiB per node;Note\r\nbig;1,25;48;1.470;x\r\n;;;;\r\n",
        'queue,rate,cores_per_node,mem_gib_per_node\n"big",1.25,48.0,"1,470"\n',
    ],
)
def test_rates_are_read_as_a_spreadsheet_saves_them(text):
    assert rates(text) == [("big", 1.25, 1470)]


def test_a_row_of_totals_is_no_queue():
    found = rates("queue,rate,cores_per_node,mem_gib_per_node\nbig,2,48,190\nTotal,2,48,190\n")
    assert found == [
        ("big", 2, 190),
        Refusal(3, "'Total' is taken for a spreadsheet's sum, not a queue"),
    ]


def test_a_rate_that_could_be_thousands_is_refused():
    [refusal] = rates("queue;rate;cores_per_node;mem_gib_per_node\nbig;2;48;1.470\n")
    assert refusal == Refusal(
        2, "mem_gib_per_node: '1.470' could be thousands or a fraction; write it without the mark"
    )


TIMES = "COMPLETED|1739177400|1739178000|1739181600"


@pytest.mark.parametrize("name", ["top_10%", "<none>", "run#", "cost$"])
def test_a_row_that_ends_like_a_prompt_is_a_row(name):
    assert [
        run.name
        for run in read(resaved(",", f"JobID|State|Submit|Start|End|JobName\n1|{TIMES}|{name}"))
    ] == [name]


def test_a_step_saved_as_a_number_is_known_without_a_user_column():
    text = resaved(",", f"JobID|Partition|State|Submit|Start|End\n12|cpu|{TIMES}\n12||{TIMES}")
    assert [run.step_count for run in read(text)] == [1]


def test_a_sorted_sheet_gives_no_run_the_steps_of_another():
    later = "COMPLETED|1739190000|1739190000|1739191000"
    rows = [f"5|{TIMES}|", f"5|{later}|", f"5.batch|{TIMES}|15G", f"5.batch|{later}|1G"]
    _, refusal, second = read("\n".join(["JobID|State|Submit|Start|End|MaxRSS", *rows]))
    assert (second.accounted_memory_bytes, "keep the rows in sacct's order" in refusal.cause) == (
        2**30,
        True,
    )


def test_fixed_width_dumps_of_different_widths_can_be_joined():
    assert read(fixed_width(10) + fixed_width(30)) == read(fixed_width(10)) * 2


def test_an_error_from_sacct_is_reported_and_is_no_part_of_a_name():
    run, refusal = read(
        f"JobID|State|Submit|Start|End|JobName\n1|{TIMES}|x\nsacct: error: Connection refused\n"
    )[::-1]
    assert (run.name, refusal.line, "records may be missing" in refusal.cause) == ("x", 3, True)
    with pytest.raises(SourceError, match="refused"):
        read('{"jobs": [], "errors": [{"description": "connection refused"}]}')


def test_a_name_before_the_id_may_hold_a_line_break():
    runs = read(f"JobName|JobID|State|Submit|Start|End\nok|1|{TIMES}\ntwo\nlines|2|{TIMES}\n")
    assert [run.name for run in runs] == ["ok", "two\nlines"]


def test_older_columns_for_gpus_and_cpu_time():
    header = "JobID|State|Submit|Start|End|AllocGRES|UserCPU|SystemCPU"
    runs = read(
        f"{header}\n1|{TIMES}|gpu:2|02:00:00|10:00.000\n2|{TIMES}|gpu:v100:1|00:00:00|00:00:00\n"
    )
    assert [(r.gpus, r.gpu_type, r.accounted_cpu_seconds) for r in runs] == [
        (2, "", 7800),
        (1, "v100", None),
    ]


def test_a_rate_row_may_stop_before_the_columns_that_are_ignored():
    found = rates("queue,rate,cores_per_node,mem_gib_per_node,share\na,2,48,190\nb,3,48,190,10%\n")
    assert found == [("a", 2, 190), ("b", 3, 190)]


def test_among_commas_only_a_rate_is_in_doubt():
    refusal, line = rates(
        'queue,rate,cores_per_node,mem_gib_per_node\na,"1,125",48,190\nb,1.125,48,"1,470"\n'
    )
    assert ("could be thousands" in refusal.cause, line) == (True, ("b", 1.125, 1470))
