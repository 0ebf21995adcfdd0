import json

import pytest

from tests.support.data import load_partitions, load_queue


@pytest.fixture
def queue(cluster):
    """The queue of a real Slurm 22.05. Job 39 is seventh in the cpu queue, and 45 is held."""
    load_partitions(cluster)
    load_queue(cluster, "22.05")
    cluster.refresh_from_db()


@pytest.fixture
def priority(command):
    return lambda job_id: json.loads(command("priority", job_id, "--format", "json"))
