"""Files as people really save them."""

import gzip

import pytest

from jobs.sources.rates import RateLine, read_rates
from jobs.sources.records import Refusal, SourceError
from jobs.sources.text import MAX_LINE_CHARACTERS, TextFile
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

    return "".join(delimiter.join(map(cell, line.split("|"))) + "\r\n" for line in text.splitlines())


def fixed_width(name_width):
    table = [line.split("|") for line in CLEAN.replace("größe", "grosse").splitlines()]
    widths = [name_width if index == 1 else 21 for index in range(10)]
    table.insert(1, ["-" * width for width in widths])
    cut = [[c if len(c) <= w else c[: w - 1] + "+" for c, w in zip(row, widths, strict=True)] for row in table]
    return "".join(" ".join(c.rjust(w) for c, w in zip(row, widths, strict=True)) + " \n" for row in cut)


SAME = {
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-be"),
    "latin-1": CLEAN.encode("latin-1"),
    "prompt and title": f"May\n[wren@login ~]$ sacct -P -o JobID,State,Submit\n\n# note\n{CLEAN}\n[wren@login ~]$ ",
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
        ",", CLEAN.replace("2025-02-13T13:00:05", "2/13/2025 1:00:05 PM").replace("2025-02-13T", "2/13/25 ")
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
    assert read(unsettled, date_order="dmy")[0].start == read(CLEAN.replace("02-13", "03-02"))[0].start


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (resaved(",", CLEAN.replace("2025-02-13T08:50:00", "13/02/2025 08:50")), "has no seconds"),
        (gzip.compress(CLEAN.encode())[:-12], "cut short"),
        (CLEAN + "x" * (MAX_LINE_CHARACTERS + 1), "line 4 is longer than the limit"),
        (b"PK\x03\x04", "workbook"),
        ("some,other\ntable,here\n", "--fields"),
    ],
    ids=["seconds", "gzip", "long line", "workbook", "unknown"],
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
    assert found == [("big", 2, 190), Refusal(3, "'Total' is taken for a spreadsheet's sum, not a queue")]


def test_a_rate_that_could_be_thousands_is_refused():
    [refusal] = rates("queue;rate;cores_per_node;mem_gib_per_node\nbig;2;48;1.470\n")
    assert refusal == Refusal(
        2, "mem_gib_per_node: '1.470' could be thousands or a fraction; write it without the mark"
    )
