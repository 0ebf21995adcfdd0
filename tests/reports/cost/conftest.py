import pytest

from jobs.models import Cluster, User
from jobs.units import MIB
from reports.cost.estimate import Estimator
from reports.cost.scripts.reading import read_script
from tests.support.data import HOUR


@pytest.fixture
def gadi(cluster, command):
    """NCI's queues, which charge for the larger of the cores and the share of memory."""
    command("rates", "--example")
    return Cluster.objects.get(pk=cluster.pk)


@pytest.fixture
def slurm(cluster):
    """The partitions of the Slurm that gave the answers in tests/data/scripts."""
    usual = {
        "nodes": 8,
        "billing_weights": {"cpu": 1},
        "memory_per_node_bytes": 512_000 * MIB,
        "default_memory_per_core_bytes": 1000 * MIB,
    }
    with_gpus = usual | {"cores_per_node": 96, "gpus_per_node": 8, "gpu_types": ["a100"]}
    queues = cluster.queues
    queues.create(
        name="cpu",
        is_default=True,
        cores_per_node=128,
        gpus_per_node=0,
        default_seconds=12 * HOUR,
        **usual,
    )
    queues.create(name="ht", cores_per_node=64, threads_per_core=2, gpus_per_node=0, **usual)
    queues.create(name="gpu", **with_gpus)
    queues.create(
        name="gpudef",
        default_cores_per_gpu=12,
        default_memory_per_gpu_bytes=60_000 * MIB,
        **with_gpus,
    )
    return cluster


@pytest.fixture
def price(cluster):
    """Estimate a script, as the operator unless a viewer is given."""

    def estimate(script, queue="", viewer=None):
        current = Cluster.objects.get(pk=cluster.pk)
        request = read_script(script, current, queue=queue)
        return Estimator(current, viewer or User.operator()).estimate(request)

    return estimate
