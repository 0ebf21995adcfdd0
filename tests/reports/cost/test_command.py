"""The `cost` command."""

import json

import pytest
from django.core.management import CommandError

from reports.display.formatting import service_units_scaled

PBS_SCRIPT = "#!/bin/sh\n#PBS -q normal\n#PBS -l ncpus=4,mem=16GB,walltime=5:00:00\n"


@pytest.fixture
def cost(gadi, command):
    return lambda flags: json.loads(command("cost", *flags.split(), "--format", "json"))


@pytest.mark.parametrize(
    ("flags", "service_units", "charged_on"),
    [
        ("-q normal -n 4 -m 16GB -t 5", 40, "cores"),
        ("-q normal -n 4 -m 60G -t 3:00", 90, "memory"),
        ("-q gpuvolta -n 12 -m 380GB -t 5:00:00", 716.23, "memory"),
        ("-q copyq -n 1 -m 10gb -t 0:01:25", 0.12, "memory"),
        ("--queue normalsr --ncpus 416 --mem 2TB --time 7:50:23", 6522.65, "cores"),
    ],
)
def test_ncis_published_examples(cost, flags, service_units, charged_on):
    estimate = cost(flags)
    assert round(estimate["service_units"], 2) == service_units
    assert estimate["charged_on"] == charged_on


def test_with_no_time_it_says_that_it_prices_one_hour(cost, command):
    assert cost("-q normal -n 1 -m 1GB")["hours"] == 1
    assert "one hour" in command.errors.getvalue()


def test_a_request_that_fits_no_node_is_priced_with_its_problem(cost):
    estimate = cost("-q normal -n 1 -m 10TB")
    assert estimate["service_units"] == 5120
    assert estimate["problems"] == [
        "It needs 10 TiB of memory on a node, and the normal queue allows 192 GiB of memory."
    ]


def test_the_text_starts_with_the_price_and_what_it_is_for(gadi, command):
    text = command("cost", "-q", "normal", "-n", "960", "-m", "1GB", "-t", "2:30")
    assert text.startswith("4.8 KSU\nfor 20 nodes, 960 cores, 1 GiB and 2 h 30 min in normal.")


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("queue", "norml"),
        ("ncpus", "0"),
        ("ncpus", "-4"),
        ("mem", "4KSU"),
        ("mem", "60"),
        ("time", "-1:00"),
        ("time", "1:02:03:04"),
        ("gpus", "x"),
        ("nodes", "0"),
    ],
)
def test_a_bad_request_names_the_field(cost, field, value):
    with pytest.raises(CommandError, match=f"^{field}: "):
        cost(f"-q normal -n 4 -m 4GB --{field}={value}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_script_is_read_from_a_file(cost, tmp_path, encoding):
    script = tmp_path / "job.sh"
    script.write_text(PBS_SCRIPT, encoding=encoding)
    assert cost(f"--script {script}")["service_units"] == 40


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_with_windows_line_breaks_is_priced_and_said_to_be_refused(cost, tmp_path, encoding):
    script = tmp_path / "job.sh"
    script.write_text(PBS_SCRIPT, encoding=encoding, newline="\r\n")
    estimate = cost(f"--script {script}")
    assert estimate["service_units"] == 40
    assert estimate["problems"] == ["The script has Windows line breaks. Convert it with dos2unix."]


def test_the_chosen_queue_wins_over_the_scripts(cost, tmp_path):
    script = tmp_path / "job.sh"
    script.write_text(PBS_SCRIPT)
    assert cost(f"--script {script} -q express")["service_units"] == 120


def test_a_missing_script_is_named(cost, tmp_path):
    with pytest.raises(CommandError, match="nowhere"):
        cost(f"--script {tmp_path}/nowhere.sh")


@pytest.mark.parametrize(
    ("amount", "shown"),
    [
        (0.07, "0.07 SU"),
        (999.6, "1.0 KSU"),
        (6522.65, "6.5 KSU"),
        (999_999, "1.0 MSU"),
        (1.5e9, "1.5 GSU"),
    ],
)
def test_scaled_units_never_show_a_thousand_or_a_false_zero(amount, shown):
    assert service_units_scaled(amount) == shown
