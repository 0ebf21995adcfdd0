import shutil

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


@pytest.fixture(scope="session")
def unpolled_site(running_lab, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("unpolled"))
    reach = ["--slurm-conf", running_lab.conf, "--timezone", ZONE]
    site.run("cluster", "lab", *reach, "--backfill-days", "1")
    return site


@pytest.fixture
def site(lab, unpolled_site, tmp_path):
    """Copying an installation is quicker than making its database again."""
    return Site(shutil.copytree(unpolled_site.folder, tmp_path / "data"))
