"""Builds the sample site."""

import math
from collections.abc import Iterable
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal
from random import Random

from hpcportal.demo import accounting, cast, scheduler
from hpcportal.demo.simulation import SampleRun, one_run, schedule, submissions
from jobs.models import Cluster, JobSeries, Lead, Price, User
from jobs.sources import present
from jobs.sources.detect import reader_for
from jobs.sources.parsing.text import TextFile
from jobs.sources.prometheus.series import Line, Series, condensed
from jobs.sources.rates import RateLine, read_rates
from jobs.sources.records import Refusal
from jobs.sources.slurm.partitions import read_config, read_partitions
from jobs.sources.slurm.queue import QueueSnapshot, read_squeue
from jobs.sources.slurm.sacctmgr import read_qos
from jobs.sources.slurm.sinfo import read_sinfo
from jobs.sources.slurm.sprio import read_priorities
from jobs.sources.slurm.sshare import read_sshare
from jobs.storing import sql, upkeep
from jobs.storing.accounts import store_qos, store_shares
from jobs.storing.loading import load, reading
from jobs.storing.partitions import store_partitions
from jobs.storing.queue import store_queue
from jobs.storing.rates import GADI_EXAMPLE, store_rates
from jobs.storing.runs import Counts
from reports.models import Budget
from reports.periods import Period, today
from reports.usage.group import Group

SEED, DAYS, OTHER_DAYS, SERIES_DAYS = 7, 90, 45, 10
FRESH_SECONDS = 6 * 3600
ZONE = "Europe/London"


def is_fresh() -> bool:
    """Budgets are made last, so a build that was cut short is done again."""
    return Budget.objects.filter(
        account__cluster__queue_read_at__gt=present.now() - FRESH_SECONDS
    ).exists()


def build(now: int | None = None, days: int = DAYS) -> None:
    now, random = now or present.now(), Random(SEED)
    Cluster.objects.all().delete()
    alder = _slurm_cluster(now, days, random)
    _other_clusters(now, min(days, OTHER_DAYS), random)
    for name in cast.ROLES.values():
        User.objects.filter(username=name).delete()
        User.objects.create_user(name, is_superuser=name == cast.ROLES["admin"])
    Lead.objects.create(
        user=User.objects.get(username=cast.ROLES["pi"]), account=alder.accounts.get(name="physics")
    )
    sql.refresh_statistics()
    _budgets(alder, days)


def _text(lines: Iterable[str]) -> TextFile:
    return TextFile.of("\n".join(lines) + "\n")


def _load(cluster: Cluster, lines: Iterable[str]) -> None:
    def fail(refusal: Refusal) -> None:
        raise AssertionError(f"the sample data has a fault: {refusal}")

    if reader := reader_for(_text(lines), cluster.read_options):
        with reading(cluster, reader) as records:
            load(cluster, records, Counts(), fail)


def _slurm_cluster(now: int, days: int, random: Random) -> Cluster:
    cluster = Cluster.objects.create(name="alder", timezone=ZONE, currency="£")
    Price.objects.create(cluster=cluster, per_service_unit=Decimal("0.012"))
    config = read_config(_text(scheduler.CONFIG))
    store_partitions(cluster, config, read_partitions(_text(scheduler.partitions()), config))
    store_qos(cluster, read_qos(_text(scheduler.QOS)))
    upkeep.catch_up(cluster)
    runs = submissions(cast.habits(random), days, now, cluster.zone, random)
    nodes = schedule(runs, days, 4_800_000, random)
    for hours_ago, habit in cast.MISHAPS.items():
        run = one_run(habit, now - hours_ago * 3600, 1, random)
        run.number, run.start = runs[-1].number + 1, run.submit + 840
        runs.append(run)
        if run.fate == "REQUEUED":
            runs.append(replace(run, fate="COMPLETED", submit=run.end, start=run.end + 300))
    _load(cluster, scheduler.associations())
    _load(cluster, scheduler.events(nodes, now - days * 86400, now))
    _load(cluster, accounting.sacct(runs, now))
    squeue, points, factors = map(_text, scheduler.queue(runs, now))
    snapshot = QueueSnapshot(
        jobs=read_squeue(squeue, cluster.zone),
        loads=read_sinfo(_text(scheduler.sinfo(nodes, runs, now))),
        priorities=read_priorities(points, factors, _text(scheduler.WEIGHTS)),
    )
    store_queue(cluster, snapshot, now)
    store_shares(cluster, read_sshare(_text(scheduler.sshare(runs, now))))

    recent = cluster.jobs.filter(
        user__in=["wren", "ibis"], end__gt=now - SERIES_DAYS * 86400, elapsed_seconds__gt=600
    )
    by_key = {(run.job_id, run.submit): run for run in runs}
    JobSeries.objects.bulk_create(
        JobSeries(job=job, series=_series(by_key[job.job_id, job.submit], random)) for job in recent
    )
    return cluster


