"""Builds the sample site. Its text goes through the same readers as a real cluster's."""

from dataclasses import replace
from decimal import Decimal
from random import Random

from hpcportal.demo import cast, mishaps, office, other_logs, queueing, setup
from hpcportal.demo.accounting import sacct
from hpcportal.demo.charts import series_of
from hpcportal.demo.listings import text_file
from hpcportal.demo.pipelines import pipeline_tasks
from hpcportal.demo.simulation import DAY, HOUR, SampleRun, submissions
from hpcportal.demo.waiting import SampleQueue
from jobs import present
from jobs.models import Cluster, JobSeries, Lead, Price, User
from jobs.sources.detect import reader_for
from jobs.sources.parsing.text import TextFile
from jobs.sources.rates import RateLine, read_rates
from jobs.sources.records import Refusal, Run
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
from jobs.storing.runs import Counts, revise_runs
from reports.models.mail import Mail

SEED = 7
DAYS = 90
ZONE = "Europe/London"
_DAYS_ON_OTHER_CLUSTERS = 64
_DAYS_WITH_CHARTS = 10
_PEOPLE_WITH_CHARTS = ("wren", "ibis")
_FRESH_SECONDS = 6 * HOUR


def is_fresh() -> bool:
    """The admin is made last, so a build that was cut short is done again."""
    is_recent = Cluster.objects.filter(queue_read_at__gt=present.now() - _FRESH_SECONDS).exists()
    return is_recent and User.objects.filter(username=cast.ROLES["admin"]).exists()


def build(days: int = DAYS) -> None:
    now = present.now()
    random = Random(SEED)
    User.objects.filter(username__in=cast.ROLES.values()).delete()
    Mail.objects.all().delete()
    Cluster.objects.all().delete()

    alder = _slurm_cluster(now, days, random)
    _other_clusters(now, min(days, _DAYS_ON_OTHER_CLUSTERS), random)
    sql.refresh_statistics()

    User.objects.create_user(cast.RESEARCHER)
    pi = User.objects.create_user(cast.ROLES["pi"])
    Lead.objects.create(user=pi, account=alder.accounts.get(name="physics"))
    office.label_accounts()
    office.set_budgets(alder, days)
    office.settle_accounts(alder, days)
    office.write_mail(alder, now)
    User.objects.create_user(cast.ROLES["admin"], email="admin@example.org", is_superuser=True)


def _load(cluster: Cluster, text: TextFile) -> None:
    def fail(refusal: Refusal) -> None:
        raise AssertionError(f"the sample data has a fault: {refusal}")

    reader = reader_for(text, cluster.read_options)
    if reader:
        with reading(cluster, reader) as records:
            load(cluster, records, Counts(), fail)


def _slurm_cluster(now: int, days: int, random: Random) -> Cluster:
    cluster = Cluster.objects.create(name="alder", timezone=ZONE, currency="£", sends_alerts=True)
    Price.objects.create(cluster=cluster, per_service_unit=Decimal("0.012"), currency="£")
    config = read_config(setup.config())
    store_partitions(cluster, config, read_partitions(setup.partitions(), config))
    store_qos(cluster, read_qos(setup.qos()))
    office.enter_watts_and_carbon(cluster)
    upkeep.catch_up(cluster)

    runs = submissions(cast.habits(random), days, now, cluster.zone, random)
    nodes = queueing.nodes_for(runs, days)
    queueing.schedule(runs, nodes, random)
    mishaps.break_a_node(runs, now, random)
    runs += pipeline_tasks(days, now, nodes["cpu"], random)
    runs += mishaps.mishaps(now, random)
    runs += _large_runs(cluster, now, days)
    queueing.number(runs, first_number=4_800_000)
    runs += mishaps.second_tries(runs)

    _load(cluster, setup.associations())
    _load(cluster, setup.events(nodes, since=now - days * DAY, now=now))
    mailed_at = now - cast.MAILED_DAYS_AGO * DAY
    _load(cluster, sacct(runs, mailed_at))
    office.write_mail(cluster, mailed_at)
    _load(cluster, sacct([run for run in runs if run.end > mailed_at], now))

    _store_queue(cluster, runs, nodes, now)
    _store_measurements(cluster, runs, now, random)
    cluster.refresh_from_db()
    return cluster


