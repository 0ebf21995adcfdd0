"""What each family of exporters calls things, as PromQL for one instant.

`$job` stands for the labels that select one job, and `$nodes` for those that select its nodes.
`$raw_id` is the job's number, and `$node` is the label that names a node.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class GpuMetrics:
    percent: str
    memory_bytes: str
    capacity_bytes: str
    # This is of the whole card, also on a MIG slice's series.
    watts: str

    @property
    def needs_nodes(self) -> bool:
        return "$nodes" in self.percent

    # These drop NaN, one of which would spoil a mean, and the huge numbers that mean "no value".
    @property
    def sound_percent(self) -> str:
        return f"({self.percent} <= 100)"

    @property
    def sound_memory_bytes(self) -> str:
        return f"({self.memory_bytes} < 1e15)"

    @property
    def sound_capacity_bytes(self) -> str:
        return f"({self.capacity_bytes} < 1e15)"

    @property
    def sound_watts(self) -> str:
        return f"({self.watts} < 1e4)"


@dataclass(frozen=True)
class Preset:
    """An expression is blank where the family does not export the quantity."""

    job_label: str
    # A series that every running job has on each of its nodes.
    telltale: str
    gpu_metrics: GpuMetrics
    # The label that numbers a card, and those that tell apart the MIG slices of one card.
    card_label: str
    slice_label: str = ""
    uuid_label: str = ""
    # For the runs that have none of the series in gpu_metrics.
    older_gpu_metrics: GpuMetrics | None = None
    # These are added together, and then divided by cpu_units_per_second.
    cpu_counters: tuple[str, ...] = ()
    cpu_units_per_second: float = 1
    cores: str = ""
    memory_bytes: str = ""
    memory_limit_bytes: str = ""
    # The page cache, for a family that counts shared memory in it and in nothing else.
    cache_with_shared_bytes: str = ""


def _cgroup(metric: str) -> str:
    """Without the two empty labels, a job's steps would be counted as well as the job."""
    return f'cgroup_{metric}{{$job,step="",task=""}}'


def _plus_if_present(always: str, sometimes: str) -> str:
    return f"({always} + {sometimes} or {always})"


def _unlabelled_nvidia(metric: str) -> str:
    """Before September 2025 this exporter had no job label: the job is another series' value."""
    return f"(nvidia_gpu_{metric}{{$nodes}} and nvidia_gpu_jobId{{$nodes}} == $raw_id)"


def _dcgm(selector: str) -> GpuMetrics:
    whole_card = f"DCGM_FI_DEV_GPU_UTIL{{{selector}}}"
    mig_slice = f"DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{selector}}}"
    used_mib = f"DCGM_FI_DEV_FB_USED{{{selector}}}"
    free_mib = f"DCGM_FI_DEV_FB_FREE{{{selector}}}"
    reserved_mib = f"DCGM_FI_DEV_FB_RESERVED{{{selector}}}"
    capacity_mib = _plus_if_present(f"{used_mib} + {free_mib}", reserved_mib)
    return GpuMetrics(
        percent=f"({whole_card} <= 100 or {mig_slice} * 100)",
        memory_bytes=f"({used_mib} * 1048576)",
        capacity_bytes=f"({capacity_mib} * 1048576)",
        watts=f"DCGM_FI_DEV_POWER_USAGE{{{selector}}}",
    )


def _through_ceems(expression: str) -> str:
    """CEEMS knows which cards and slices a job has, under other labels than dcgm-exporter's.

    Each side's two labels become one, as VictoriaMetrics tells an empty label from a missing one.
    """
    flags = "ceems_compute_unit_gpu_index_flag{$job}"
    of_job = f'label_join({flags}, "device", "/", "gpuuuid", "gpuiid")'
    of_nodes = f'label_join({expression}, "device", "/", "UUID", "GPU_I_ID")'
    return f"({of_nodes} and on (device) {of_job})"


