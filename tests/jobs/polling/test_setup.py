"""Polling partitions and accounts."""

import pytest

from jobs.models import Cluster, Coordinator, Queue
from jobs.sources.records import AssociationLine
from jobs.storing.accounts import store_coordinators
from jobs.units import MIB
from tests.support.data import store


@pytest.fixture
def polled_partition(stand_ins, poll_once):
    def poll(settings, config=""):
        stand_ins.add(
            "scontrol",
            f"""case "$*" in
                *config) echo '{config}';;
                *) echo 'PartitionName=gpu {settings}';;
            esac""",
        )
        assert not poll_once("partitions").is_failure
        return Queue.objects.get()

    return poll


@pytest.mark.parametrize(
    ("settings", "gives_whole_nodes"),
    [
        ("OverSubscribe=EXCLUSIVE", True),
        ("OverSubscribe=NO Exclusive=NODE", True),
        ("OverSubscribe=NO Exclusive=TOPO", True),
        ("OverSubscribe=NO Exclusive=USER", False),
        ("OverSubscribe=NO ExclusiveUser=YES", False),
    ],
)
def test_each_way_of_giving_whole_nodes(polled_partition, settings, gives_whole_nodes):
    assert polled_partition(settings).is_exclusive == gives_whole_nodes


def test_a_partition_takes_from_the_cluster_what_it_leaves_unset(polled_partition):
    queue = polled_partition(
        "JobDefaults=DefCpuPerGPU=12 DefMemPerNode=4000 MaxMemPerNode=UNLIMITED",
        config="JobDefaults = DefCpuPerGPU=2,DefMemPerGPU=600\nDefMemPerCPU = 5\nMaxMemPerCPU = 9",
    )
    assert queue.default_cores_per_gpu == 12
    assert queue.default_memory_per_gpu_bytes == 600 * MIB
    assert queue.default_memory_per_node_bytes == 4000 * MIB
    assert queue.default_memory_per_core_bytes is None
    assert queue.max_memory_per_core_bytes == 9 * MIB


def test_a_partition_says_who_may_use_it(polled_partition):
    queue = polled_partition("AllowAccounts=ALL AllowQos=high,normal DenyAccounts=arts")
    assert queue.allowed_accounts == []
    assert queue.allowed_qos == ["high", "normal"]
    assert queue.denied_accounts == ["arts"]


def test_members_do_not_lead_through_users_are_coords(cluster):
    lines = [
        AssociationLine(account="open", user="", queue="", parent="root"),
        AssociationLine(account="sub", user="", queue="", parent="open"),
        AssociationLine(account="open", user="wren", queue="", parent=""),
    ]
    store(cluster, *lines)
    listed = {"open": {"wren", "heron"}, "sub": {"wren", "heron"}, "elsewhere": {"owl"}}
    store_coordinators(cluster, listed, flagged_accounts={"open"}, associations=lines)
    stored = set(Coordinator.objects.values_list("account", "user"))
    assert stored == {("open", "heron"), ("sub", "heron")}


def test_private_data_hides_totals_even_when_it_makes_the_poll_fail(stand_ins, poll_once):
    stand_ins.add("scontrol", "echo 'ClusterName = lab'; echo 'PrivateData = none'")
    stand_ins.add("sacctmgr", """[ "$*" = "show config" ] && echo 'PrivateData = accounts,usage'""")
    poll_once("partitions")
    assert not Cluster.objects.get().shows_totals_to_members
    assert poll_once("accounts").is_failure
    assert Cluster.objects.get().private_data == {"accounts", "usage"}
