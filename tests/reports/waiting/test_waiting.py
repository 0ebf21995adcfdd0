import json

import pytest

from jobs.models import PendingJob, Qos, User
from jobs.sources.records import AssociationLine
from reports.waiting import waits
from reports.waiting.priority import Waiting
from reports.waiting.queues import queue_rows, standings
from tests.support.data import (
    DATA,
    NOW,
    file,
    load_partitions,
    load_queue,
    load_shares,
    read,
    run,
    store,
)


def waiting(job_id, **where):
    return Waiting(PendingJob.objects.get(job_id=job_id, **where))


def priority(command, job_id):
    return json.loads(command("priority", job_id, "--format", "json"))


@pytest.mark.parametrize(
    ("version", "name"), [("22.05", "sprio-weighted.txt"), ("24.11", "sprio-weighted.psv")]
)
def test_every_row_of_sprio_is_kept_adds_up_and_is_explained(cluster, version, name):
    load_queue(cluster, version)
    header, *rows = (
        line.split("|") for line in (DATA / f"slurm-{version}" / name).read_text().splitlines()
    )
    entries = [Waiting(entry) for entry in PendingJob.objects.all()]
    scored = [entry for entry in entries if entry.factors]
    columns = [
        header.index(heading)
        for heading in ("JOBID", "PARTITION", "PRIORITY", "FAIRSHARE", "SITE", "NICE")
    ]
    ours = [
        (
            e.job.raw_id,
            e.job.queue,
            e.job.priority,
            *(e.factors[t] for t in ("fairshare", "site", "nice")),
        )
        for e in scored
    ]
    assert sorted(tuple(map(str, row)) for row in ours) == sorted(
        tuple(row[i] for i in columns) for row in rows
    )
    assert all(sum(term.points for term in entry.terms) == entry.job.priority for entry in scored)
    assert "Other" not in {entry.reason.family for entry in entries}


def test_the_breakdown(cluster, command):
    load_queue(cluster, "22.05")
    [row] = priority(command, "44")
    assert row["factors"] == {
        **{
            "age": 8,
            "assoc": 500,
            "fairshare": 1429,
            "job_size": 106,
            "partition": 1000,
            "qos": 400,
            "site": 0,
            "nice": 0,
        },
        "tres": {"cpu": 9, "mem": 26, "gres/gpu": 375},
    }
    assert row["weights"].keys() == row["normalized"].keys() == row["factors"].keys()
    assert (
        row["weights"]["tres"]["gres/gpu"],
        row["normalized"]["partition"],
        row["position"],
    ) == (1500, 0.5, 1)
    assert [(t.label, t.points) for t in waiting("51").terms] == [("Set by hand", 123456789)]
    assert [(t.label, t.points) for t in waiting("42").terms[-2:]] == [
        ("Nice", -1000000),
        ("Floor", 992823),
    ]
    assert (waiting("42").gap.label, waiting("39").gap.label, waiting("39").job.position) == (
        "Nice",
        "Fairshare",
        8,
    )
    assert [(row["factors"], row["position"]) for row in priority(command, "45")] == [(None, None)]


def test_queues_qos_arrays_and_heterogeneous_jobs(cluster, command):
    load_queue(cluster, "24.11")
    rows = [(row["queue"], row["qos"], row["priority"]) for row in priority(command, "49")]
    assert rows == [
        ("debug", "high", 15058),
        ("cpu", "high", 13558),
        ("debug", "normal", 10558),
        ("cpu", "normal", 9058),
    ]
    assert {row["job_id"] for row in priority(command, "57")} == {"57+0", "57+1"}
    assert [priority(command, name)[0]["job_id"] for name in ("56", "56_7", "40_19")] == [
        "56_[1,3,5,7,9]"
    ] * 2 + ["40_[2-19%2]"]
    assert "Fairshare" in command("priority", "49")


def test_a_cluster_without_the_multifactor_plugin(cluster, admin_client):
    load_queue(cluster, "22.05", with_sprio=False)
    assert (waiting("40").job.position, waiting("46").job.position) == (2, None)
    assert "in the order in which they came" in admin_client.get("/jobs/alpha/40/").text


