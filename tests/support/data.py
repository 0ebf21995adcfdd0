"""Builds runs and files for tests."""

from datetime import UTC, datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from jobs.models import Job
from jobs.sources.detect import reader_for
from jobs.sources.parsing.text import TextFile
from jobs.sources.records import OUTCOME_OF_STATE, UNFINISHED, ReadOptions, Run
from jobs.sources.slurm.partitions import read_config, read_partitions
from jobs.sources.slurm.queue import QueueSnapshot, read_squeue
from jobs.sources.slurm.sacctmgr import read_qos
from jobs.sources.slurm.sinfo import read_sinfo
from jobs.sources.slurm.sprio import read_priorities
from jobs.sources.slurm.sshare import read_sshare
from jobs.sources.summary import GpuUse, NodeUse, Summary
from jobs.storing import derived
from jobs.storing.accounts import store_qos, store_shares
from jobs.storing.first_shares import with_first_shares
from jobs.storing.loading import load
from jobs.storing.partitions import store_partitions
from jobs.storing.queue import store_queue
from jobs.storing.runs import Counts
from jobs.units import GIB

DATA = Path(__file__).parent.parent / "data"
HOUR, DAY = 3600, 86400
NOW = int(datetime(2026, 11, 18, 12, tzinfo=UTC).timestamp())


def file(name):
    return TextFile.of((DATA / name).read_bytes())


def read(content, zone="UTC", **options):
    """Return the records in some text, some bytes or a TextFile."""
    # A table that stops in a figure would be taken for a file that was cut.
    if isinstance(content, str) and "|" in content and not content.endswith("\n"):
        content += "\n"
    reader = reader_for(
        content if isinstance(content, TextFile) else TextFile.of(content), ReadOptions(**options)
    )
    return list(reader.read(ZoneInfo(zone))) if reader else []


def run(
    job_id="1",
    state="COMPLETED",
    start=NOW - DAY,
    seconds=2 * HOUR,
    cores=4,
    cpu=0.9,
    gib=16,
    peak_gib=13,
    **more,
):
    """A sound run, unless told otherwise."""
    has_ended = state not in UNFINISHED
    peak = peak_gib and int(peak_gib * GIB)
    usual = {
        "submit": start - 60,
        "eligible": start - 60,
        "until": start + seconds,
        "end": start + seconds if has_ended else None,
        "elapsed_seconds": seconds,
        "time_limit_seconds": int(seconds * 1.25),
        "outcome": OUTCOME_OF_STATE[state],
        "raw_id": job_id,
        "name": "relax",
        "user": "wren",
        "account": "astro",
        "queue": "cpu",
        "qos": "normal",
        "nodes": 1,
        "gpus": 0,
        "cores_requested": cores,
        "memory_requested_bytes": gib * GIB,
        "memory_granted_bytes": gib * GIB,
        "accounted_cpu_seconds": cpu and cpu * cores * seconds,
        "accounted_memory_bytes": peak,
        "accounted_node_peak_bytes": peak,
    }
    return Run(job_id=job_id, state=state, start=start, cores=cores, **usual | more)


def summary(*node_shares, gpus=(), seconds=2 * HOUR, cores=4, gib=16, peak_gib=13):
    nodes = [
        NodeUse(f"n{i}", share * cores * seconds, cores, peak_gib * GIB, gib * GIB)
        for i, share in enumerate(node_shares)
    ]
    return Summary(
        nodes, [GpuUse("n0", str(i), percent, 10 * GIB, 80 * GIB) for i, percent in enumerate(gpus)]
    ).to_json()


def store(cluster, *records):
    counts, refusals = Counts(), []
    load(cluster, with_first_shares(records), counts, refusals.append)
    assert not refusals
    return counts


def stored(cluster, *arguments, **fields):
    one = run(*arguments, **fields)
    store(cluster, one)
    return Job.objects.get(cluster=cluster, job_id=one.job_id, submit=one.submit)


def rollups():
    return [
        sorted(
            model.objects.values_list(
                *(field.attname for field in model._meta.fields if not field.primary_key)
            )
        )
        for model in derived.TABLES
    ]


def load_queue(cluster, version, with_sprio=True):
    """Store the queue that was captured from a release of Slurm."""

    def capture(name):
        suffix = "txt" if version == "22.05" else "psv"
        return file(f"slurm-{version}/{name}.{suffix}")

    priorities = None
    if with_sprio:
        priorities = read_priorities(
            points=capture("sprio-weighted"),
            factors=capture("sprio-normalized"),
            weights=capture("sprio-weights"),
        )
    jobs = read_squeue(capture("squeue"), cluster.zone)
    loads = read_sinfo(capture("sinfo-O" if version == "22.05" else "sinfo-nodes"))
    store_queue(cluster, QueueSnapshot(jobs, loads, priorities), NOW)
    cluster.refresh_from_db()


def load_partitions(cluster):
    config = read_config(file("slurm-22.05/scontrol-config.txt"))
    listing = file("slurm-22.05/scontrol-partition-oneline.txt")
    store_partitions(cluster, config, read_partitions(listing, config))


def load_qos(cluster):
    store_qos(cluster, read_qos(file("slurm-22.05/sacctmgr-qos.txt")))


def load_shares(cluster):
    store_shares(cluster, read_sshare(file("slurm-22.05/sshare-partitions.txt")))
