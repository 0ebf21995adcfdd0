"""Right-sizing over many runs. Advice is worked out from the earlier runs and replayed on the later ones."""

from dataclasses import dataclass, field, replace
from statistics import median
from urllib.parse import urlencode

from django.db.models import Count, QuerySet, Sum
from django.urls import reverse

from jobs.figures.pricing import PriceList
from jobs.figures.workload import NEXTFLOW, SNAKEMAKE
from jobs.models import Cluster, Job
from jobs.sources.records import State
from reports.advice import sizing
from reports.advice.sizing import Suggestion
from reports.advice.syntax import Snippet, snippet
from reports.display import formatting
from reports.periods import Period

MIN_RUNS, MAX_RUNS = 10, 200
MAX_FAILED_SHARE = 1 / 20
# With this share of runs stopped at a limit, the request is too small.
MIN_STOPPED_SHARE = 1 / 5
# Where the largest run is this many times the usual one, no single request suits them all.
MAX_SPREAD = 3
CANDIDATES = 6
_TELLING_STATES = [State.COMPLETED, State.TIMEOUT, State.OUT_OF_MEMORY]
# The columns that advice needs, as the others are most of the cost of fetching hundreds of runs.
EVIDENCE = (
    "cluster job_id submit rerun_start until start name user workload queue state elapsed_seconds time_limit_seconds "
    "nodes cores cores_requested gpus gpu_type billing usage_factor threads_per_core cpu_efficiency cpu_doubt "
    "idle_nodes idle_gpus gpu_efficiency memory_requested_bytes memory_allocated_bytes node_peak_bytes "
    "memory_efficiency memory_doubt memory_source steps_out_of_memory charge_micro_su unused_micro_su"
).split()


@dataclass(frozen=True)
class Workload:
    cluster: Cluster
    user: str
    key: str
    # Oldest first; only those that made the same request of the queue as the latest.
    runs: list[Job] = field(default_factory=list)
    suggestion: Suggestion = field(default_factory=Suggestion)
    replayed: int = 0
    fitted: int = 0
    # Of the later runs, those stopped at the limit that the suggestion raises.
    stopped: int = 0
    saving_su: float = 0
    why_none: str = ""

    @property
    def label(self) -> str:
        return label_of(self.key)

    @property
    def url(self) -> str:
        return url_of(self.cluster, self.user, self.key)

    @property
    def unused_su(self) -> float | None:
        known = [run.unused_micro_su for run in self.runs if run.unused_micro_su is not None]
        return sum(known) / 1e6 if known else None

    @property
    def charge_su(self) -> float:
        return sum(run.charge_micro_su or 0 for run in self.runs) / 1e6

    @property
    def latest(self) -> Job:
        return self.cluster.jobs.get(pk=self.runs[-1].pk)

    @property
    def snippet(self) -> Snippet | None:
        return snippet(self.latest, self.suggestion) if self.suggestion else None

    @property
    def fix(self) -> str:
        job, change = self.runs[-1], self.suggestion
        parts = []
        if change.nodes:
            parts.append(f"{formatting.counted(change.nodes, 'node')}, not {job.nodes}")
        elif change.gpus:
            parts.append(f"{formatting.counted(change.gpus, 'GPU')}, not {job.gpus}")
        elif change.cores:
            parts.append(f"{formatting.counted(change.cores, 'core')}, not {job.cores}")
        if change.node_memory_bytes and change.node_memory_bytes != (
            limit := sizing.node_limit_bytes(job)
        ):
            what = "per node" if (job.nodes or 1) > 1 else "of memory"
            parts.append(
                f"{formatting.size(change.node_memory_bytes)} {what}, not {formatting.size(limit)}"
            )
        if change.seconds and not parts:
            parts.append(
                f"{formatting.duration(change.seconds)}, not {formatting.duration(job.time_limit_seconds)}"
            )
        return f"Ask for {'; and '.join(parts)}."


def label_of(key: str) -> str:
    for prefix, kind in ((NEXTFLOW, "Nextflow process"), (SNAKEMAKE, "Snakemake rule")):
        if key.startswith(prefix):
            return f"{key.removeprefix(prefix)} ({kind})"
    return key.replace("#", "*") or "Unnamed jobs"


