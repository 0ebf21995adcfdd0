"""A script with its workload's advice in it, or the reason why there is none."""

import difflib
import re
from dataclasses import dataclass, replace
from functools import cached_property

from jobs.models import Cluster, User
from jobs.sources.records import Scheduler
from jobs.sources.slurm.submit_line import EXCLUSIVE_FORM, MEMORY_PER_CORE_FORM
from reports.advice.assessment import Assessment
from reports.advice.syntax import Change
from reports.advice.variants import request_in_words
from reports.advice.workloads import Workload, whole_workload
from reports.cost.estimate import Estimate, Estimator
from reports.cost.fixing import gridengine, pbs, slurm
from reports.cost.fixing.editing import CannotEditError
from reports.cost.fixing.finding import Candidate, Place, candidates_for
from reports.cost.fixing.target import Resource, Target, changed_by
from reports.cost.requests import JobRequest
from reports.cost.scripts.directives import plain_lines
from reports.cost.scripts.reading import read_as_submitted, schedulers_of
from reports.display.formatting import money, service_units_scaled
from reports.errors import BadRequestError

_REWRITERS = {
    Scheduler.SLURM.value: slurm.rewrite,
    Scheduler.PBS.value: pbs.rewrite,
    Scheduler.GRID_ENGINE.value: gridengine.rewrite,
}
_RESOURCE_OF_OPTION = {
    "partition": Resource.QUEUE,
    "nodes": Resource.NODES,
    "time": Resource.TIME,
    **dict.fromkeys(["cpus-per-gpu", "cpus-per-task", "ntasks", "ntasks-per-node"], Resource.CORES),
    EXCLUSIVE_FORM: Resource.CORES,
    **dict.fromkeys(["gpus", "gpus-per-node", "gpus-per-task", "gres"], Resource.GPUS),
    **dict.fromkeys(["mem", "mem-per-cpu", "mem-per-gpu"], Resource.MEMORY),
}
_NEVER_RAN = (
    "None of your runs is known to be of this script. If it has only just run, try again in a few"
    " minutes."
)
_WORKLOADS_NAMED = 3
_NO_LAST_BREAK = "\n\\ No newline at end of file\n"


@dataclass(frozen=True)
class NoFix:
    reason: str
    # The script is right as it is.
    is_fine: bool = False
    # There is advice for it, which the person has to put in.
    has_advice: bool = False


@dataclass(frozen=True)
class Fix:
    workload: Workload
    old_script: str
    script: str
    # The prices are unknown where the portal does not know the queue.
    before: Estimate | None
    after: Estimate | None
    remarks: list[str]
    # The path of the script that ran, where that is not known to be this one.
    ran_as: str

    @property
    def price_sentence(self) -> str:
        before, after = self.before, self.after
        if before is None or after is None:
            return ""
        if before.hours == after.hours:
            return f"For its whole time limit it costs {_price(after)} instead of {_price(before)}."
        hourly_before = service_units_scaled(before.service_units / before.hours)
        hourly_after = service_units_scaled(after.service_units / after.hours)
        return (
            f"An hour costs {hourly_after} instead of {hourly_before}. For its whole time limit,"
            f" which is now longer, it costs {_price(after)} instead of {_price(before)}."
        )

    def diff(self, name: str = "script") -> str:
        """Return a unified diff, which `patch` applies."""
        lines = difflib.unified_diff(_lines(self.old_script), _lines(self.script), name, name)
        return "".join(line if line.endswith("\n") else line + _NO_LAST_BREAK for line in lines)

    @property
    def changed_lines(self) -> list[str]:
        """Return the diff's lines that start with - or +, without its two headings."""
        return [line for line in self.diff().split("\n")[2:] if line.startswith(("-", "+"))]