def _series(run: SampleRun, random: Random) -> dict[str, Series]:
    times = [run.start + run.seconds * step // 80 for step in range(1, 81)]

    def busy(mean: float, ceiling: float) -> Line:
        return [
            min(mean * random.uniform(0.95, 1.08) * (0.6 if step % 20 == 0 else 1), ceiling)
            for step in range(80)
        ]

    def filling(peak: float) -> Line:
        return [
            peak * (1 - 0.8 * math.exp(-step / 9)) * random.uniform(0.97, 1) for step in range(80)
        ]

    nodes = accounting.node_loads(run)
    gpus = {f"{run.node_names[0]} GPU {gpu}": use for gpu, use in accounting.gpu_loads(run).items()}
    lines = {
        "cpu": {
            name: busy(cores, run.habit.cores / run.habit.nodes)
            for name, (cores, _) in nodes.items()
        },
        "memory": {name: filling(peak) for name, (_, peak) in nodes.items()},
        "gpu": {name: busy(percent, 100) for name, (percent, _) in gpus.items()},
        "gpu_memory": {name: filling(peak) for name, (_, peak) in gpus.items()},
    }
    return {kind: condensed(times, each) for kind, each in lines.items() if each}


def _other_clusters(now: int, days: int, random: Random) -> None:
    def runs_of(users: list[str], first_number: int) -> list[SampleRun]:
        plain = [
            h
            for h in cast.habits(random)
            if h.user in users
            and h.nodes == 1
            and h.queue == "cpu"
            and not (h.array_tasks or h.comment)
        ]
        runs = submissions(
            [replace(habit, per_day=habit.per_day / 2) for habit in plain],
            days,
            now,
            birch.zone,
            random,
        )
        schedule(runs, days, first_number, random)
        return runs

    birch, hazel = (Cluster.objects.create(name=name, timezone=ZONE) for name in ("birch", "hazel"))
    store_rates(
        birch,
        [
            line
            for line in read_rates(TextFile.of(GADI_EXAMPLE.read_bytes()))
            if isinstance(line, RateLine)
        ],
    )
    _load(
        birch,
        accounting.pbs_log(runs_of([*cast.MEMBERS["chemistry"], "kite"], 91_000), now, birch.zone),
    )
    _load(
        hazel,
        accounting.grid_engine_log(
            runs_of(["owl", "pipit", "quail", "raven", "stork", "vireo"], 5_000), now
        ),
    )


def _budgets(cluster: Cluster, days: int) -> None:
    """Each is two thirds of the way through. Physics will run out early; the others will not."""
    now = today([cluster])
    first, last = now - timedelta(days=days * 2 // 3), now + timedelta(days=days // 3)
    budgets = []
    for name, margin in {"physics": 1.3, "astro": 1.55, "chemistry": 1.9, "medicine": 1.8}.items():
        spent = Group(
            User.operator(), cluster, name, Period.of_days(first, None)
        ).totals.service_units
        amount = math.ceil(spent * margin / 10_000) * 10_000
        budgets.append(
            Budget(
                account=cluster.accounts.get(name=name),
                first_day=first,
                last_day=last,
                service_units=amount,
            )
        )
    Budget.objects.bulk_create(budgets)
