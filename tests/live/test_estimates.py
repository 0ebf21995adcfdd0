"""Estimates for generated scripts, against what a real Slurm gives and bills.

ESTIMATES_SEED and ESTIMATES_SCRIPTS choose other scripts, or more.
"""

import os
import random
from dataclasses import asdict
from itertools import count, islice

import pytest

from jobs.models import Cluster, User
from jobs.sources.slurm import tres
from reports.cost.estimate import Estimator
from reports.cost.scripts.reading import read_script
from tests.support.services import wait_for

SEED = int(os.environ.get("ESTIMATES_SEED", "1"))
SCRIPTS = int(os.environ.get("ESTIMATES_SCRIPTS", "60"))

PARTITIONS = {
    "capped": "Nodes=c[1-2] MaxMemPerCPU=2000 DefaultTime=30 TRESBillingWeights=CPU=2,Mem=0.5G",
    "gpudef": "Nodes=g[1-2] JobDefaults=DefCpuPerGPU=3,DefMemPerGPU=5000 MaxTime=120",
}
# One choice from each list makes a script.
SHAPES = [
    "",
    "-n 5",
    "-n 20",
    "-n 40",
    "-c 6",
    "-c 20",
    "-n 3 -c 4",
    "-n 2 -c 9",
    "-N 2",
    "-N 1-2",
    "-N 1-2 -n 24",
    "-N 2 --ntasks-per-node=3",
    "-n 6 --ntasks-per-node=3",
    "--ntasks-per-node=4 -c 2",
    "--mincpus=7",
    "-c 2 --exclusive",
]
MEMORY = ["", "", "--mem=3000", "--mem=9G", "--mem=0", "--mem-per-cpu=750M", "--mem-per-cpu=3G"]
GPUS = [
    "--gres=gpu:1",
    "--gres=gpu:a100:2",
    "--gpus=1",
    "--gpus=v100:2",
    "--gpus-per-node=2",
    "--gpus-per-node=3",
    "--gpus=2 --gpus-per-node=1",
]
TIMES = ["", "-t 10", "-t 1:30:00", "-t 3-0"]


def generated_options(chance):
    partition = chance.choice(["cpu", "cpu", "debug", "capped", "gpu", "gpu", "gpudef"])
    options = [f"-A bio -p {partition}", *map(chance.choice, (SHAPES, MEMORY, TIMES))]
    if partition.startswith("gpu"):
        options.append(chance.choice(GPUS))
    return " ".join(filter(None, options))


def is_predictable(options):
    """Under MaxMemPerCPU, Slurm 22.05 can give six tasks of two cores only eleven cores."""
    return not ("-p capped" in options and "--ntasks-per-node" in options)


def estimate_inside(scripts):
    cluster = Cluster.objects.get()
    estimator = Estimator(cluster, User.operator())
    return [asdict(estimator.estimate(read_script(script, cluster))) for script in scripts]


@pytest.fixture
def partitions(lab):
    for name, settings in PARTITIONS.items():
        lab.run("scontrol", "create", f"PartitionName={name}", *settings.split())
    yield
    for name in PARTITIONS:
        lab.run("scontrol", "delete", f"PartitionName={name}")


def billing_when_allocated(lab, options):
    """Ask for an allocation on the idle cluster. Return None if Slurm does not give one.

    salloc takes the same options as sbatch, and is much quicker, as it launches nothing on a node.
    """
    wait_for(lambda: not lab.run("squeue", "-h"), "the cluster to be idle", pause=0.05)
    show = "squeue -h -j $SLURM_JOB_ID -O tres-alloc:200"
    command = f"salloc --immediate {options} sh -c '{show}' || true"
    given = lab.run("sh", "-c", command, user="lab_ana").strip()
    if not given:
        return None
    return tres.amounts(given).get("billing", 0)


def disagreement(estimate, billing):
    if billing is None:
        return "" if estimate["problems"] else "Slurm refused it, and the estimate had no problem."
    if estimate["problems"]:
        return f"Slurm ran it, but the estimate said: {estimate['problems']}"
    lowest_billing = round(estimate["lowest_service_units"] / estimate["hours"])
    if lowest_billing <= billing <= estimate["billing"]:
        return ""
    return f"Slurm billed {billing}, and the estimate {lowest_billing} to {estimate['billing']}."


def test_generated_scripts_are_priced_as_slurm_bills_them(lab, partitions, site):
    chance = random.Random(SEED)
    generated = (generated_options(chance) for _ in count())
    every_options = list(islice(filter(is_predictable, generated), SCRIPTS))
    scripts = [f"#!/bin/sh\n#SBATCH {options}\n" for options in every_options]
    site.run("poll")
    estimates = site.call(estimate_inside, scripts)

    billings = [billing_when_allocated(lab, options) for options in every_options]

    disagreements = [
        f"{options}: {sentence}"
        for options, estimate, billing in zip(every_options, estimates, billings, strict=True)
        if (sentence := disagreement(estimate, billing))
    ]
    assert not disagreements, "\n".join(disagreements)
    assert billings.count(None) < SCRIPTS * 2 / 3
