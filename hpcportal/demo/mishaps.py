"""What goes wrong on the sample cluster: one of each mishap, a bad node and a hung GPU job."""

from dataclasses import replace
from random import Random

from hpcportal.demo.cast import Fate, Habit
from hpcportal.demo.simulation import DAY, GPU_MEMORY_BYTES, HOUR, SampleRun, one_run
from jobs.sources.prometheus.series import Line, Series, condensed
from jobs.sources.summary import GpuUse, LastHour, Stall, Summary

BAD_NODE = "c03"
_BAD_FOR_SECONDS = 2 * DAY
_WAIT_SECONDS = 840

_USUAL = Habit(name="", cores=8, node_memory_gib=16, limit_hours=4, hours=1.2)
# The researcher's last day or so, by hours ago.
_MISHAPS = {
    3: replace(_USUAL, name="merge-catalogues", hours=0.8, fate=Fate.OUT_OF_MEMORY),
    5: replace(_USUAL, name="plot-spectra", cores=1, hours=0.001, fate=Fate.NOT_FOUND),
    11: replace(_USUAL, name="ray-trace", fate=Fate.TIMEOUT),
    14: replace(_USUAL, name="nbody-test", hours=0.4, fate=Fate.SEGFAULT),
    20: replace(_USUAL, name="reduce-night", hours=3, fate=Fate.REQUEUED),
    30: replace(_USUAL, name="deblend", qos="high", hours=3, fate=Fate.COMPLETED),
}
HUNG = Habit(
    user="falcon",
    name="segment-video",
    queue="gpu",
    cores=8,
    gpus=2,
    node_memory_gib=64,
    limit_hours=24,
    hours=20,
    fate=Fate.COMPLETED,
)
_HUNG_HOURS_AGO = 9
_WORKED_SECONDS = 3 * HOUR


def mishaps(now: int, random: Random) -> list[SampleRun]:
    runs = []
    for hours_ago, habit in (_MISHAPS | {_HUNG_HOURS_AGO: HUNG}).items():
        run = one_run(habit, submit=now - hours_ago * HOUR, serial=1, random=random)
        run.start = run.submit + _WAIT_SECONDS
        runs.append(run)
    return runs


def second_tries(runs: list[SampleRun]) -> list[SampleRun]:
    """A job that was requeued runs again under the same number."""
    return [
        replace(run, fate=Fate.COMPLETED, submit=run.end, start=run.end + 300)
        for run in runs
        if run.fate is Fate.REQUEUED
    ]


def break_a_node(runs: list[SampleRun], now: int, random: Random) -> None:
    """A node that kills its jobs at once is always free, so it draws more than its share."""
    for run in runs:
        if not now - _BAD_FOR_SECONDS < run.start < now:
            continue
        is_small = run.habit.queue == "cpu" and run.habit.nodes == 1 and run.task is None
        if is_small and random.random() < 0.12:
            run.first_node = int(BAD_NODE.removeprefix("c"))
        if BAD_NODE in run.node_names:
            run.fate = Fate.FAILED
            run.seconds = random.randint(4, 25)


def hung_summary(elapsed_seconds: int) -> str:
    """Return what Prometheus would say of a job whose GPUs worked, and now only wait."""
    gpus = [
        GpuUse(
            node=HUNG.partition.node_name(1),
            gpu=str(index),
            utilization_percent=97,
            memory_used_bytes=GPU_MEMORY_BYTES / 2,
            memory_total_bytes=GPU_MEMORY_BYTES,
            peak_percent=100,
            last_work_seconds=elapsed_seconds,
            mean_watts=85 + (370 - 85) * _WORKED_SECONDS / elapsed_seconds,
        )
        for index in range(HUNG.gpus)
    ]
    last_hour = LastHour(idle_nodes=0, idle_gpus=0)
    stall = Stall(since_seconds=_WORKED_SECONDS, is_spin=True)
    return Summary([], gpus, elapsed_seconds, last_hour, stall).to_json()


def hung_series(start: int, until: int, random: Random) -> dict[str, Series]:
    times = list(range(start, until, 600))
    percents: dict[str, Line] = {}
    watts: dict[str, Line] = {}
    for index in range(HUNG.gpus):
        name = f"{HUNG.partition.node_name(1)} GPU {index}"
        working = [time - start < _WORKED_SECONDS for time in times]
        percents[name] = [random.uniform(86, 96) if works else 100 for works in working]
        watts[name] = [random.uniform(0.95, 1) * (370 if works else 85) for works in working]
    return {"gpu": condensed(times, percents), "gpu_power": condensed(times, watts)}