@pytest.mark.parametrize(
    ("code", "words", "never"),
    [
        ("PartitionTimeLimit", "too long for another that it asked for", False),
        ("PartitionNodeLimit", "nodes that it needs are down", False),
        ("DependencyNeverSatisfied", "did not end in the way", True),
        ("ReqNodeNotAvail, Reserved for maintenance", "planned maintenance", False),
        ("ReqNodeNotAvail, UnavailableNodes:c[1-2]", "down, drained", False),
        (
            "QOSMaxJobsPerUserLimit",
            "limit on running jobs (3) for each person of the normal QOS",
            False,
        ),
        ("QOSMaxCpuPerUserLimit", "By itself it asks for more than the limit on cores (8)", True),
        ("QOSMaxWallDurationPerJobLimit", "limit on run time (5 min)", True),
        ("QOSMinGRES", "less than the lower limit on GPUs of", True),
        ("AssocGrpMemLimit", "limit on memory (64 GiB) of the physics account", False),
        (
            "AssocGrpCPUMinutesLimit",
            "Too little is left of the limit on core-hours (100) of the astro account",
            False,
        ),
        ("MaxGRESPerAccount", "limit on GPUs for each account", False),
        ("SomethingNew{id}", "“SomethingNew{id}”", False),
    ],
)
def test_reasons(cluster, code, words, never):
    load_partitions(cluster)
    load_queue(cluster, "22.05")
    Qos.objects.create(
        cluster=cluster,
        name="normal",
        limits={"maxjobspu": "3", "maxtrespu": "cpu=8", "maxwall": "00:05:00"},
    )
    store(
        cluster,
        AssociationLine(
            "physics", "", "", "root", limits={"grptres": "mem=64G", "grptresmins": "cpu=60000"}
        ),
        AssociationLine("astro", "", "", "physics", limits={"grptresmins": "cpu=6000"}),
    )
    PendingJob.objects.update(reason=code)
    reason = waiting("39").reason
    assert (words in reason.sentence, reason.never_starts) == (True, never), reason.sentence


def test_recent_waits_need_enough_similar_jobs(cluster):
    load_queue(cluster, "22.05")

    def waited(minutes, cores=12):
        return run(
            f"{cores}{minutes}0",
            cores=cores,
            seconds=600,
            submit=NOW - 86400 - minutes * 60,
            eligible=None,
        )

    store(cluster, *map(waited, range(1, 10)), waited(500, cores=100))
    assert waiting("39").similar_waits is None
    store(cluster, waited(10))
    assert vars(waiting("39").similar_waits) == {
        "runs": 10,
        "median_seconds": 300,
        "ninetieth_percentile_seconds": 540,
    }


def test_the_queue_page_counts_and_fairshare(cluster):
    load_queue(cluster, "22.05")
    store(cluster, *read(file("slurm-22.05/sacctmgr-assoc-ids.txt")))
    load_shares(cluster)
    gpu = next(row for row in queue_rows(cluster) if row.queue == "gpu")
    assert (gpu.cores_free, gpu.gpus_busy, gpu.gpus_free, gpu.waiting_by_reason) == (
        15,
        2,
        0,
        {"Resources": 1},
    )
    astro, _ = standings(User.objects.create(username="lab_ana"), cluster)
    assert [level.user or level.account for level in astro.levels] == [
        "science",
        "physics",
        "astro",
        "lab_ana",
    ]
    assert (astro.own.fairshare, astro.heaviest.account) == (0.571429, "science")


def test_the_same_address_shows_the_wait_and_then_the_report(cluster, admin_client):
    load_queue(cluster, "22.05")
    assert "Jobs with a higher priority" in admin_client.get("/jobs/alpha/39/").text
    store(cluster, run("39", submit=1798199789, start=1798199800))
    assert "made good use" in admin_client.get("/jobs/alpha/39/").text


def test_a_job_that_can_never_start_is_marked_in_lists_and_has_no_place(
    cluster, admin_client, command
):
    load_queue(cluster, "22.05")
    assert "The jobs ahead lead mostly on" in " ".join(command("priority", "39").split())
    PendingJob.objects.update(reason="PartitionTimeLimit")
    assert "Cannot start" in admin_client.get("/queue/?everyone=1").text
    assert "number" not in command("priority", "39")


def test_a_large_array_leaves_the_other_queues_their_waits(cluster):
    store(cluster, *(run(str(n), queue="gpu", start=NOW - 3 * 86400) for n in range(10)))
    store(cluster, *(run(f"99_{n}") for n in range(waits.MAX_RUNS)))
    assert {queue: found.runs for queue, found in waits.waits_by_queue(cluster).items()} == {
        "cpu": 10_000,
        "gpu": 10,
    }


@pytest.mark.parametrize(
    ("overrides_queue", "words", "never"),
    [(False, "(20) for each person of the cpu queue", False), (True, "(8)", True)],
)
def test_the_qos_of_the_queue_comes_first(cluster, admin_client, overrides_queue, words, never):
    load_queue(cluster, "22.05")
    cluster.queues.update(qos="part")
    Qos.objects.create(cluster=cluster, name="part", limits={"maxtrespu": "cpu=20"})
    Qos.objects.create(
        cluster=cluster,
        name="normal",
        limits={"maxtrespu": "cpu=8"},
        overrides_queue=overrides_queue,
    )
    PendingJob.objects.filter(job_id="39").update(reason="QOSMaxCpuPerUserLimit")
    job = waiting("39")
    assert (words in job.reason.sentence, job.reason.never_starts) == (True, never)
    assert (
        job.job in admin_client.get("/queue/?everyone=1").context["waiting"].never_starting
    ) == never


def test_a_personal_limit_is_not_put_down_to_the_account(cluster):
    load_queue(cluster, "22.05")
    store(cluster, AssociationLine("astro", "lab_ana", "", "", limits={"grptres": "cpu=13"}))
    PendingJob.objects.update(reason="AssocGrpCpuLimit")
    assert "(13) of its owner in the astro account" in waiting("39").reason.sentence
