"""Series of known totals, as each family of exporters would write them."""

from tests.support.data import DAY, HOUR, NOW, run

GIB = 2**30
SCRAPE = 30
START = NOW - 9 * HOUR
SECOND_START = START + HOUR + 120
RUNNING_SINCE = NOW - 3 * HOUR
LONG_SECONDS = 6 * DAY
LONG_START = START - LONG_SECONDS
SITE = 'cluster="al\\"pha"'
NO_VALUE = 9.2e18


def always(value):
    return lambda seconds: value


def except_at(moment, value, usual):
    return lambda seconds: value if seconds == moment else usual


def busy(cores, until=HOUR):
    """A counter of CPU seconds."""
    return lambda seconds: cores * min(seconds, until)


def scaled(series, factor):
    return lambda seconds: series(seconds) * factor


def jobstats_node(job, node, cpu_seconds):
    """Four cores and 16 GiB. Memory is 2 GiB, of which 1 is shared, but for one spike of 8."""
    labels = f'{SITE},instance="{node}:9000",jobid="{job}"'
    return {
        f"cgroup_cpu_total_seconds{{{labels}}}": cpu_seconds,
        f'cgroup_cpu_total_seconds{{{labels},step="0"}}': busy(9),
        f"cgroup_cpus{{{labels}}}": always(4),
        f"cgroup_memory_rss_bytes{{{labels}}}": except_at(1500, 7 * GIB, GIB),
        f"cgroup_memory_shmem_bytes{{{labels}}}": always(GIB),
        f"cgroup_memory_total_bytes{{{labels}}}": always(16 * GIB),
    }


def job_exporter_node(job, node, cpu_seconds):
    labels = f'{SITE},instance="{node}:9000",slurmjobid="{job}"'
    series = {
        f"slurm_job_memory_rss{{{labels}}}": except_at(1500, 7 * GIB, GIB),
        f"slurm_job_memory_cache{{{labels}}}": always(6 * GIB),
        f"slurm_job_memory_active_file{{{labels}}}": always(2 * GIB),
        f"slurm_job_memory_inactive_file{{{labels}}}": always(3 * GIB),
        f"slurm_job_memory_limit{{{labels}}}": always(16 * GIB),
    }
    for core in range(4):
        name = f'slurm_job_core_usage_total{{{labels},core="{core}"}}'
        series[name] = scaled(cpu_seconds, 1e9 / 4)
    return series


def ceems_node(job, node, cpu_seconds, cache_gib=0.5):
    labels = f'{SITE},instance="{node}:9000",uuid="{job}"'
    return {
        f"ceems_compute_unit_cpu_user_seconds_total{{{labels}}}": scaled(cpu_seconds, 0.75),
        f"ceems_compute_unit_cpu_system_seconds_total{{{labels}}}": scaled(cpu_seconds, 0.25),
        f"ceems_compute_unit_cpus{{{labels}}}": always(4),
        f"ceems_compute_unit_memory_rss_bytes{{{labels}}}": except_at(1500, 7.5 * GIB, GIB),
        f"ceems_compute_unit_memory_cache_bytes{{{labels}}}": always(cache_gib * GIB),
        f"ceems_compute_unit_memory_total_bytes{{{labels}}}": always(16 * GIB),
    }


def node(job, name, cpu_seconds):
    series = {}
    for family in (jobstats_node, job_exporter_node, ceems_node):
        series |= family(job, name, cpu_seconds)
    return series


def gpu(job, card, percent, mig_slice="", watts=None, gib=20):
    """A GPU of 80 GiB. One of dcgm-exporter's samples is its "no value"."""
    on_node = f'{SITE},instance="n1:9400"'
    uuid = f"u{job}{card}"
    nvidia = (
        f'{on_node},jobid="{job}",minor_number="{card}",'
        f'uuid="{uuid}{mig_slice}",GPU_I_ID="{mig_slice}"'
    )
    name = f"{card}.{mig_slice}" if mig_slice else card
    exporter = f'{on_node},slurmjobid="{job}",gpu="{name}"'
    dcgm = f'{on_node},hpc_job="{job}",gpu="{card}",UUID="{uuid}",GPU_I_ID="{mig_slice}"'
    ceems = f'{on_node},uuid="{job}",gpuuuid="{uuid}",gpuiid="{mig_slice}"'
    series = {
        f"nvidia_gpu_memory_used_bytes{{{nvidia}}}": always(gib * GIB),
        f"nvidia_gpu_memory_total_bytes{{{nvidia}}}": always(80 * GIB),
        f"slurm_job_utilization_gpu{{{exporter}}}": percent,
        f"slurm_job_memory_usage_gpu{{{exporter}}}": always(gib * GIB),
        f"slurm_job_memory_total_gpu{{{exporter}}}": always(80 * GIB),
        f"DCGM_FI_DEV_FB_USED{{{dcgm}}}": except_at(900, NO_VALUE, gib * 1024),
        f"DCGM_FI_DEV_FB_FREE{{{dcgm}}}": always((80 - gib) * 1024),
        f"ceems_compute_unit_gpu_index_flag{{{ceems}}}": always(1),
    }
    if watts:
        series[f"nvidia_gpu_power_usage_milliwatts{{{nvidia}}}"] = scaled(watts, 1000)
        series[f"slurm_job_power_gpu{{{exporter}}}"] = scaled(watts, 1000)
        series[f"DCGM_FI_DEV_POWER_USAGE{{{dcgm}}}"] = watts
    if mig_slice:
        series[f"nvidia_gpu_graphics_util_percent{{{nvidia}}}"] = scaled(percent, 0.01)
        series[f"DCGM_FI_PROF_GR_ENGINE_ACTIVE{{{dcgm}}}"] = scaled(percent, 0.01)
    else:
        series[f"nvidia_gpu_duty_cycle{{{nvidia}}}"] = percent
        series[f"DCGM_FI_DEV_GPU_UTIL{{{dcgm}}}"] = percent
    return series