def _large_runs(cluster: Cluster, now: int, days: int) -> list[SampleRun]:
    runs = submissions(cast.LARGE, days, now, cluster.zone, Random(SEED))
    for run in runs:
        run.start = run.submit + HOUR
    return [run for run in runs if run.end <= now]


def _store_queue(cluster: Cluster, runs: list[SampleRun], nodes: dict[str, int], now: int) -> None:
    queue = SampleQueue(runs, now)
    snapshot = QueueSnapshot(
        jobs=read_squeue(queue.squeue(), cluster.zone),
        loads=read_sinfo(setup.sinfo(nodes, runs, now)),
        priorities=read_priorities(
            queue.sprio_points(), queue.sprio_factors(), queue.sprio_weights()
        ),
    )
    store_queue(cluster, snapshot, now)
    store_shares(cluster, read_sshare(setup.sshare(runs, now)))


def _store_measurements(cluster: Cluster, runs: list[SampleRun], now: int, random: Random) -> None:
    """Store what Prometheus would have given, as the demo has none."""

    def as_hung(run: Run) -> Run:
        return replace(run, prometheus_json=mishaps.hung_summary(run.elapsed_seconds or 0))

    hung = cluster.jobs.filter(name=mishaps.HUNG.name)
    revise_runs(cluster, hung.values_list("pk", flat=True), as_hung)
    for job in hung:
        series = mishaps.hung_series(job.start or job.until, job.until, random)
        JobSeries.objects.create(job=job, series=series)

    runs_by_key = {(run.job_id, run.submit): run for run in runs}
    charted = cluster.jobs.filter(
        user__in=_PEOPLE_WITH_CHARTS, end__gt=now - _DAYS_WITH_CHARTS * DAY, elapsed_seconds__gt=600
    )
    JobSeries.objects.bulk_create(
        JobSeries(job=job, series=series_of(runs_by_key[job.job_id, job.submit], random))
        for job in charted
    )


def _other_clusters(now: int, days: int, random: Random) -> None:
    birch = Cluster.objects.create(name="birch", timezone=ZONE, sends_alerts=True)
    rates = read_rates(TextFile.of(GADI_EXAMPLE.read_bytes()))
    store_rates(birch, [line for line in rates if isinstance(line, RateLine)])
    upkeep.catch_up(birch)
    runs = _plain_runs(birch, [*cast.MEMBERS["chemistry"], "kite"], now, days, random)
    _load(birch, text_file(other_logs.pbs_line(run, birch.zone) for run in runs))

    hazel = Cluster.objects.create(name="hazel", timezone=ZONE, sends_alerts=True)
    runs = _plain_runs(hazel, ["owl", "pipit", "quail", "stork", "vireo"], now, days, random)
    _load(hazel, text_file(map(other_logs.grid_engine_line, runs)))


def _plain_runs(
    cluster: Cluster, users: list[str], now: int, days: int, random: Random
) -> list[SampleRun]:
    """Return these people's ended runs on one CPU node, at half of their usual pace."""
    habits = []
    for habit in cast.habits(random):
        is_plain = habit.queue == "cpu" and habit.nodes == 1 and not habit.array_tasks
        if is_plain and habit.user in users:
            habits.append(replace(habit, per_day=habit.per_day / 2))
    runs = submissions(habits, days, now, cluster.zone, random)
    queueing.schedule(runs, queueing.nodes_for(runs, days), random)
    queueing.number(runs, first_number=91_000)
    return [run for run in runs if run.end <= now]
