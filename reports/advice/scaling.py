"""How a program's run time and charge go with its size, where it has been run at several.

Only the person knows whether the problem was the same each time, so none of this is avoidable.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from jobs.figures.workload import says_nothing
from reports.advice.engine.history import Ending, Request, RunGroup, count_runs
from reports.advice.engine.needs import HOUR
from reports.advice.workloads import Workload
from reports.display import charts
from reports.display.charts import Chart, Values
from reports.display.formatting import counted, percent

# Two sizes are most often a request and its cut.
_FEWEST_SIZES = 3
_MOST_SIZES = 16
# Twice the size pays if the work goes at least this many times as fast.
_SPEEDUP_THAT_PAYS = 1.5
_CLEAR_DIFFERENCE = 0.02
# Runs this much slower than the smallest, or faster than perfect scaling, solved another problem.
_OTHER_PROBLEM_FACTOR = 2


@dataclass(frozen=True)
class Size:
    """The completed runs at one size. The figures are a run's mean."""

    amount: int
    unit: str
    runs: int
    seconds: float
    service_units: float | None
    # The primary key of a run from among the latest.
    run_id: int

    @property
    def words(self) -> str:
        return counted(self.amount, self.unit)

    def could_be_the_problem_of(self, smaller: "Size") -> bool:
        perfect_seconds = smaller.seconds * smaller.amount / self.amount
        is_too_fast = self.seconds * _OTHER_PROBLEM_FACTOR < perfect_seconds
        is_too_slow = self.seconds > smaller.seconds * _OTHER_PROBLEM_FACTOR
        return not is_too_fast and not is_too_slow

    def pays_over(self, smaller: "Size") -> bool:
        doublings = math.log2(self.amount / smaller.amount)
        return smaller.seconds / self.seconds >= math.pow(_SPEEDUP_THAT_PAYS, doublings)


@dataclass(frozen=True)
class Scaling:
    # The smallest is first.
    sizes: list[Size]
    # The size of the workload whose page this is.
    own_amount: int

    @cached_property
    def best(self) -> Size:
        """Return the size beyond which it stops paying. One slow size hides no later gain."""
        best, *larger = self.sizes
        for size in larger:
            if size.pays_over(best):
                best = size
        return best

    @property
    def is_past_the_best(self) -> bool:
        return self.own_amount > self.best.amount

    @property
    def headline(self) -> str:
        if self.best is self.sizes[-1]:
            return f"It still pays at {self.best.words}, the most that it has run on."
        return f"Beyond {self.best.words}, it stops paying."

    @property
    def steps_beyond_the_best(self) -> list[str]:
        beyond = self.sizes[self.sizes.index(self.best) :]
        return [_step_in_words(smaller, larger) for smaller, larger in pairwise(beyond)][:2]

    @property
    def charts(self) -> list[Chart]:
        first = self.sizes[0]
        hours = [size.seconds / HOUR for size in self.sizes]
        ideal_hours = [first.seconds / HOUR * first.amount / size.amount for size in self.sizes]
        charges = [size.service_units for size in self.sizes]
        time_chart = self._chart("How long does a run take at each size?", "hours", hours)
        time_chart.add_limit("If it scaled perfectly", ideal_hours)
        if all(charge is None for charge in charges):
            return [time_chart]
        return [time_chart, self._chart("What is a run charged at each size?", "SU", charges)]

    def _chart(self, title: str, unit: str, values: Values) -> Chart:
        labels = [size.words for size in self.sizes]
        return charts.by_step(title, unit, "Size", labels, name="Mean of its runs", values=values)


def _step_in_words(smaller: Size, larger: Size) -> str:
    saved_share = 1 - larger.seconds / smaller.seconds
    time = f"takes as long as on {smaller.words}"
    if saved_share > _CLEAR_DIFFERENCE:
        time = f"takes {percent(saved_share)} less time than on {smaller.words}"
    elif saved_share < -_CLEAR_DIFFERENCE:
        time = f"is slower than on {smaller.words}"

    charge = ""
    if smaller.service_units and larger.service_units:
        factor = larger.service_units / smaller.service_units
        if factor >= 2:
            charge = f", and costs {factor:.1f} times as much"
        elif factor > 1 + _CLEAR_DIFFERENCE:
            charge = f", and costs {percent(factor - 1)} more"
    return f"On {larger.words} it {time}{charge}."


def scaling_of(workload: Workload, namesakes: list[Workload]) -> Scaling | None:
    """Take in the workloads of its name that have its script and folder, and its kind of GPU."""
    own = workload.request
    if own is None or workload.assessment.history.is_pipeline_step:
        return None
    if not _is_one_program(workload):
        return None
    origins = {group.origin for group in workload.assessment.history.groups}
    groups = [
        group
        for each in (workload, *namesakes)
        for group in each.charged
        if group.ending == Ending.COMPLETED
        and group.origin in origins
        and group.request.cores
        and _has_like_processors(group.request, own)
    ]
    unit = _unit_of_size([group.request for group in groups])
    by_amount = defaultdict(list)
    for group in groups:
        by_amount[_amount_of(group.request, unit)].append(group)
    if len(by_amount) < _FEWEST_SIZES:
        return None
    # A script that sizes each job by its input makes many sizes, and they show no scaling.
    if len(by_amount) > _MOST_SIZES:
        return None
    sizes = [_size_of(amount, unit, by_amount[amount]) for amount in sorted(by_amount)]
    if not all(size.could_be_the_problem_of(sizes[0]) for size in sizes):
        return None
    return Scaling(sizes, own_amount=_amount_of(own, unit))


def _is_one_program(workload: Workload) -> bool:
    """Runs with no recorded script, and a name such as "job" or none, may be of anything."""
    if workload.assessment.sample.script:
        return True
    return any(map(str.isalpha, workload.key)) and not says_nothing(workload.key)


def _has_like_processors(request: Request, other: Request) -> bool:
    return bool(request.gpus) == bool(other.gpus) and request.gpu_type == other.gpu_type


def _unit_of_size(requests: list[Request]) -> str:
    """People count in nodes, where each node has as much as the others."""
    has_like_nodes = len({(each.cores or 0) / each.nodes for each in requests}) == 1
    if len({each.gpus for each in requests}) > 1:
        return "GPU"
    return "node" if has_like_nodes else "core"


def _amount_of(request: Request, unit: str) -> int:
    amounts = {"node": request.nodes, "core": request.cores or 0, "GPU": request.gpus}
    return amounts[unit]


def _size_of(amount: int, unit: str, groups: list[RunGroup]) -> Size:
    runs = count_runs(groups)
    charged = [group for group in groups if group.service_units is not None]
    service_units = None
    if charged:
        service_units = sum(group.service_units or 0 for group in charged) / count_runs(charged)
    return Size(
        amount=amount,
        unit=unit,
        runs=runs,
        seconds=sum(group.total_seconds for group in groups) / runs,
        service_units=service_units,
        run_id=max(groups, key=lambda group: group.last_submit).sample_id,
    )
