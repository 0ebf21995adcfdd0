import pytest

from tests.reports.explore.reading import NOVEMBER
from tests.reports.usage.cast import account
from tests.support.data import DAY, HOUR, run, store


@pytest.fixture
def load_labels(command, tmp_path):
    def load(content):
        path = tmp_path / "labels.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return command("labels", path)

    return load


@pytest.fixture
def two_months(cluster, load_labels):
    """Physics has astro and plasma below it. Nobody has labelled bio."""
    tree = [account("physics", "root"), account("astro", "physics"), account("plasma", "physics")]
    store(cluster, *tree, account("bio", "root"))
    big = {"nodes": 8, "cores": 64, "gpus": 16, "gpu_type": "a100", "queue": "gpu"}
    store(
        cluster,
        # Three of its four hours are in October.
        run("1", start=NOVEMBER - 3 * HOUR, seconds=4 * HOUR, name="gromacs", **big),
        run("2", start=NOVEMBER + DAY, user="rook", account="plasma", name="vasp", **big),
        run("3", start=NOVEMBER + DAY, user="owl", account="bio", state="FAILED", **big),
        run("4", start=NOVEMBER + 2 * DAY, user="ibis", gpus=1, wckey="grant-7"),
        run("5", start=NOVEMBER - 2 * DAY, name="vasp", cpu=None),
    )
    load_labels("account,department\nphysics,Physics\nplasma,Fusion\n")
    load_labels("user,role\nwren,Student\nowl,Whistleblower\n")
