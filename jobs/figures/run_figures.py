"""Everything that is worked out from one run, and stored beside it."""

from typing import NamedTuple

from jobs.figures import efficiency
from jobs.figures.death import cause_of_death
from jobs.figures.energy import carbon_milligrams, energy_use
from jobs.figures.gpu_findings import accounted_share_at_most, gpu_finding
from jobs.figures.kind import Kind, kind_of
from jobs.figures.pipeline_task import task_of
from jobs.figures.pricing import PriceList
from jobs.figures.program import ProgramList
from jobs.figures.workload import Origin, origin_of, script_workload
from jobs.sources.records import Run
from jobs.sources.summary import LastHour

_UNKNOWN_LAST_HOUR = LastHour()


class Figures(NamedTuple):
    """Each field is a column of `Job`."""

    array_id: str | None
    workload: str
    folder_key: str
    command_key: str
    pipeline_key: str
    task_sample: str | None
    kind: str
    program: str
    cause_of_death: str
    cpu_seconds_used: float | None
    cpu_efficiency: float | None
    cpu_source: str
    cpu_doubt: str
    idle_nodes: int | None
    idle_nodes_last_hour: int | None
    memory_allocated_bytes: int | None
    memory_used_bytes: int | None
    node_peak_bytes: int | None
    memory_efficiency: float | None
    memory_source: str
    memory_doubt: str
    has_gpu: bool
    gpu_efficiency: float | None
    gpu_source: str
    gpu_efficiency_at_most: float | None
    gpu_finding: str
    stalled_seconds: int | None
    idle_gpus: int | None
    idle_gpus_last_hour: int | None
    gpu_memory_used_bytes: int | None
    gpu_memory_efficiency: float | None
    gpu_memory_source: str
    time_efficiency: float | None
    charge_micro_su: int | None
    unused_micro_su: int | None
    cost_micros: int | None
    energy_joules: int | None
    energy_source: str
    measured_joules: int | None
    co2e_milligrams: int | None


def figures(run: Run, prices: PriceList, programs: ProgramList, scheduler: str) -> Figures:
    measured = efficiency.summaries(run.prometheus_json, run.jobstats_json, run.state)
    cpu = efficiency.cpu_use(run, measured)
    memory = efficiency.memory_use(run, measured)
    gpu = efficiency.gpu_activity(measured)
    gpu_memory = efficiency.gpu_memory_use(measured)
    last_hour = _last_hour(run, measured)
    death = cause_of_death(run, memory.efficiency)
    gpu_at_most = accounted_share_at_most(run) if gpu.efficiency is None else None
    never_used_gpus = gpu_at_most == 0
    cores_in_use = _share_of_cores_in_use(run, cpu)
    has_gpu = gpu.efficiency is not None or _was_seen_with_a_gpu(run)

    task = task_of(run, scheduler)
    if task:
        workload = task.workload
        pipeline_key = task.pipeline_key
        origin = Origin()
        kind = Kind.BATCH
    else:
        workload = script_workload(run.name)
        origin = origin_of(run.work_dir, run.script, run.command_fingerprint)
        pipeline_key = ""
        kind = kind_of(run, busy_cores=efficiency.ratio(cpu.seconds, run.elapsed_seconds))

    found = gpu_finding(run, kind, measured, gpu, cores_in_use)
    charge_micro_su, unused_micro_su, cost_micros = prices.charges(
        run,
        cpu_efficiency=None if has_gpu else cores_in_use,
        memory_efficiency=memory.trusted_efficiency,
        gpu_efficiency=0 if never_used_gpus else found.share_at_work(gpu.efficiency, run),
    )

    energy = energy_use(run, measured, prices.watts_in(run.queue))
    return Figures(
        array_id=_array_id(run),
        workload=workload,
        folder_key=origin.folder_key,
        command_key=origin.command_key,
        pipeline_key=pipeline_key,
        task_sample=task.sample if task else None,
        kind=str(kind),
        program=programs.program_of(run, task),
        cause_of_death=str(death or ""),
        cpu_seconds_used=cpu.seconds,
        cpu_efficiency=cpu.efficiency,
        cpu_source=cpu.source,
        cpu_doubt=cpu.doubt,
        idle_nodes=cpu.idle_nodes,
        idle_nodes_last_hour=last_hour.idle_nodes,
        memory_allocated_bytes=memory.allocated_bytes,
        memory_used_bytes=memory.used_bytes,
        node_peak_bytes=memory.node_peak_bytes,
        memory_efficiency=memory.efficiency,
        memory_source=memory.source,
        memory_doubt=memory.doubt,
        has_gpu=has_gpu,
        gpu_efficiency=gpu.efficiency,
        gpu_source=gpu.source,
        gpu_efficiency_at_most=gpu_at_most,
        gpu_finding=found.finding,
        stalled_seconds=found.stalled_seconds,
        idle_gpus=run.gpus if never_used_gpus else gpu.idle_gpus,
        idle_gpus_last_hour=last_hour.idle_gpus,
        gpu_memory_used_bytes=gpu_memory.used_bytes,
        gpu_memory_efficiency=gpu_memory.efficiency,
        gpu_memory_source=gpu_memory.source,
        time_efficiency=_time_efficiency(run),
        charge_micro_su=charge_micro_su,
        unused_micro_su=unused_micro_su,
        cost_micros=cost_micros,
        energy_joules=energy.joules,
        energy_source=energy.source,
        measured_joules=energy.measured_joules,
        co2e_milligrams=carbon_milligrams(run, energy.joules, prices.carbon),
    )


def _was_seen_with_a_gpu(run: Run) -> bool:
    # Slurm prints a GPU use of 0 for a job without one, so only a higher figure shows anything.
    used_one = run.accounted_gpu_peak_percent or run.accounted_gpu_memory_bytes
    return bool(run.gpus or run.asks_for_gpu or used_one)


def _share_of_cores_in_use(run: Run, cpu: efficiency.CpuUse) -> float | None:
    """A core with one busy thread is in use, though its other thread is idle."""
    share = cpu.trusted_efficiency
    if share is None or not run.cores or not run.cores_requested:
        return share
    if efficiency.has_spare_threads(run.cores_requested, run.cores, run.threads_per_core, share):
        return share * run.cores / run.cores_requested
    return share


def _array_id(run: Run) -> str | None:
    if "_" not in run.job_id:
        return None
    return run.job_id.partition("_")[0]


def _time_efficiency(run: Run) -> float | None:
    if not run.start:
        return None
    return efficiency.ratio(run.elapsed_seconds, run.time_limit_seconds)


def _last_hour(run: Run, measured: efficiency.Summaries) -> LastHour:
    if not measured:
        return _UNKNOWN_LAST_HOUR
    _, best_summary = measured[0]
    return best_summary.last_hour_at(run.elapsed_seconds)