def _lines(script: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", script)


def _price(estimate: Estimate) -> str:
    text = service_units_scaled(estimate.service_units)
    if estimate.cost is None:
        return text
    return f"{text} ({money(estimate.cost, estimate.currency or '')})"


def fix_for(viewer: User, clusters: list[Cluster], script: str, place: Place) -> Fix | NoFix:
    """Only the viewer's own runs are looked among."""
    matches = []
    for cluster in _that_would_read(script, clusters):
        written = read_as_submitted(script, cluster)
        estimator = Estimator(cluster, viewer)
        for candidate in candidates_for(viewer, cluster, written, place):
            matches.append(_Match(script, written, candidate, estimator))
    if not matches:
        return NoFix(_NEVER_RAN)

    unchanged = [match for match in matches if not match.differences]
    if len(unchanged) == 1:
        return unchanged[0].fix()
    if unchanged:
        return NoFix(_several([match.workload for match in unchanged], len(clusters) > 1))
    for match in matches:
        if match.is_fixed:
            return NoFix(f"It already asks for what {match.workload.label} is advised.", True)
    return NoFix(min(matches, key=lambda match: len(match.differences)).how_it_differs())


def _that_would_read(script: str, clusters: list[Cluster]) -> list[Cluster]:
    """sbatch reads #PBS lines too, and any scheduler takes a script with no directives."""
    schedulers = set(schedulers_of(script))
    if Scheduler.PBS in schedulers:
        schedulers.add(Scheduler.SLURM)
    return [cluster for cluster in clusters if not schedulers or cluster.scheduler in schedulers]


def _several(workloads: list[Workload], names_clusters: bool) -> str:
    labels = []
    for workload in workloads[:_WORKLOADS_NAMED]:
        labels.append(
            f"{workload.label} on {workload.cluster}" if names_clusters else workload.label
        )
    if len(workloads) > _WORKLOADS_NAMED:
        labels.append("others")
    return (
        f"It matches several workloads: {'; '.join(labels)}. They may need different requests, so"
        " see the advice of each on the Workloads page."
    )


class _Match:
    """A script, beside a workload that it may have run as."""

    def __init__(
        self, script: str, written: JobRequest, candidate: Candidate, estimator: Estimator
    ) -> None:
        self.script = script
        self.written = written
        self.ran_as = candidate.ran_as
        self.recorded = candidate.assessment
        self.estimator = estimator
        self.cluster = estimator.cluster
        self.queues = estimator.queues

    @cached_property
    def assessment(self) -> Assessment:
        if self.cluster.scheduler != Scheduler.SLURM:
            return self.recorded
        sample = slurm.sample_with_forms(self.recorded.sample, self.script, self.written)
        return replace(self.recorded, sample=sample)

    @cached_property
    def workload(self) -> Workload:
        return whole_workload(self.assessment)

    @cached_property
    def _command_line_options(self) -> list[str]:
        sample = self.recorded.sample
        options = set(sample.request_form.split()) & _RESOURCE_OF_OPTION.keys()
        # Accounting also shows this form where the script or a default asked for it.
        has_default = any(queue.default_memory_per_core_bytes for queue in self.queues.values())
        if self.written.memory_per_core_bytes or has_default or not sample.script:
            options.discard(MEMORY_PER_CORE_FORM)
        return sorted(options) if self.cluster.scheduler == Scheduler.SLURM else []

    @cached_property
    def _as_it_ran(self) -> Target:
        request = self.recorded.request
        assert request, "a candidate has a run that started"
        overridden = frozenset(_RESOURCE_OF_OPTION[name] for name in self._command_line_options)
        return Target(self.cluster, request, self.assessment.sample.layout, self.queues, overridden)

    @cached_property
    def differences(self) -> list[Resource]:
        return self._as_it_ran.missed_in(self.written)

    @property
    def is_fixed(self) -> bool:
        """A fixed script no longer shows that its runs were exclusive."""
        was_exclusive = replace(self.assessment, sample=slurm.as_exclusive(self.assessment.sample))
        for change in (self.recorded.change, self.assessment.change, was_exclusive.change):
            if change and not self._as_it_ran.after(change).missed_in(self.written):
                return True
        return False

    def how_it_differs(self) -> str:
        return (
            f"It no longer asks for what its runs did, as it differs in its"
            f" {' and '.join(self.differences)}. The latest runs of {self.workload.label} had"
            f" {request_in_words(self._as_it_ran.request)} in {self._as_it_ran.request.queue}."
            " Run it as it is now, and try again."
        )

    def fix(self) -> Fix | NoFix:
        change = self.assessment.change
        if change is None:
            reason = f"No change is advised for {self.workload.label}. {self.workload.why_none}"
            return NoFix(reason, is_fine=True)
        changed = changed_by(change)
        overriding = [
            f"--{name}"
            for name in self._command_line_options
            if _RESOURCE_OF_OPTION[name] in changed
        ]
        if overriding:
            return self._left_to_the_person(
                f"Its runs were given {' and '.join(overriding)} on the command line, which"
                " overrides the script."
            )
        try:
            return self._rewritten(change)
        except CannotEditError as error:
            return self._left_to_the_person(str(error))

    def _left_to_the_person(self, why: str) -> NoFix:
        advice = f"The advice for {self.workload.label} is this. {self.workload.fix}"
        return NoFix(f"{why} {advice}", has_advice=True)

    def _rewritten(self, change: Change) -> Fix | NoFix:
        """The new script is read again, so one that misses the advice is never given out."""
        target = self._as_it_ran.after(change)
        script = _REWRITERS[self.cluster.scheduler](self.script, change, target)
        if missed := target.missed_by(script):
            raise CannotEditError(
                f"The way that it asks for its {' and '.join(missed)} has to be changed by hand."
            )
        if script == self.script:
            return NoFix(f"It already asks for what {self.workload.label} is advised.", True)

        before = self._estimate(self.script, change.old.queue)
        after = self._estimate(script, change.new.queue)
        old_problems = before.problems if before else self.written.problems
        problems = after.problems if after else target.read(script).problems
        if problems and not old_problems:
            raise CannotEditError(f"With the advice in it, it would be refused. {problems[0]}")
        remarks = [f"As it is, it would be refused. {problem}" for problem in problems]
        remarks += self._remarks(script, change)
        return Fix(self.workload, self.script, script, before, after, remarks, self.ran_as)

    def _estimate(self, script: str, queue: str) -> Estimate | None:
        request = read_as_submitted(script, self.cluster)
        request.queue = queue
        try:
            return self.estimator.estimate(request)
        except BadRequestError:
            return None

    def _remarks(self, script: str, change: Change) -> list[str]:
        remarks = []
        if change.advice.gpus == 0 and not change.advice.queue:
            remarks.append("If its queue is only for GPU jobs, use another.")
        if change.advice.cores:
            old = self.written
            counts = {old.cores_per_task, old.tasks, old.cores, change.old.cores} - {None, 1}
            remarks += _lines_with_own_counts(script, counts)
        return remarks


def _lines_with_own_counts(script: str, old_counts: set[int | None]) -> list[str]:
    """A command such as `mpirun -np 16` does not follow the request."""
    if not old_counts:
        return []
    numbers = "|".join(map(str, old_counts))
    # The number stands alone, or is joined to a short option, as in -t16.
    count = re.compile(rf"""(?:[\s="']|\s-[a-zA-Z@]{{1,2}})({numbers})\b(?![./-])""")
    for number, line in enumerate(plain_lines(script), 1):
        found = count.search(line.partition("#")[0])
        if found:
            return [
                f"Line {number} has the number {found[1]}. If that is how many threads or ranks to"
                " start, change it to suit the new request."
            ]
    return []
