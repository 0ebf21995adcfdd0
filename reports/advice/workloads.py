"""Right-sizing over many runs. Advice is worked out from the earlier runs and replayed on the later ones."""

from dataclasses import dataclass, field, replace
from statistics import median
from urllib.parse import urlencode

from django.db.models import Count, QuerySet, Sum
from django.urls import reverse

from jobs.efficiency import NEXTFLOW, SNAKEMAKE
from jobs.models import Cluster, Job
from jobs.pricing import PriceList
from jobs.sources.records import State
from reports import formatting
from reports.advice import sizing
from reports.advice.sizing import Suggestion
from reports.advice.syntax import Snippet, snippet

MIN_RUNS, MAX_RUNS = 10, 200
MAX_FAILED_SHARE = 1 / 20
# Where the largest run is this many times the usual one, no single request suits them all.
MAX_SPREAD = 3
CANDIDATES = 6
_TELLING_STATES = [State.COMPLETED, State.TIMEOUT, State.OUT_OF_MEMORY]
# The columns that advice needs, as the others are most of the cost of fetching hundreds of runs.
EVIDENCE = (
    "cluster job_id submit rerun_start until start name user workload queue state elapsed_seconds time_limit_seconds "
    "nodes cores cores_requested gpus gpu_type billing usage_factor threads_per_core cpu_efficiency cpu_doubt "
    "idle_nodes idle_gpus gpu_efficiency memory_requested_bytes memory_allocated_bytes node_memory_bytes "
    "memory_efficiency memory_doubt memory_source steps_out_of_memory charge_micro_su unused_micro_su"
).split()


@dataclass(frozen=True)
class Workload:
    cluster: Cluster
    user: str
    key: str
    # Oldest first; only those that made the same request of the queue as the latest.
    runs: list[Job]
    suggestion: Suggestion = field(default_factory=Suggestion)
    replayed: int = 0
    fitted: int = 0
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
    def snippet(self) -> Snippet | None:
        return snippet(self.cluster.jobs.get(pk=self.runs[-1].pk), self.suggestion) if self.suggestion else None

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
        if change.node_memory_bytes and change.node_memory_bytes != (limit := sizing.node_limit_bytes(job)):
            parts.append(f"{formatting.size(change.node_memory_bytes)} of memory, not {formatting.size(limit)}")
        if change.seconds and not parts:
            parts.append(f"{formatting.duration(change.seconds)}, not {formatting.duration(job.time_limit_seconds)}")
        return f"Ask for {'; and '.join(parts)}."


def label_of(key: str) -> str:
    for prefix, kind in ((NEXTFLOW, "Nextflow process"), (SNAKEMAKE, "Snakemake rule")):
        if key.startswith(prefix):
            return f"{key.removeprefix(prefix)} ({kind})"
    return key.replace("#", "*") or "Unnamed jobs"


def url_of(cluster: Cluster, user: str, key: str) -> str:
    return f"{reverse('workload', args=[cluster.name])}?{urlencode({'user': user, 'name': key})}"


def telling(jobs: QuerySet[Job]) -> QuerySet[Job]:
    """A run that failed or was cancelled says little about what the work needs."""
    return jobs.filter(state__in=_TELLING_STATES, start__isnull=False)


def one_workload(jobs: QuerySet[Job], cluster: Cluster, user: str, key: str) -> Workload:
    runs = telling(jobs).filter(cluster=cluster, user=user, workload=key)
    return _assess(cluster, user, key, runs, PriceList(cluster))


def top_savings(jobs: QuerySet[Job], clusters: dict[int, Cluster], count: int = 3) -> list[Workload]:
    """Return the workloads whose fix saves most. None can save more than it left unused, so those are tried."""
    totals = (
        telling(jobs).values("cluster", "user", "workload").annotate(runs=Count("*"), unused=Sum("unused_micro_su"))
    )
    ranked = totals.filter(runs__gte=MIN_RUNS, unused__gt=0).order_by("-unused")
    chosen = list(ranked.values_list("cluster", "user", "workload")[:CANDIDATES])
    prices = {pk: PriceList(clusters[pk]) for pk in {key[0] for key in chosen}}
    workloads = [
        _assess(clusters[pk], user, key, telling(jobs).filter(cluster=pk, user=user, workload=key), prices[pk])
        for pk, user, key in chosen
    ]
    return sorted((workload for workload in workloads if workload.saving_su > 0), key=lambda w: -w.saving_su)[:count]


