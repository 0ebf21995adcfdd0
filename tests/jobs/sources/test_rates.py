from decimal import Decimal

import pytest

from jobs.sources.parsing.text import TextFile
from jobs.sources.rates import RateLine, read_rates
from jobs.sources.records import Refusal

HEADER = "queue,rate,cores_per_node,mem_gib_per_node"
BIG = RateLine("big", Decimal("1.25"), cores_per_node=48, mem_gib_per_node=1470, gpus_per_node=None)


def rates(text):
    return list(read_rates(TextFile.of(text)))


@pytest.mark.parametrize(
    "text",
    [
        f"{HEADER}\nbig,1.25,48,1470\n",
        f"{HEADER}\nbig,1.25E+00,4.8E+01,1.47E+03\n",
        f'{HEADER}\n"big",1.25,48.0,"1,470"\n',
        f"{HEADER},share\nbig,1.25,48,1470\n",
        f"{HEADER},share\nbig,1.25,48,1470,10%\n",
        "Prices\n\nQueue;Rate;Cores per node;Mem GiB per node\r\nbig;1,25;48;1.470\r\n;;;\r\n",
    ],
)
def test_rates_are_read_as_a_spreadsheet_saves_them(text):
    assert rates(text) == [BIG]


def test_a_row_of_totals_is_no_queue():
    refusal = Refusal(3, "'Total' is taken for a spreadsheet's sum, not a queue")
    assert rates(f"{HEADER}\nbig,1.25,48,1470\nTotal,2,48,190\n") == [BIG, refusal]


@pytest.mark.parametrize(
    "text", [f"{HEADER}\nbig,2,48,1.470\n".replace(",", ";"), f'{HEADER}\nbig,"1,125",48,190\n']
)
def test_a_number_that_could_be_thousands_is_refused(text):
    [refusal] = rates(text)
    assert "could be thousands or a fraction" in refusal.cause


def test_among_commas_a_point_marks_a_fraction():
    [line] = rates(f"{HEADER}\nbig,1.125,48,190\n")
    assert line.rate == Decimal("1.125")


def test_a_garbled_name_makes_no_queue():
    [refusal] = rates(f"{HEADER}\ngroß,2,48,190\n".encode("latin-1"))
    assert "Save the file as UTF-8" in refusal.cause