def unlabelled_gpu(job, node_name, percent):
    labels = f'{SITE},instance="{node_name}.example.org:9445",minor_number="0"'
    return {
        f"nvidia_gpu_duty_cycle{{{labels}}}": always(percent),
        f"nvidia_gpu_jobId{{{labels}}}": always(job),
    }


def goes_idle(seconds):
    return 95 if seconds <= HOUR else 0


def until(change, before, after):
    return lambda seconds: before if seconds <= change else after


def gpu_cases():
    """Runs of two hours, each with one GPU. The levels are made up."""
    return {
        "stopped": gpu(21, 0, until(HOUR // 2, 95, 0), watts=until(HOUR // 2, 600, 70)),
        "hung": gpu(22, 0, until(HOUR // 2, 95, 100), watts=until(HOUR // 2, 600, 120)),
        "hung at its start": gpu(23, 0, always(100), watts=always(95)),
        "memory-bound": gpu(24, 0, always(99), watts=until(HOUR // 2, 600, 230)),
        "pausing": gpu(25, 0, lambda seconds: 0 if seconds % HOUR > 3000 else 95),
        "light": gpu(26, 0, always(0.5), gib=4),
        "serving": gpu(27, 0, lambda seconds: 90 if seconds in (900, 3000) else 0, gib=70),
        "never used": gpu(28, 0, always(0), gib=0),
        "full": gpu(29, 0, always(80), gib=79),
        "starved": gpu(30, 0, always(25)),
    }


def scraped(series, start=START, seconds=HOUR, gap=range(0)):
    """Return a (name, time, value) for each scrape."""
    return [
        (name, start + moment, value_at(moment))
        for name, value_at in series.items()
        for moment in range(SCRAPE, seconds + 1, SCRAPE)
        if moment not in gap
    ]


def all_samples():
    two_nodes = node(1, "n1", busy(3)) | node(1, "n2", busy(1))
    two_gpus = gpu(1, 0, except_at(600, "NaN", 80)) | gpu(1, 1, always(0))
    slices = gpu(2, 0, always(90), mig_slice="3") | gpu(2, 0, always(10), mig_slice="4")
    samples = scraped(two_nodes | two_gpus | slices)
    samples += scraped(node(3, "n1", busy(4)))
    samples += scraped(node(3, "n1", busy(1)), start=SECOND_START)
    samples += scraped(jobstats_node(4, "n1", lambda seconds: 2 * (seconds % 1830)))
    samples += scraped(unlabelled_gpu(5, "n9", percent=55))
    for number in range(12):
        samples += scraped(jobstats_node(6, f"m{number}", busy(number / 4)))
    samples += scraped(gpu(7, 0, lambda seconds: 80 if seconds > 600 else NO_VALUE))
    samples += scraped(ceems_node(8, "n1", busy(4), cache_gib=6))
    samples += scraped(jobstats_node(9, "n1", busy(4, LONG_SECONDS)), LONG_START, LONG_SECONDS)
    # The id of job 5 has also been used on another node.
    samples += scraped(unlabelled_gpu(5, "n90", percent=5))

    running = {"start": RUNNING_SINCE, "seconds": 3 * HOUR}
    working_cores = node(11, "n1", busy(4, until=3 * HOUR))
    samples += scraped(working_cores | gpu(11, 0, goes_idle) | gpu(11, 1, always(90)), **running)
    samples += scraped(node(12, "n1", busy(4)), **running)
    with_gap = node(13, "n1", busy(4)) | gpu(13, 0, goes_idle)
    samples += scraped(with_gap, gap=range(2 * HOUR + 900, 2 * HOUR + 1800), **running)
    samples += scraped(node(14, "n1", busy(4)) | gpu(14, 0, goes_idle), RUNNING_SINCE, 2 * HOUR)
    for series in gpu_cases().values():
        samples += scraped(series, seconds=2 * HOUR)
    samples += scraped(
        gpu(31, 0, until(HOUR + 1500, 95, 0)), seconds=2 * HOUR, gap=range(5300, 5900)
    )
    samples += scraped(gpu(32, 0, always(100), watts=until(HOUR, 600, 120)), **running)
    # CEEMS finds a job's GPUs through its nodes.
    for job in range(21, 33):
        cores = f'ceems_compute_unit_cpus{{{SITE},instance="n1:9000",uuid="{job}"}}'
        samples += scraped({cores: always(4)}, RUNNING_SINCE if job == 32 else START, 60)
    return sorted(samples)


def hour_long(job_id, **fields):
    """A run at the time of most of the samples."""
    return run(job_id, **{"start": START, "seconds": HOUR} | fields)
