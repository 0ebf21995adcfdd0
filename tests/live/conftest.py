import pytest

from tests.support.lab import ZONE, Lab
from tests.support.services import wait_for
from tests.support.site import Site


@pytest.fixture(scope="session")
def running_lab():
    with Lab() as lab:
        yield lab


@pytest.fixture
def lab(running_lab):
    yield running_lab
    if waiting := running_lab.run("squeue", "-h", "-o", "%F").split():
        running_lab.run("scancel", *set(waiting))
    wait_for(lambda: not running_lab.run("squeue", "-h"), "the queue to empty")


@pytest.fixture
def site(lab, tmp_path):
    site = Site(tmp_path / "data")
    site.run("cluster", "lab", "--slurm-conf", lab.conf, "--timezone", ZONE)
    return site
