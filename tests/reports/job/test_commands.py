"""`report` and `jobs` on a terminal."""

import json

import pytest
from django.core.management import CommandError

from tests.support.data import stored


@pytest.fixture
def job_with_a_wild_name(cluster):
    name = "\x1b[2J[red]" + "x" * 200
    return stored(cluster, name=name, cpu=0.25, gpus=1, state="FAILED", exit_code=127)


def test_the_text_report_fits_80_columns(job_with_a_wild_name, command):
    assert max(len(line) for line in command("report", "1").splitlines()) <= 80


@pytest.mark.parametrize("arguments", [["report", "1"], ["jobs"]])
def test_a_name_cannot_steer_the_terminal(job_with_a_wild_name, command, arguments):
    text = command(*arguments)

    assert "\x1b" not in text
    assert "[red]" in text


def test_a_meter_is_drawn_with_its_numbers(cluster, command):
    stored(cluster, cpu=0.25)

    assert "25% █████░░░░░░░░░░░░░░░ 1 of 4 cores busy (low)" in command("report", "1")


def test_a_task_answers_to_its_own_number(cluster, command):
    stored(cluster, "5_1", raw_id="6")

    [row] = json.loads(command("report", "6", "--format", "json"))

    assert row["job_id"] == "5_1"


def test_one_bad_id_does_not_end_the_command(cluster, command):
    stored(cluster, "5_1", raw_id="6")

    with pytest.raises(CommandError, match="2 of 3"):
        command("report", "404", "5_1", "5")

    assert command.errors.getvalue().splitlines() == [
        "There is no job 404.",
        "Job 5 has several parts. Name one, such as 5_1.",
    ]