def url_of(cluster: Cluster, user: str, key: str) -> str:
    return f"{reverse('workload', args=[cluster.name])}?{urlencode({'user': user, 'name': key})}"


def runs_usable_for_advice(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """A run that failed or was cancelled says little about what the work needs."""
    return jobs.filter(state__in=_TELLING_STATES, start__isnull=False)


def one_workload(
    visible: QuerySet[Job], cluster: Cluster, user: str, key: str, period: Period
) -> Workload:
    return _assess(Workload(cluster, user, key), visible, period, PriceList(cluster))


def top_savings(
    visible: QuerySet[Job], clusters: dict[int, Cluster], period: Period, count: int = 3
) -> list[Workload]:
    """Return the workloads whose fix saves most. None can save more than it left unused, so those are tried."""
    runs = runs_usable_for_advice(visible.in_period(period, clusters.values()))
    totals = runs.values("cluster", "user", "workload").annotate(
        runs=Count("*"), unused=Sum("unused_micro_su")
    )
    ranked = totals.filter(runs__gte=MIN_RUNS, unused__gt=0).order_by("-unused")
    chosen = list(ranked.values_list("cluster", "user", "workload")[:CANDIDATES])
    prices = {pk: PriceList(clusters[pk]) for pk in {key[0] for key in chosen}}
    workloads = [
        _assess(Workload(clusters[pk], user, key), visible, period, prices[pk])
        for pk, user, key in chosen
    ]
    return sorted(
        (workload for workload in workloads if workload.saving_su > 0), key=lambda w: -w.saving_su
    )[:count]


def _request(job: Job) -> tuple[object, ...]:
    return job.queue, job.nodes, job.cores, job.gpus, job.memory_limit_bytes


def _assess(
    workload: Workload, visible: QuerySet[Job], period: Period, prices: PriceList
) -> Workload:
    jobs = visible.filter(cluster=workload.cluster, user=workload.user, workload=workload.key)
    in_period = runs_usable_for_advice(jobs.in_period(period, [workload.cluster]))
    every = list(in_period.only(*EVIDENCE).order_by("-until", "-pk")[:MAX_RUNS])[::-1]
    runs = [run for run in every if _request(run) == _request(every[-1])]
    workload, queue = replace(workload, runs=runs), prices.queue(runs[-1].queue) if runs else None
    if len(runs) < MIN_RUNS:
        why = f"Advice needs {MIN_RUNS} finished runs with the same request, and there are {len(runs)}."
        return replace(workload, why_none=why)
    earlier, later = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    # Nothing is advised that a run outside the replay outgrew, whatever its state, request or period.
    since = min(every[0].until, every[-1].until - sizing.RECENT_SECONDS)
    outside = (
        jobs.filter(until__gte=since)
        .exclude(pk__in=[run.pk for run in later])
        .aggregate(**sizing.PEAKS)
    )
    others = [
        *(run for run in every if _request(run) != _request(runs[-1])),
        sizing.most_demanding(outside),
    ]
    for stopped in _stopped_at_a_limit(later):
        if more := sizing.suggest(stopped[-1], runs + others, queue):
            return replace(workload, suggestion=more, replayed=len(later), stopped=len(stopped))
    basis = next((run for run in reversed(earlier) if sizing.can_shrink_from(run)), None)
    if basis is None:
        return replace(
            workload,
            why_none="Advice needs batch runs that completed, and ran long enough to be measured.",
        )
    change = sizing.suggest(basis, earlier + others, queue)
    if not change:
        return replace(
            workload,
            why_none="Some of its runs need most of the request, so a smaller one is not safe.",
        )
    if not (change := _steady_part(change, runs[-1], earlier)):
        return replace(
            workload, why_none="Its runs vary too much for one smaller request to suit them all."
        )
    return _replayed(workload, change, later, prices)


def _stopped_at_a_limit(runs: list[Job]) -> list[list[Job]]:
    """Return the runs that ran out of memory, and those that ran out of the latest time limit, if there are many."""
    for_memory = [run for run in runs if run.state == State.OUT_OF_MEMORY]
    for_time = [
        r
        for r in runs
        if r.state == State.TIMEOUT and r.time_limit_seconds == runs[-1].time_limit_seconds
    ]
    return [
        stopped
        for stopped in (for_memory, for_time)
        if len(stopped) >= max(MIN_STOPPED_SHARE * len(runs), 2)
    ]


def _steady_part(change: Suggestion, latest: Job, earlier: list[Job]) -> Suggestion:
    is_no_shorter = (change.seconds or 0) >= (latest.time_limit_seconds or 0)
    if is_no_shorter or _is_varied([run.elapsed_seconds for run in earlier]):
        change = replace(change, seconds=None)
    if change.node_memory_bytes and _is_varied([run.node_peak_bytes for run in earlier]):
        spelled_out = sizing.node_limit_bytes(latest) if change.cores or change.gpus else None
        change = replace(change, node_memory_bytes=spelled_out)
    return change


def _replayed(
    workload: Workload, change: Suggestion, later: list[Job], prices: PriceList
) -> Workload:
    fitted, tried = (
        [run for run in later if _fits(run, change)],
        "A smaller request, worked out from the earlier runs,",
    )
    if len(later) - len(fitted) > MAX_FAILED_SHARE * len(later):
        why = f"{tried} would have fitted only {len(fitted)} of the {len(later)} later ones."
        return replace(workload, why_none=why)
    if fitted[-1] is not later[-1]:
        return replace(
            workload,
            why_none=f"{tried} would not have fitted the latest, so its needs may have grown.",
        )
    saving = sum(_saving_su(run, change, prices) for run in fitted)
    return replace(
        workload, suggestion=change, replayed=len(later), fitted=len(fitted), saving_su=saving
    )


def _is_varied(amounts: list[int | None]) -> bool:
    known = [amount for amount in amounts if amount]
    return not known or max(known) > MAX_SPREAD * median(known)


def _fits(run: Job, change: Suggestion) -> bool:
    """A run whose use is unknown cannot be shown to fit, so it counts against the advice."""
    if run.state == State.OUT_OF_MEMORY:
        return False
    if change.seconds and (
        run.state == State.TIMEOUT or (run.elapsed_seconds or 0) > change.seconds
    ):
        return False
    if change.node_memory_bytes and change.node_memory_bytes != sizing.node_limit_bytes(run):
        peak = None if run.memory_doubt or sizing.ran_out_of_memory(run) else run.node_peak_bytes
        if peak is None or peak > change.node_memory_bytes:
            return False
    if change.nodes:
        return (run.nodes or 0) - (run.idle_nodes or 0) <= change.nodes
    if change.gpus:
        return (run.gpus or 0) - (run.idle_gpus or 0) <= change.gpus
    busy = None if run.cpu_doubt else run.busy_cores
    return not change.cores or (
        busy is not None and busy <= change.cores * sizing.SERIAL_BUSY_CORES
    )


def _saving_su(run: Job, change: Suggestion, prices: PriceList) -> float:
    tariff, queue = prices.tariff(run.queue, run.start or run.submit), prices.queue(run.queue)
    nodes, cores, gpus, memory = (
        run.nodes or 1,
        run.cores or 0,
        run.gpus or 0,
        run.memory_limit_bytes or 0,
    )
    was = tariff.units(cores, memory, gpus, run.gpu_type, nodes)
    if not tariff.by_larger_share and run.billing is not None and int(was) != run.billing:
        return 0  # the weights that Slurm used are not known, so neither is the saving
    new_nodes = change.nodes or nodes
    new_memory = (change.node_memory_bytes or memory / nodes) * new_nodes
    if queue and queue.is_exclusive:
        new_memory = memory / nodes * new_nodes
    threads = run.threads_per_core or 1
    new_cores = -(-(change.cores or cores) // threads) * threads
    now = tariff.units(new_cores, new_memory, change.gpus or gpus, run.gpu_type, new_nodes)
    hourly = tariff.per_hour(was, run.usage_factor) - tariff.per_hour(now, run.usage_factor)
    return max(hourly, 0) * (run.elapsed_seconds or 0) / 3600