_DCGM_ON_NODES = _dcgm("$nodes")
# The kernel counts shared memory as cache, but keeps it off the two lists of cached files.
_CACHE_THAT_IS_NO_FILE = (
    "clamp_min(slurm_job_memory_cache{$job}"
    " - slurm_job_memory_active_file{$job} - slurm_job_memory_inactive_file{$job}, 0)"
)

PRESETS = {
    "jobstats": Preset(
        job_label="jobid",
        telltale="cgroup_cpus",
        cpu_counters=(_cgroup("cpu_total_seconds"),),
        cores=_cgroup("cpus"),
        memory_bytes=_plus_if_present(_cgroup("memory_rss_bytes"), _cgroup("memory_shmem_bytes")),
        memory_limit_bytes=_cgroup("memory_total_bytes"),
        gpu_metrics=GpuMetrics(
            percent=(
                "(nvidia_gpu_duty_cycle{$job} or nvidia_gpu_graphics_util_percent{$job} * 100)"
            ),
            memory_bytes="nvidia_gpu_memory_used_bytes{$job}",
            capacity_bytes="nvidia_gpu_memory_total_bytes{$job}",
            watts="(nvidia_gpu_power_usage_milliwatts{$job} / 1000)",
        ),
        older_gpu_metrics=GpuMetrics(
            percent=_unlabelled_nvidia("duty_cycle"),
            memory_bytes=_unlabelled_nvidia("memory_used_bytes"),
            capacity_bytes=_unlabelled_nvidia("memory_total_bytes"),
            watts=f"({_unlabelled_nvidia('power_usage_milliwatts')} / 1000)",
        ),
        card_label="minor_number",
        slice_label="GPU_I_ID",
        uuid_label="uuid",
    ),
    "slurm-job-exporter": Preset(
        job_label="slurmjobid",
        telltale="slurm_job_memory_limit",
        cpu_counters=("slurm_job_core_usage_total{$job}",),
        cpu_units_per_second=1e9,
        cores="count by ($node) (count by ($node, core) (slurm_job_core_usage_total{$job}))",
        memory_bytes=_plus_if_present("slurm_job_memory_rss{$job}", _CACHE_THAT_IS_NO_FILE),
        memory_limit_bytes="slurm_job_memory_limit{$job}",
        gpu_metrics=GpuMetrics(
            percent="slurm_job_utilization_gpu{$job}",
            memory_bytes="slurm_job_memory_usage_gpu{$job}",
            capacity_bytes="slurm_job_memory_total_gpu{$job}",
            watts="(slurm_job_power_gpu{$job} / 1000)",
        ),
        card_label="gpu",
    ),
    "dcgm": Preset(
        job_label="hpc_job",
        telltale="DCGM_FI_DEV_FB_USED",
        gpu_metrics=_dcgm("$job"),
        card_label="gpu",
        slice_label="GPU_I_ID",
    ),
    "ceems": Preset(
        job_label="uuid",
        telltale="ceems_compute_unit_cpus",
        cpu_counters=(
            "ceems_compute_unit_cpu_user_seconds_total{$job}",
            "ceems_compute_unit_cpu_system_seconds_total{$job}",
        ),
        cores="ceems_compute_unit_cpus{$job}",
        memory_bytes="ceems_compute_unit_memory_rss_bytes{$job}",
        memory_limit_bytes="ceems_compute_unit_memory_total_bytes{$job}",
        cache_with_shared_bytes="ceems_compute_unit_memory_cache_bytes{$job}",
        gpu_metrics=GpuMetrics(
            percent=_through_ceems(_DCGM_ON_NODES.percent),
            memory_bytes=_through_ceems(_DCGM_ON_NODES.memory_bytes),
            capacity_bytes=_through_ceems(_DCGM_ON_NODES.capacity_bytes),
            watts=_through_ceems(_DCGM_ON_NODES.watts),
        ),
        card_label="gpu",
        slice_label="GPU_I_ID",
    ),
}
