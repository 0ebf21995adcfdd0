"""What a request comes to under Slurm's billing."""

import pytest

from jobs.units import GIB, MIB
from tests.support.data import load_partitions, load_qos, load_queue, run, store


@pytest.fixture
def lab(cluster):
    """A real Slurm's partitions, with billing weights for cores, memory and GPUs."""
    load_partitions(cluster)
    load_qos(cluster)
    load_queue(cluster, "22.05")
    return cluster


@pytest.mark.parametrize(
    ("options", "billing"),
    [
        ("-c4 --mem-per-cpu=750M", 4),
        ("-p gpu --gres=gpu:a100:2 -c3 --mem=6G", 22),
        ("-c12", 13),
    ],
)
def test_the_billing_is_what_slurm_recorded(lab, price, options, billing):
    assert price(f"#SBATCH -t 60 {options}").billing == billing


def test_the_qos_multiplies_the_charge(lab, price):
    assert price("#SBATCH -t 60 -c4 --mem=3G -q high").service_units == 8


def test_an_unnamed_gpu_model_gives_a_range(lab, price):
    estimate = price("#SBATCH -t 60 -p gpu --gpus=1 -c2 --mem=8G")
    assert estimate.lowest_service_units == 6
    assert estimate.service_units == 12


def test_a_gpu_model_is_only_on_the_nodes_that_have_it(lab, price):
    problems = price("#SBATCH -t 60 -p gpu -N 2 --gres=gpu:a100:1").problems
    assert problems == ["It needs 2 nodes with a100 GPUs, and the gpu queue has 1."]


@pytest.mark.parametrize("most_per_core_bytes", [None, 2 * GIB])
@pytest.mark.parametrize("options", ["-c4", "-N2 --ntasks-per-node=3", "-p gpu --gpus=a100:1"])
def test_the_memory_that_is_said_to_cost_no_more_is_exactly_that(
    lab, price, options, most_per_core_bytes
):
    lab.queues.update(max_memory_per_core_bytes=most_per_core_bytes)
    estimate = price(f"#SBATCH -t 60 {options} --mem=1G")
    node_mib = estimate.memory_at_this_price_bytes // estimate.nodes // MIB

    at_the_edge = price(f"#SBATCH -t 60 {options} --mem={node_mib}M")
    beyond = price(f"#SBATCH -t 60 {options} --mem={node_mib + 1}M")

    assert at_the_edge.service_units == estimate.service_units
    assert beyond.service_units > estimate.service_units or beyond.cores > estimate.cores


@pytest.fixture
def from_files(cluster):
    """A cluster whose runs were billed by weights that the portal was never told."""
    store(cluster, run(queue="gpu", cores=4, gpus=2, gib=16, billing=44))
    cluster.queues.get_or_create(name="gpu")


def test_without_weights_a_run_of_the_same_size_gives_the_billing(from_files, price):
    assert price("#SBATCH -t 60 -p gpu -c4 --gpus=2 --mem=16G").service_units == 44


def test_without_weights_or_such_a_run_it_says_that_it_may_be_far_off(from_files, price):
    assert "may be far off" in price("#SBATCH -t 60 -p gpu -c4 --gpus=1").assumptions[-1]
