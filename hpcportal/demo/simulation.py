"""Turns habits into runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

from hpcportal.demo.cast import RESEARCHER, Fate, Habit
from jobs.units import GIB, MIB

HOUR = 3600
DAY = 86400
GPU_MEMORY_BYTES = 80 * GIB

_FATES_IN_A_THOUSAND = {
    Fate.COMPLETED: 930,
    Fate.FAILED: 28,
    Fate.CANCELLED: 18,
    Fate.TIMEOUT: 5,
    Fate.OUT_OF_MEMORY: 5,
    Fate.SEGFAULT: 5,
    Fate.NOT_FOUND: 4,
    Fate.NODE_FAIL: 2,
    Fate.PREEMPTED: 3,
}
_SHARE_OF_WORK_DONE = {
    Fate.FAILED: 0.2,
    Fate.CANCELLED: 0.4,
    Fate.SEGFAULT: 0.5,
    Fate.NOT_FOUND: 0.001,
    Fate.NODE_FAIL: 0.5,
    Fate.PREEMPTED: 0.5,
}
_NEARLY_ALL = 0.995
# People think of submitting this many times for each job that they do submit.
_IMPULSES_PER_JOB = 6


@dataclass(frozen=True)
class Load:
    """How busy a node (in cores) or a GPU (in percent) was, and its peak memory."""

    busy: float
    peak_bytes: float


@dataclass
class SampleRun:
    habit: Habit
    name: str
    submit: int
    seconds: int = 0
    fate: Fate = Fate.COMPLETED
    cpu_share: float = 0
    memory_share: float = 0
    gpu_share: float = 0
    task: int | None = None
    work_dir: str = ""
    comment: str = ""
    # The queue gives it these.
    number: int = 0
    start: int = 0
    first_node: int = 1

    @property
    def end(self) -> int:
        return self.start + self.seconds

    @property
    def job_id(self) -> str:
        if self.task is None:
            return str(self.number)
        return f"{self.number - self.task + 1}_{self.task}"

    @property
    def nodes_filled(self) -> float:
        habit = self.habit
        by_cores = habit.cores / habit.partition.cores
        if not habit.gpus:
            return by_cores
        return max(by_cores, habit.gpus / habit.partition.gpus)

    @property
    def node_names(self) -> list[str]:
        numbers = range(self.first_node, self.first_node + self.habit.nodes)
        return [self.habit.partition.node_name(number) for number in numbers]

    @property
    def node_loads(self) -> dict[str, Load]:
        habit = self.habit
        busy = Load(
            busy=self.cpu_share * habit.cores / habit.nodes,
            peak_bytes=self.memory_share * habit.node_memory_gib * GIB,
        )
        idle = Load(busy=0, peak_bytes=4 * MIB)
        loads = [busy] * (habit.nodes - habit.idle_nodes) + [idle] * habit.idle_nodes
        return dict(zip(self.node_names, loads, strict=True))

    @property
    def gpu_loads(self) -> dict[str, Load]:
        """Of each of its nodes."""
        habit = self.habit
        busy = Load(busy=100 * self.gpu_share, peak_bytes=0.8 * self.gpu_share * GPU_MEMORY_BYTES)
        idle = Load(busy=0, peak_bytes=512 * MIB)
        loads = [busy] * (habit.gpus // habit.nodes - habit.idle_gpus) + [idle] * habit.idle_gpus
        return {str(index): load for index, load in enumerate(loads)}

    @property
    def cpu_seconds(self) -> float:
        return sum(load.busy for load in self.node_loads.values()) * self.seconds

    @property
    def peak_bytes(self) -> int:
        return int(sum(load.peak_bytes for load in self.node_loads.values()))


def one_run(habit: Habit, submit: int, serial: int, random: Random) -> SampleRun:
    def about(share: float) -> float:
        return min(share * random.uniform(0.94, 1.04), _NEARLY_ALL)

    fate = habit.fate or _fate_by_chance(habit, random)
    hours = min(habit.hours * random.lognormvariate(0, 0.09), habit.limit_hours * 0.97)
    if fate is Fate.TIMEOUT:
        hours = habit.limit_hours
    elif habit.fate is None:
        hours *= _SHARE_OF_WORK_DONE.get(fate, 1)
    return SampleRun(
        habit=habit,
        name=habit.name.replace("#", str(serial)),
        submit=submit,
        seconds=max(round(hours * HOUR), 1),
        fate=fate,
        cpu_share=about(habit.cpu_share),
        memory_share=_NEARLY_ALL if fate is Fate.OUT_OF_MEMORY else about(habit.memory_share),
        gpu_share=about(habit.gpu_share),
        work_dir=f"/scratch/{habit.user}",
    )


def _fate_by_chance(habit: Habit, random: Random) -> Fate:
    [fate] = random.choices(list(_FATES_IN_A_THOUSAND), list(_FATES_IN_A_THOUSAND.values()))
    is_possible = {
        Fate.OUT_OF_MEMORY: habit.memory_share > 0.8,
        Fate.TIMEOUT: habit.hours > 0.71 * habit.limit_hours,
        Fate.PREEMPTED: habit.qos == "scavenger",
    }
    return fate if is_possible.get(fate, True) else Fate.COMPLETED


def submissions(
    habits: list[Habit], days: int, now: int, zone: ZoneInfo, random: Random
) -> list[SampleRun]:
    runs = []
    for habit in habits:
        moments = _moments_of_submission(habit, days, now, zone, random)
        for serial, moment in enumerate(moments, 1):
            for task in range(1, habit.array_tasks + 1) or [None]:
                run = one_run(habit, moment, serial, random)
                run.task = task
                runs.append(run)
    return runs


def _moments_of_submission(
    habit: Habit, days: int, now: int, zone: ZoneInfo, random: Random
) -> Iterator[int]:
    moment = now - min(habit.from_days_ago or days, days) * DAY
    last_moment = now - habit.to_days_ago * DAY - 60
    while True:
        moment += round(random.expovariate(habit.per_day * _IMPULSES_PER_JOB / DAY))
        if moment >= last_moment:
            return
        # A rush in the last few hours leaves a queue to look at.
        is_rush = now - moment < 4 * HOUR and habit.user != RESEARCHER
        chance = 0.6 if is_rush else _chance_of_submitting(datetime.fromtimestamp(moment, zone))
        if random.random() < chance:
            yield moment


def _chance_of_submitting(when: datetime) -> float:
    chance = 0.34 if 8 <= when.hour < 19 else 0.08
    if when.weekday() >= 5:
        chance *= 0.4
    return chance
