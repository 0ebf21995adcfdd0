"""The joules and the bytes in sacct's records."""

import json

import pytest

from jobs.units import GIB, MIB
from tests.jobs.sources.test_sacct import job, run_of, step
from tests.support.data import DATA, read

# An hour at 400 W.
JOULES = 1_440_000


@pytest.mark.parametrize(
    "cells",
    [
        {"AllocTRES": f"cpu=1,energy={JOULES},node=1"},
        {"ConsumedEnergyRaw": JOULES},
        {"ConsumedEnergy": "1.44M"},
        {"ConsumedEnergy": "1M", "ConsumedEnergyRaw": JOULES},
        {"ConsumedEnergyRaw": "1.44E+06"},
    ],
)
def test_energy_is_read_from_any_field_that_has_it(cells):
    assert run_of(job(**cells)).accounted_joules == JOULES


@pytest.mark.parametrize(
    "reading",
    [0, 2**64 - 2, 2**64 - 9000, 2**32 - 2, 10**12, 12, -5, "nan", "lots", "18446744.07T"],
)
@pytest.mark.parametrize("field", ["ConsumedEnergyRaw", "AllocTRES"])
def test_a_reading_that_cannot_be_true_is_unknown_and_keeps_its_run(field, reading):
    cell = f"cpu=1,energy={reading}" if field == "AllocTRES" else reading
    assert run_of(job(**{field: cell})).accounted_joules is None


def test_a_node_that_two_steps_measured_counts_once():
    steps = [step(name, ConsumedEnergyRaw=JOULES) for name in ("batch", "0")]
    assert run_of(job(ConsumedEnergyRaw=2 * JOULES), *steps).accounted_joules == JOULES


def test_the_reading_of_the_extern_step_is_the_jobs_own():
    steps = [step(name, ConsumedEnergyRaw=JOULES) for name in ("batch", "extern", "0")]
    assert run_of(job(ConsumedEnergyRaw=JOULES), *steps).accounted_joules == JOULES


def test_a_reading_of_one_node_does_not_speak_for_four():
    four_nodes = job(NNodes=4, NodeList="n[1-4]", ConsumedEnergyRaw=JOULES)
    assert run_of(four_nodes, step("batch", ConsumedEnergyRaw=JOULES)).accounted_joules is None


def moving(step_id, read_bytes, written_bytes):
    return step(
        step_id,
        TRESUsageInTot=f"cpu=00:10:00,energy=0,fs/disk={read_bytes},mem=1G",
        TRESUsageOutTot=f"energy=0,fs/disk={written_bytes}",
    )


def test_bytes_are_added_over_all_steps():
    run = run_of(job(), moving("batch", 1000, 1), *(moving(n, "2G", 10) for n in range(60)))
    assert (run.read_bytes, run.written_bytes) == (120 * GIB + 1000, 601)


@pytest.mark.parametrize("amount", [0, 2**64 - 1, 2**60, "many"])
def test_bytes_that_were_not_sampled_are_unknown(amount):
    run = run_of(job(), moving("batch", amount, amount))
    assert (run.read_bytes, run.written_bytes) == (None, None)


@pytest.mark.parametrize(("tasks", "read_bytes"), [(1, 3 * MIB), (4, None)])
def test_the_largest_task_speaks_only_for_a_step_of_one_task(tasks, read_bytes):
    assert run_of(job(), step(0, NTasks=tasks, MaxDiskRead="3.00M")).read_bytes == read_bytes


def test_json_gives_the_same_figures():
    document = json.loads((DATA / "slurm-22.05/sacct.json").read_text())
    one = next(each for each in document["jobs"] if each["time"]["elapsed"] and each["steps"])
    joules = 400 * one["time"]["elapsed"]
    one["tres"]["allocated"].append({"type": "energy", "name": None, "count": joules})
    one["steps"] = one["steps"][:1]
    for side, count in (("requested", 5000), ("consumed", 70)):
        one["steps"][0]["tres"][side]["total"] = [{"type": "fs", "name": "disk", "count": count}]

    [run] = read(json.dumps({"jobs": [one]}))

    assert (run.accounted_joules, run.read_bytes, run.written_bytes) == (joules, 5000, 70)
