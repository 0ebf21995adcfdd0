"""What each family of exporters calls things. `$job` stands for the labels that select one job."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Preset:
    """PromQL for each quantity at an instant; blank where the family does not export it."""

    job_label: str
    # A series that every running job has, for `doctor` to look for.
    telltale: str
    # Added together, then divided by cpu_units_per_second.
    cpu_counters: tuple[str, ...] = ()
    cpu_units_per_second: float = 1
    cores: str = ""
    memory_bytes: str = ""
    memory_limit_bytes: str = ""
    gpu_percent: str = ""
    gpu_memory_bytes: str = ""
    gpu_capacity_bytes: str = ""
    # The first tells cards apart to people. The others tell apart MIG slices, which share it.
    gpu_labels: tuple[str, ...] = ()


def _cgroup(metric: str) -> str:
    """Without the two empty labels, a job's steps would be counted as well as the job."""
    return f'cgroup_{metric}{{$job,step="",task=""}}'


def _nvidia(metric: str) -> str:
    """Exporters older than September 2025 have no job label: the job is the value of another series."""
    return f"(nvidia_gpu_{metric}{{$job}} or (nvidia_gpu_{metric}{{$site}} and nvidia_gpu_jobId{{$site}} == $raw_id))"


def _dcgm(selector: str) -> tuple[str, str, str]:
    used, free, reserved = (
        f"DCGM_FI_DEV_FB_{part}{{{selector}}}" for part in ("USED", "FREE", "RESERVED")
    )
    return (
        f"(DCGM_FI_DEV_GPU_UTIL{{{selector}}} <= 100 or DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{selector}}} * 100)",
        f"({used} * 1048576)",
        f"(({used} + {free} + {reserved} or {used} + {free}) * 1048576)",
    )


def _through_ceems(expression: str) -> str:
    """CEEMS knows which cards a job has. dcgm-exporter's labels are renamed to match, if the site has not."""
    for ceems_label, dcgm_label in (("gpuuuid", "UUID"), ("gpuiid", "GPU_I_ID")):
        expression = f'label_replace({expression}, "{ceems_label}", "$1", "{dcgm_label}", "(.+)")'
    return f"({expression} and on (gpuuuid, gpuiid) ceems_compute_unit_gpu_index_flag{{$job}})"


_DCGM_BY_JOB, _DCGM_BY_CARD = _dcgm("$job"), _dcgm("$site")
_RSS = _cgroup("memory_rss_bytes")

PRESETS = {
    "jobstats": Preset(
        job_label="jobid",
        telltale="cgroup_cpus",
        cpu_counters=(_cgroup("cpu_total_seconds"),),
        cores=_cgroup("cpus"),
        memory_bytes=f"({_RSS} + {_cgroup('memory_shmem_bytes')} or {_RSS})",
        memory_limit_bytes=_cgroup("memory_total_bytes"),
        gpu_percent=f"({_nvidia('duty_cycle')} or nvidia_gpu_graphics_util_percent{{$job}} * 100)",
        gpu_memory_bytes=_nvidia("memory_used_bytes"),
        gpu_capacity_bytes=_nvidia("memory_total_bytes"),
        gpu_labels=("minor_number", "GPU_I_ID", "uuid"),
    ),
    "slurm-job-exporter": Preset(
        job_label="slurmjobid",
        telltale="slurm_job_memory_limit",
        cpu_counters=("slurm_job_core_usage_total{$job}",),
        cpu_units_per_second=1e9,
        cores="count by ($node) (count by ($node, core) (slurm_job_core_usage_total{$job}))",
        memory_bytes="slurm_job_memory_rss{$job}",
        memory_limit_bytes="slurm_job_memory_limit{$job}",
        gpu_percent="slurm_job_utilization_gpu{$job}",
        gpu_memory_bytes="slurm_job_memory_usage_gpu{$job}",
        gpu_capacity_bytes="slurm_job_memory_total_gpu{$job}",
        gpu_labels=("gpu",),
    ),
    "dcgm": Preset(
        job_label="hpc_job",
        telltale="DCGM_FI_DEV_FB_USED",
        gpu_percent=_DCGM_BY_JOB[0],
        gpu_memory_bytes=_DCGM_BY_JOB[1],
        gpu_capacity_bytes=_DCGM_BY_JOB[2],
        gpu_labels=("gpu", "GPU_I_ID"),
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
        gpu_percent=_through_ceems(_DCGM_BY_CARD[0]),
        gpu_memory_bytes=_through_ceems(_DCGM_BY_CARD[1]),
        gpu_capacity_bytes=_through_ceems(_DCGM_BY_CARD[2]),
        gpu_labels=("gpu", "gpuiid"),
    ),
}
