"""Turns habits into runs, queued first come, first served."""

import heapq
import math
from collections import Counter
from dataclasses import dataclass, replace
from datetime import datetime
from random import Random
from zoneinfo import ZoneInfo

from hpcportal.demo.cast import PARTITIONS, Habit

TARGET_LOAD = 0.72
_FATES = {
    "COMPLETED": 930,
    "FAILED": 28,
    "CANCELLED": 18,
    "TIMEOUT": 5,
    "OUT_OF_MEMORY": 5,
    "SEGFAULT": 5,
}
_FATES |= {"NOT_FOUND": 4, "NODE_FAIL": 2, "PREEMPTED": 3}
_SHARE_OF_TIME = {
    "FAILED": 0.2,
    "CANCELLED": 0.4,
    "SEGFAULT": 0.5,
    "NOT_FOUND": 0.001,
    "NODE_FAIL": 0.5,
    "PREEMPTED": 0.5,
}


@dataclass
class SampleRun:
    habit: Habit
    name: str
    submit: int
    seconds: int
    fate: str
    cpu_share: float
    memory_share: float
    gpu_share: float
    task: int | None = None
    number: int = 0
    array_number: int = 0
    start: int = 0
    first_node: int = 1

    @property
    def end(self) -> int:
        return self.start + self.seconds

    @property
    def job_id(self) -> str:
        return str(self.number) if self.task is None else f"{self.array_number}_{self.task}"

    @property
    def node_share(self) -> float:
        habit, node = self.habit, PARTITIONS[self.habit.queue]
        return max(habit.cores / node.cores, habit.gpus / node.gpus if node.gpus else 0)

    @property
    def node_names(self) -> list[str]:
        return [
            f"{PARTITIONS[self.habit.queue].prefix}{self.first_node + index:02}"
            for index in range(self.habit.nodes)
        ]


def one_run(habit: Habit, submit: int, serial: int, random: Random) -> SampleRun:
    fate = habit.fate or random.choices(list(_FATES), list(_FATES.values()))[0]
    is_far_from_limit = {
        "OUT_OF_MEMORY": habit.memory_share,
        "TIMEOUT": habit.hours / habit.limit_hours,
    }.get(fate, 1) < 0.6
    if not habit.fate and (is_far_from_limit or (fate == "PREEMPTED" and habit.qos != "scavenger")):
        fate = "COMPLETED"
    hours = min(habit.hours * random.lognormvariate(0, 0.09), habit.limit_hours * 0.97)
    hours = (
        habit.limit_hours
        if fate == "TIMEOUT"
        else hours * (1 if habit.fate else _SHARE_OF_TIME.get(fate, 1))
    )
    cpu, memory, gpu = (
        min(share * random.uniform(0.94, 1.04), 0.995)
        for share in (habit.cpu_share, habit.memory_share, habit.gpu_share)
    )
    run = SampleRun(
        habit,
        habit.name.replace("#", str(serial)),
        submit,
        max(round(hours * 3600), 1),
        fate,
        cpu,
        memory,
        gpu,
    )
    run.memory_share = 0.995 if fate == "OUT_OF_MEMORY" else run.memory_share
    return run


def submissions(
    habits: list[Habit], days: int, now: int, zone: ZoneInfo, random: Random
) -> list[SampleRun]:
    """People submit mostly by day and on weekdays, and there is a rush in the last few hours."""
    runs: list[SampleRun] = []
    for habit in habits:
        moment, serial = now - days * 86400.0, 0
        while (moment := moment + random.expovariate(habit.per_day * 6 / 86400)) < now - 60:
            when = datetime.fromtimestamp(moment, zone)
            chance = (0.34 if 8 <= when.hour < 19 else 0.08) * (0.4 if when.weekday() > 4 else 1)
            if random.random() < (
                0.6 if now - moment < 4 * 3600 and habit.user != "wren" else chance
            ):
                serial += 1
                tasks = range(1, habit.array_tasks + 1) if habit.array_tasks else [None]
                runs += [
                    replace(one_run(habit, int(moment), serial, random), task=task)
                    for task in tasks
                ]
    return runs


def schedule(runs: list[SampleRun], days: int, first_number: int, random: Random) -> dict[str, int]:
    """Give each run its number and start. Return each queue's node count, chosen to keep it fairly busy."""
    runs.sort(key=lambda run: run.submit)
    demand: Counter[str] = Counter()
    for run in runs:
        demand[run.habit.queue] += round(run.node_share * run.seconds)
    nodes = {
        queue: max(math.ceil(seconds / (days * 86400) / TARGET_LOAD), 4)
        for queue, seconds in demand.items()
    }
    free, latest = {queue: float(count) for queue, count in nodes.items()}, dict.fromkeys(nodes, 0)
    running: dict[str, list[tuple[int, float]]] = {queue: [] for queue in nodes}
    for number, run in enumerate(runs, first_number):
        queue = run.habit.queue
        run.number, run.array_number = number, number - (run.task or 1) + 1
        run.start, run.first_node = (
            run.submit
            + round(random.lognormvariate(0, 1.2) * (30 + 3000 * min(run.node_share, 1))),
            random.randint(1, nodes[queue] - run.habit.nodes + 1),
        )
        if run.node_share < 0.1:
            continue  # small enough to be fitted into a gap
        run.start = max(run.start, latest[queue])
        while free[queue] < run.node_share:
            end, share = heapq.heappop(running[queue])
            run.start, free[queue] = max(run.start, end), free[queue] + share
        free[queue], latest[queue] = free[queue] - run.node_share, run.start
        heapq.heappush(running[queue], (run.end, run.node_share))
    return nodes
