"""The sample cluster's waiting jobs, as squeue and sprio would print them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from hpcportal.demo.cast import ACCOUNT_OF, USAGE_FACTORS, Habit
from hpcportal.demo.listings import Row, table, tres_of
from hpcportal.demo.setup import fairshares
from hpcportal.demo.simulation import DAY, HOUR, SampleRun
from jobs.sources.parsing.text import TextFile
from reports.display.formatting import clock

_WEIGHTS = {"age": 2000, "fairshare": 8000, "size": 1000, "qos": 4000, "gpu": 1000}
_USUAL = Habit(name="", cores=32, node_memory_gib=100, limit_hours=12, hours=0)
# One job for each reason that is worth explaining.
_BLOCKED = {
    "Priority": replace(_USUAL, name="cosmo-box", cores=128, nodes=4),
    "PartitionTimeLimit": replace(_USUAL, name="long-integration", limit_hours=120),
    "Dependency": replace(_USUAL, name="collect-results", cores=1, node_memory_gib=4),
    "QOSMaxGRESPerUser": replace(
        _USUAL, user="ibis", name="train_lensing_next", queue="gpu", gpus=4
    ),
    "JobHeldUser": replace(_USUAL, user="lark", name="rerun"),
    "BeginTime": replace(_USUAL, user="crane", name="overnight"),
}
_REASONS_WITH_A_START = ("Priority", "BeginTime")
_REASONS_WITHOUT_A_PRIORITY = ("Dependency", "JobHeldUser", "BeginTime")


@dataclass
class _Waiting:
    run: SampleRun
    reason: str
    # Each is from 0 to 1, and named as its weight is.
    factors: dict[str, float]

    @property
    def points(self) -> dict[str, float]:
        return {name: round(factor * _WEIGHTS[name]) for name, factor in self.factors.items()}

    @property
    def priority(self) -> int:
        if self.reason == "JobHeldUser":
            return 0
        return int(sum(self.points.values()))


class SampleQueue:
    def __init__(self, runs: list[SampleRun], now: int) -> None:
        self._now = now
        self._fairshares = fairshares(runs, now)
        self._first_blocked = max(run.number for run in runs) + 1
        jobs = [self._waiting(run, "Priority") for run in runs if run.start > now]
        for number, (reason, habit) in enumerate(_BLOCKED.items(), self._first_blocked):
            run = SampleRun(habit, habit.name, submit=now - 5400, number=number)
            if reason in _REASONS_WITH_A_START:
                run.start = now + 5 * HOUR
            jobs.append(self._waiting(run, reason))
        self._jobs = sorted(jobs, key=lambda job: -job.priority)
        self._let_the_first_wait_for_resources()

    def squeue(self) -> TextFile:
        return table([self._squeue_row(job) for job in self._jobs])

    def sprio_points(self) -> TextFile:
        return table([_sprio_row(job, job.points) for job in self._prioritised])

    def sprio_factors(self) -> TextFile:
        return table([_sprio_row(job, job.factors) for job in self._prioritised])

    def sprio_weights(self) -> TextFile:
        identity = {"JOBID": "Weights", "PARTITION": "", "PRIORITY": "", "SITE": 1}
        return table([identity | _factor_columns(_WEIGHTS)])

    @property
    def _prioritised(self) -> list[_Waiting]:
        return [job for job in self._jobs if job.reason not in _REASONS_WITHOUT_A_PRIORITY]

    def _waiting(self, run: SampleRun, reason: str) -> _Waiting:
        habit = run.habit
        factors = {
            "age": (self._now - run.submit) / (2 * DAY),
            "fairshare": self._fairshares[habit.user],
            "size": habit.cores / 2048,
            "qos": USAGE_FACTORS[habit.qos] / 2,
            "gpu": habit.gpus / 32,
        }
        return _Waiting(run, reason, factors)

    def _let_the_first_wait_for_resources(self) -> None:
        queues_seen = set()
        for job in self._jobs:
            queue = job.run.habit.queue
            if job.reason == "Priority" and queue not in queues_seen:
                job.reason = "Resources"
                queues_seen.add(queue)

    def _squeue_row(self, job: _Waiting) -> Row:
        run = job.run
        dependency = ""
        if job.reason == "Dependency":
            dependency = f"afterok:{self._first_blocked}(unfulfilled)"
        return {
            "JOBID": run.job_id,
            "JOBID ": run.number,
            "USER": run.habit.user,
            "ACCOUNT": ACCOUNT_OF[run.habit.user],
            "PARTITION": run.habit.queue,
            "QOS": run.habit.qos,
            "REASON": job.reason,
            "PRIORITY": job.priority,
            "SUBMIT_TIME": run.submit,
            "START_TIME": run.start,
            "TIME_LIMIT": clock(run.habit.limit_hours * HOUR),
            "TRES_ALLOC": tres_of(run.habit),
            "DEPENDENCY": dependency,
            "NAME": run.name,
        }


def _sprio_row(job: _Waiting, amounts: Mapping[str, float]) -> Row:
    run = job.run
    identity = {
        "JOBID": run.number,
        "PARTITION": run.habit.queue,
        "PRIORITY": job.priority,
        "SITE": 0,
    }
    return identity | _factor_columns(amounts)


def _factor_columns(amounts: Mapping[str, float]) -> dict[str, object]:
    return {
        "AGE": amounts["age"],
        "ASSOC": 0,
        "FAIRSHARE": amounts["fairshare"],
        "JOBSIZE": amounts["size"],
        "PARTITION ": 0,
        "QOS": amounts["qos"],
        "NICE": 0,
        "TRES": f"gres/gpu={amounts['gpu']}" if amounts["gpu"] else "",
    }
