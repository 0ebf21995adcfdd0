"""Reading a job script as its scheduler would."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jobs.units import GIB, MIB
from reports.errors import BadRequestError
from tests.support.data import DATA, HOUR

SCRIPTS = DATA / "scripts"
SAMPLES = json.loads((SCRIPTS / "expected.json").read_text())
del SAMPLES["_clusters"]
REFUSED = [name for name, sample in SAMPLES.items() if "refused" in sample["expected"]]
ACCEPTED = [name for name in SAMPLES if name not in REFUSED]


def figures(estimate, names):
    every_figure = {
        "nodes": estimate.nodes,
        "cores": estimate.cores,
        "gpus": estimate.gpus,
        "memory_mib": (estimate.memory_bytes or 0) // MIB,
        "seconds": round(estimate.hours * HOUR),
        "array_tasks": estimate.array_tasks,
    }
    return {name: every_figure[name] for name in names}


@pytest.fixture
def price_sample(slurm, price):
    slurm.queues.create(
        name="q", cores_per_node=128, memory_per_node_bytes=4000 * GIB, gpus_per_node=8
    )

    def estimate(name):
        queue = "q" if SAMPLES[name]["cluster"] == "rates" else ""
        return price((SCRIPTS / name).read_bytes().decode(), queue)

    return estimate


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_sample_gets_what_its_scheduler_gave(price_sample, name):
    expected = SAMPLES[name]["expected"]
    estimate = price_sample(name)
    assert figures(estimate, expected) == expected
    assert estimate.problems == []


@pytest.mark.parametrize("name", REFUSED)
def test_a_sample_that_sbatch_refused_has_one_problem(price_sample, name):
    assert len(price_sample(name).problems) == 1


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        (
            "#SBATCH -N2 --ntasks-per-node 4 -c 2 # note\n#SBATCH --mem=3000 -t 3:00",
            {"nodes": 2, "cores": 16, "memory_mib": 6000, "seconds": 180},
        ),
        ("#SBATCH -a 1-9:2,20%2", {"array_tasks": 6}),
        (
            "#SBATCH --gpus-per-task=a100:1 -n 2 --mem-per-gpu=8G --time=1-12",
            {"cores": 2, "gpus": 2, "memory_mib": 16384, "seconds": 36 * HOUR},
        ),
        ("#SBATCH --gpus=2 --ntasks-per-gpu=4", {"cores": 8, "gpus": 2}),
        ("#SBATCH --gpus=4 --gpus-per-task=1 -c 12", {"nodes": 1, "cores": 48, "gpus": 4}),
        ("#SBATCH -n 96 --gres=gpu:4", {"nodes": 2, "cores": 96, "gpus": 8}),
        ("#SBATCH -n 24 --gres=gpu:a100:1,gpu:v100:1", {"gpus": 2}),
        ("#SBATCH -n 4 --tres-per-task=cpu=12,gres/gpu=1", {"cores": 48, "gpus": 4}),
        ("    #SBATCH --mincpus=16", {"cores": 16}),
        ("#SBATCH -n 48 --mem-per-cpu=12G", {"nodes": 2, "cores": 48}),
        (
            "#PBS -l select=1:ncpus=4:mem=64gb+2:ncpus=24:mem=48gb:ngpus=1,walltime=3:00",
            {"cores": 52, "gpus": 2, "memory_mib": 160 * 1024, "seconds": 180},
        ),
        ("#PBS -l ncpus=4, mem=8gb,\n#PBS -l ngpus=1", {"memory_mib": 8192, "gpus": 1}),
        ("#PBS -J 1-10", {"array_tasks": 10}),
        ("#PBS -l select=4:ncpus=12:mem=150gb -l place=scatter", {"nodes": 4, "cores": 48}),
        ("#PBS -l nodes=2:ppn=8 -l pmem=1gb", {"nodes": 2, "cores": 16, "memory_mib": 16384}),
        (
            "#$ -pe smp 2-4 -l h_rt=2::,h_vmem=2G -soft -l gpu=1\necho\n#$ -t 1-6:2",
            {"cores": 4, "gpus": 0, "memory_mib": 8192, "seconds": 2 * HOUR, "array_tasks": 3},
        ),
        ("#$-pe smp 16\n#$-l gpu", {"cores": 16, "gpus": 1}),
    ],
)
def test_scripts_follow_their_own_scheduler(gadi, price, script, expected):
    estimate = price(script, "gpuvolta")
    assert figures(estimate, expected) == expected
    assert estimate.problems == []


@pytest.mark.parametrize(
    ("script", "remark"),
    [
        ("set -e\n#SBATCH -n 48", "Line 2 was left out: the scheduler reads no #SBATCH line after"),
        ("#SBATCH -n 1\n# SBATCH -c 8", "Line 2 was left out: it does not start with exactly"),
        ("#SBATCH -n 1\n#$ -pe smp 8", "Line 2 was left out: only the #SBATCH lines were read"),
        ("#SBATCH --constraint=bigmem", "--constraint was left out"),
        ("#SBATCH --gres=shard:2", "--gres=shard:2 was left out"),
        ("#SBATCH --frobnicate=2", "--frobnicate was left out"),
        ("#SBATCH --gpus=4", "may insist on their share: 48 cores"),
        ("#PBS -l ncpu=48", "ncpu was left out of this estimate, and may change it. Did you mean"),
        ("#PBS -l select=2:ncpu=48", "ncpu was left out"),
        ("#$ -l h_vmen=4G", "h_vmen was left out"),
        ("#$ -l job_mem=4G", "job_mem was taken as the memory"),
    ],
)
def test_nothing_that_affects_the_price_is_dropped_silently(gadi, price, script, remark):
    assert remark in " ".join(price(script, "gpuvolta").assumptions)


def test_joined_switches_and_newer_options_are_read(slurm, price):
    estimate = price("#!/bin/sh\n#SBATCH -vN2 -Qc 4 --container-type=oci -p cpu\n")
    assert (estimate.nodes, estimate.cores, estimate.problems) == (2, 8, [])


def test_torques_gpus_may_have_a_mode(gadi, price):
    assert price("#PBS -q gpuvolta -l ncpus=12,gpus=1:shared\n").gpus == 1


def test_options_that_cost_nothing_get_no_remark(gadi, price):
    script = "#SBATCH -p normal -t 5 --mem=1G --job-name=x --mail-type=END --time-min=5 --requeue"
    assert price(script).assumptions == []


@pytest.mark.parametrize(
    ("options", "meant", "problem"),
    [
        ("--cpu-per-task=32", {"cores": 32}, "Did you mean --cpus-per-task?"),
        ("\u2013ntasks=32", {"cores": 32}, "Line 1 has a long dash"),
        ("-ntasks=32", {"cores": 32}, "-ntasks needs two dashes"),
        ("--ntasks = 32", {"cores": 32}, "no space before its equals sign"),
        ("--mem=8G --mem-per-cpu=2G", {"memory_mib": 2048}, "takes only one of --mem and"),
        ("-J ana's -n 8", {"cores": 8}, "Line 1 has a quote that is not closed"),
        ("--mem=1.5G", {"memory_mib": 1536}, "Write 1536M"),
        ("-c 200", {"nodes": 1, "cores": 200}, "200 cores on a node, and the cpu queue allows 128"),
    ],
)
def test_a_script_that_sbatch_refuses_is_priced_as_meant(slurm, price, options, meant, problem):
    estimate = price(f"#SBATCH {options}")
    assert figures(estimate, meant) == meant
    assert problem in " ".join(estimate.problems)


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo hello", "it has no #SBATCH, #PBS or #\\$ lines"),
        ("#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 2", "price each component"),
        ("#SBATCH -t soon", "--time: 'soon' is not a time"),
        ("#SBATCH -n 1\n" + "#" * 70_000, "paste just the top"),
    ],
    ids=["no directives", "heterogeneous", "bad time", "too long"],
)
def test_a_script_that_cannot_be_priced_says_why(slurm, price, script, reason):
    with pytest.raises(BadRequestError, match=reason):
        price(script)


WORDS = """-n -N -t -a -l -pe -w -B -L --gres=gpu: --gpus= --mem= select= nodes= mem= h_rt= tasks=
    0 1 2-1 1-3:0 9999999999999 : , [ ' ² x""".split()


@given(
    prefix=st.sampled_from(["#SBATCH", "#PBS", "#$"]),
    words=st.lists(st.sampled_from([*WORDS, " ", " ", " "]), max_size=8),
)
def test_any_script_is_priced_or_refused(gadi, price, prefix, words):
    try:
        estimate = price(f"{prefix} {''.join(words)}", "normal")
    except BadRequestError:
        return
    assert estimate.service_units > 0
