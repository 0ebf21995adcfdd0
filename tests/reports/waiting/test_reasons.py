import pytest

from jobs.models import PendingJob, Qos
from jobs.sources.records import AssociationLine
from reports.waiting.priority import Waiting
from tests.reports.waiting.queues import change, waiting
from tests.support.data import load_queue, store


@pytest.fixture
def reason_for(cluster, queue):
    """Job 39 asks for 12 cores, under the normal QOS and the astro account."""
    limits = {
        "maxjobspu": "3",
        "maxtrespu": "cpu=8",
        "maxwall": "00:05:00",
        "maxtresrunminspu": "cpu=600000,node=1",
    }
    Qos.objects.create(cluster=cluster, name="normal", limits=limits)
    of_physics = {"grptres": "mem=64G", "grptresmins": "cpu=60000"}
    store(
        cluster,
        AssociationLine("physics", "", "", "root", limits=of_physics),
        AssociationLine("astro", "", "", "physics", limits={"grptresmins": "cpu=6000"}),
    )

    def explained(code):
        change("39", reason=code)
        return waiting("39").reason

    return explained


@pytest.mark.parametrize("version", ["22.05", "24.11"])
def test_every_reason_in_a_real_queue_is_known(cluster, version):
    load_queue(cluster, version)
    families = {entry.reason.family for entry in Waiting.each_of(PendingJob.objects.all())}
    assert "Priority" in families
    assert "Other" not in families


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("PartitionTimeLimit", "too long for another that it asked for"),
        ("PartitionNodeLimit", "nodes that it needs are down"),
        ("ReqNodeNotAvail, Reserved for maintenance", "planned maintenance"),
        ("ReqNodeNotAvail, UnavailableNodes:c[1-2]", "down, drained"),
        ("Reservation", "has not begun"),
        ("SpecialExit", "ended with an exit code"),
        ("MaxPoweredUpNodes", "switched off"),
        ("MpiPortsBusy", "network ports"),
        ("Constraints", "features that it asks for, or prefers"),
        ("FedJobLock", "federation"),
        ("QOSMaxJobsPerUserLimit", "running jobs (3) for each person of the normal QOS"),
        ("MaxCpuRunMinsPerUser", "core-hours (10,000) for each person of the normal QOS"),
        ("MaxMemoryRunMinsPerUser", "memory-time for each person"),
        ("MaxGRESRunMinsPerAccount", "GPU-hours for each account"),
        ("MaxGRESPerAccount", "limit on GPUs for each account"),
        ("AssocGrpMemLimit", "limit on memory (64 GiB) of the physics account"),
        ("AssocGrpCPUMinutesLimit", "left of the limit on core-hours (100) of the astro account"),
        ("AssociationJobLimit", "of the astro account"),
        ("SomethingNew{id}", "“SomethingNew{id}”"),
    ],
)
def test_a_reason_that_may_pass(reason_for, code, words):
    reason = reason_for(code)
    assert words in reason.sentence
    assert not reason.never_starts


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("DependencyNeverSatisfied", "did not end in the way"),
        ("BadConstraints", "No node has the features"),
        ("DeadLine", "deadline"),
        ("ReservationDeleted", "has been deleted"),
        ("Reservation course_1 was deleted", "has been deleted"),
        ("Reservation_course_was_deleted", "has been deleted"),
        ("QOSMaxCpuPerUserLimit", "By itself it asks for more than the limit on cores (8)"),
        ("QOSMaxWallDurationPerJobLimit", "limit on run time (5 min)"),
        ("QOSMinGRES", "less than the lower limit on GPUs of"),
        ("MaxNodeRunMinsPerUser", "By itself it asks for more than the limit on node-hours"),
    ],
)
def test_a_reason_that_never_passes(reason_for, code, words):
    reason = reason_for(code)
    assert words in reason.sentence
    assert reason.never_starts
    assert "wait" not in reason.action.lower()


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("No suitable topology unit found", "close together"),
        ("No_suitable_topology_unit_found_for_segment", "close together"),
        ("Insufficient resources in topology unit", "close together"),
        ("Weight-based selection could not satisfy request within topology unit", "close together"),
        ("No available nodes in topology", "to come free"),
        ("Exceeded maximum node limit during topology allocation", "more nodes than it may use"),
        ("Required nodes lack available resources", "nodes that it names do not have enough"),
        ("Required nodes do not fit topology", "cannot be used together"),
    ],
)
def test_slurm_26_05_says_which_resources_are_lacking(reason_for, code, words):
    reason = reason_for(code)
    assert words in reason.sentence
    assert reason.family == "Resources"
    assert reason.waits_for_its_turn
    assert "admins" not in reason.action


@pytest.mark.parametrize(
    ("overrides_queue", "words"),
    [(False, "(20) for each person of the cpu queue"), (True, "(8) of the normal QOS")],
)
def test_the_qos_of_the_queue_comes_first_unless_overridden(
    cluster, reason_for, overrides_queue, words
):
    cluster.queues.update(qos="part")
    Qos.objects.create(cluster=cluster, name="part", limits={"maxtrespu": "cpu=20"})
    Qos.objects.filter(name="normal").update(overrides_queue=overrides_queue)
    assert words in reason_for("QOSMaxCpuPerUserLimit").sentence


def test_a_personal_limit_is_not_put_down_to_the_account(cluster, reason_for):
    store(cluster, AssociationLine("astro", "lab_ana", "", "", limits={"grptres": "cpu=13"}))
    assert "(13) of the user's membership of the astro" in reason_for("AssocGrpCpuLimit").sentence