def _request(job: Job) -> tuple[object, ...]:
    return job.queue, job.nodes, job.cores, job.gpus, job.memory_limit_bytes


def _assess(cluster: Cluster, user: str, key: str, jobs: QuerySet[Job], prices: PriceList) -> Workload:
    every = list(jobs.only(*EVIDENCE).order_by("-until", "-pk")[:MAX_RUNS])[::-1]
    for run in every:
        run.cluster = cluster
    runs = [run for run in every if _request(run) == _request(every[-1])]
    workload = Workload(cluster, user, key, runs)
    earlier, later = runs[: len(runs) // 2], runs[len(runs) // 2 :]
    if len(runs) < MIN_RUNS:
        return replace(
            workload,
            why_none=f"Advice needs {MIN_RUNS} finished runs with the same request, and there are {len(runs)}.",
        )
    basis = next((run for run in reversed(earlier) if sizing.can_shrink_from(run)), None)
    if basis is None:
        return replace(workload, why_none="Advice needs batch runs that completed, and ran long enough to be measured.")
    # Older runs, and those with another request, are not replayed; but nothing is advised that they outgrew.
    others = [run for run in every if _request(run) != _request(basis)]
    if len(every) == MAX_RUNS:
        older = jobs.filter(until__lte=every[0].until).exclude(pk__in=[run.pk for run in later])
        others.append(sizing.most_demanding(older.aggregate(**sizing.PEAKS)))
    change = sizing.suggest(basis, earlier + others, prices.queue(basis.queue))
    if change.seconds and (
        _is_varied([run.elapsed_seconds for run in earlier]) or change.seconds >= (runs[-1].time_limit_seconds or 0)
    ):
        change = replace(change, seconds=None)
    if change.node_memory_bytes and _is_varied([run.node_memory_bytes for run in earlier]):
        change = replace(
            change, node_memory_bytes=sizing.node_limit_bytes(basis) if change.cores or change.gpus else None
        )
    if not change:
        return replace(
            workload, why_none="The request fits these runs, or they vary too much for a smaller one to be safe."
        )
    fitted = [run for run in later if _fits(run, change)]
    if len(later) - len(fitted) > MAX_FAILED_SHARE * len(later):
        why = (
            "A smaller request, worked out from the earlier runs, would have fitted "
            f"only {len(fitted)} of the {len(later)} later ones."
        )
        return replace(workload, why_none=why)
    saving = sum(_saving_su(run, change, prices) for run in fitted)
    return replace(workload, suggestion=change, replayed=len(later), fitted=len(fitted), saving_su=saving)


def _is_varied(amounts: list[int | None]) -> bool:
    known = [amount for amount in amounts if amount]
    return not known or max(known) > MAX_SPREAD * median(known)


def _fits(run: Job, change: Suggestion) -> bool:
    """A run whose use is unknown cannot be shown to fit, so it counts against the advice."""
    if change.seconds and (run.state == State.TIMEOUT or (run.elapsed_seconds or 0) > change.seconds):
        return False
    if change.node_memory_bytes and change.node_memory_bytes != sizing.node_limit_bytes(run):
        peak = None if run.memory_doubt or sizing.ran_out_of_memory(run) else run.node_memory_bytes
        if peak is None or peak > change.node_memory_bytes:
            return False
    if change.nodes:
        return (run.nodes or 0) - (run.idle_nodes or 0) <= change.nodes
    if change.gpus:
        return (run.gpus or 0) - (run.idle_gpus or 0) <= change.gpus
    busy = None if run.cpu_doubt else run.busy_cores
    return not change.cores or (busy is not None and busy <= change.cores * sizing.SERIAL_BUSY_CORES)


def _saving_su(run: Job, change: Suggestion, prices: PriceList) -> float:
    tariff, queue = prices.tariff(run.queue, run.start or run.submit), prices.queue(run.queue)
    nodes, cores, gpus, memory = run.nodes or 1, run.cores or 0, run.gpus or 0, run.memory_limit_bytes or 0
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
