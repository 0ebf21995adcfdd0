"""What an estimate says that the queue, the QOS and the association would refuse."""

import pytest

from jobs.models import User
from jobs.sources.parsing.text import TextFile
from jobs.sources.slurm import sacctmgr


@pytest.fixture
def ana(slurm):
    """A member of astro, which is under physics."""
    slurm.accounts.create(name="physics", parent="root")
    slurm.accounts.create(name="astro", parent="physics")
    slurm.associations.create(account="physics")
    slurm.associations.create(account="astro")
    slurm.associations.create(account="astro", user="ana", allowed_qos=["normal", "long"])
    for name in ("normal", "long", "high"):
        slurm.qos_levels.create(name=name)
    return User.objects.create(username="ana")


@pytest.fixture
def problems(ana, price):
    return lambda options: price(f"#SBATCH {options}", viewer=ana).problems


@pytest.mark.parametrize(
    ("limits", "options", "needed", "allowed"),
    [
        ({"maxwall": "04:00:00"}, "-t 5:00:00", "5 h", "4 h"),
        ({"maxtres": "cpu=64"}, "-n 65", "65 cores", "64 cores"),
        ({"maxtres": "mem=8G"}, "--mem=9G", "9 GiB of memory", "8 GiB of memory"),
        ({"maxtrespu": "gres/gpu=2"}, "-p gpu --gpus=3", "3 GPUs", "2 GPUs"),
        ({"grptres": "node=2"}, "-N 3", "3 nodes", "2 nodes"),
        ({"maxtresmins": "cpu=600"}, "-n 11 -t 60", "660 core-minutes", "600 core-minutes"),
        ({"grptresmins": "cpu=600"}, "-n 11 -t 60", "660 core-minutes", "600 core-minutes"),
    ],
)
def test_a_limit_of_the_qos_is_named(slurm, problems, limits, options, needed, allowed):
    slurm.qos_levels.filter(name="normal").update(limits=limits)
    assert problems(options) == [f"It needs {needed}, and the normal QOS allows {allowed}."]


def test_a_limit_of_an_account_above_holds(slurm, problems):
    slurm.associations.filter(account="physics").update(limits={"maxtres": "cpu=64"})
    assert problems("-n 65") == ["It needs 65 cores, and the physics account allows 64 cores."]


def test_a_qos_overrides_a_tighter_association(slurm, problems):
    slurm.associations.filter(account="physics").update(limits={"maxwall": "01:00:00"})
    slurm.qos_levels.filter(name="long").update(limits={"maxwall": "7-00:00:00"})
    assert problems("-q long -t 2-0") == []


def test_a_qos_lifts_the_queues_time_limit_only_with_its_flag(slurm, problems):
    slurm.queues.update(max_seconds=3600)
    slurm.qos_levels.filter(name="long").update(flags=["PartitionTimeLimit"])
    assert problems("-q long -t 2:00:00") == []
    assert problems("-t 2:00:00") == ["It needs 2 h, and the cpu queue allows 1 h."]


def test_limits_that_slurm_does_not_enforce_refuse_nothing(slurm, problems):
    slurm.qos_levels.update(limits={"maxtres": "cpu=1"})
    slurm.slurm_config = {"AccountingStorageEnforce": "none"}
    slurm.save()
    assert problems("-n 2") == []


def test_a_qos_that_the_person_lacks_is_named(problems):
    assert problems("-q high") == ["The user may not use the high QOS with the astro account."]


def test_a_queue_that_is_closed_to_the_account_is_named(slurm, problems):
    slurm.queues.filter(name="cpu").update(allowed_accounts=["bio"])
    assert problems("-n 1") == ["The cpu queue does not take jobs of the astro account."]


def test_another_groups_limits_are_not_shown(slurm, problems):
    slurm.associations.create(account="bio", limits={"maxtres": "cpu=3"})
    assert problems("-A bio -n 4") == ["You are not a member of the bio account."]


def test_a_range_of_nodes_is_accepted_if_its_top_fits(slurm, problems):
    slurm.queues.update(cores_per_node=32)
    assert problems("-N 2-4 -n 100") == []


def test_an_assumed_qos_is_named_and_priced(slurm, ana, price):
    slurm.associations.filter(user="ana").update(default_qos="long")
    slurm.qos_levels.filter(name="long").update(usage_factor=0.5)
    estimate = price("#SBATCH -n 4 -t 60", viewer=ana)
    assert estimate.service_units == 2
    assert "No QOS was given, so this is for long." in estimate.assumptions


def test_the_flags_of_a_qos_are_read_from_sacctmgr():
    listing = TextFile.of("Name|UsageFactor|Flags\nlong|1|DenyOnLimit,PartitionTimeLimit\n")
    [qos] = sacctmgr.read_qos(listing)
    assert qos.flags == ["DenyOnLimit", "PartitionTimeLimit"]
