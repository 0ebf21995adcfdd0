"""Splits the runs of one name into workloads: the same program, on inputs of a like size.

Runs from another folder or command are other work. Among the rest, a request belongs with an
earlier one only where their runs show that it was a cut or a raise of it.
"""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from jobs.figures.workload import Origin
from reports.advice.engine.history import (
    DEATHS,
    NO_EVIDENCE,
    SUCCESSES,
    Request,
    RunGroup,
    count_runs,
    has_less_of,
)
from reports.advice.engine.needs import CORE_TOLERANCE, fills_its_memory

# Inputs are of a like size if the one needs less than this many times what the other does.
_LIKE_FACTOR = 1.5
# A script that sizes each job by its input makes thousands of requests, each of them once.
REQUESTS_COMPARED = 20


def split_into_workloads(groups: list[RunGroup]) -> list[list[RunGroup]]:
    """Return the groups of each workload. The order in which they are given does not matter."""
    return [workload for alike in _by_origin(groups) for workload in _by_size(alike)]


def _by_origin(groups: list[RunGroup]) -> list[list[RunGroup]]:
    """A run whose record lacks its folder or command joins the others if only one could be it."""
    origins = {group.origin for group in groups}
    fuller_origins = defaultdict(list)
    for origin in origins:
        for vaguer in origin.vaguer_forms():
            fuller_origins[vaguer].append(origin)

    by_origin: dict[Origin, list[RunGroup]] = defaultdict(list)
    for group in groups:
        fuller = fuller_origins.get(group.origin, [])
        by_origin[fuller[0] if len(fuller) == 1 else group.origin].append(group)
    return [by_origin[origin] for origin in sorted(by_origin)]


def _by_size(groups: list[RunGroup]) -> list[list[RunGroup]]:
    by_request = defaultdict(list)
    for group in groups:
        if group.ending not in NO_EVIDENCE:
            by_request[group.request].append(group)
    # Going by their last runs, a request that was returned to comes after the cut that failed.
    in_order = sorted(
        (RunsOfRequest(request, its_groups) for request, its_groups in by_request.items()),
        key=lambda runs: (runs.last_submit, runs.first_submit, repr(runs.request)),
    )

    workloads: list[list[RunGroup]] = []
    workload_of: dict[Request, list[RunGroup]] = {}
    for place, runs in enumerate(in_order):
        latest_first = in_order[max(place - REQUESTS_COMPARED, 0) : place][::-1]
        earlier = next((other for other in latest_first if _is_same_work(other, runs)), None)
        if earlier is None:
            workloads.append([])
        workload_of[runs.request] = workload_of[earlier.request] if earlier else workloads[-1]
        workload_of[runs.request] += runs.groups

    workloads = workloads or [[]]
    for group in groups:
        if group.ending in NO_EVIDENCE:
            workload_of.get(group.request, workloads[-1]).append(group)
    return workloads


@dataclass
class RunsOfRequest:
    """The runs that made one request, and what a usual one of them needed."""

    request: Request
    groups: list[RunGroup]

    @cached_property
    def runs(self) -> int:
        return count_runs(self.groups)

    @cached_property
    def first_submit(self) -> int:
        return min(group.first_submit for group in self.groups)

    @cached_property
    def last_submit(self) -> int:
        return max(group.last_submit for group in self.groups)

    @cached_property
    def successes(self) -> list[RunGroup]:
        return [group for group in self.groups if group.ending in SUCCESSES]

    @cached_property
    def deaths(self) -> list[RunGroup]:
        return [group for group in self.groups if group.ending in DEATHS]

    def gave_way_to(self, later: "RunsOfRequest") -> bool:
        """Two requests in use side by side serve different inputs, and neither is a cut."""
        pipeline_runs = {group.pipeline_run for group in self.groups} - {""}
        if any(group.pipeline_run in pipeline_runs for group in later.groups):
            return False
        mean_submit = sum(group.mean_submit * group.runs for group in later.groups) / later.runs
        return self.last_submit < mean_submit

    @cached_property
    def _witnesses(self) -> list[RunGroup]:
        """Runs that did not complete needed at least what they used."""
        return self.successes or self.groups

    @cached_property
    def mean_peak_bytes(self) -> float | None:
        """Cached files fill any limit, so a peak at the limit tells nothing of the size."""
        measured = [group for group in self._witnesses if not fills_its_memory(group)]
        runs = sum(group.runs_with_memory for group in measured)
        if not runs:
            return None
        peak_bytes = sum(group.total_node_peak_bytes for group in measured) / runs
        return min(peak_bytes, self.request.node_memory_bytes or peak_bytes)

    @cached_property
    def mean_seconds(self) -> float:
        return sum(group.total_seconds for group in self._witnesses) / count_runs(self._witnesses)

    @cached_property
    def mean_cpu_seconds(self) -> float:
        cpu_seconds = sum(group.total_cpu_seconds for group in self._witnesses)
        return cpu_seconds / count_runs(self._witnesses)

    @cached_property
    def _busy_cores(self) -> float:
        """What was not measured is taken to have been busy."""
        cores = self.request.cores or 0
        if not any(group.runs_with_cpu for group in self._witnesses):
            return cores
        most = max(group.most_busy_cores for group in self._witnesses)
        return min(cores, most - CORE_TOLERANCE)

    @cached_property
    def _busy_gpus(self) -> int:
        return self.request.gpus - min(group.always_idle_gpus for group in self._witnesses)

    def kept_no_more_busy_than(self, other: Request) -> bool:
        return self._busy_cores <= (other.cores or 0) and self._busy_gpus <= other.gpus

    def would_fit(self, other: Request) -> bool:
        if not self.kept_no_more_busy_than(other):
            return False
        if other.node_memory_bytes and (self.mean_peak_bytes or 0) > other.node_memory_bytes:
            return False
        most_speedup = max((other.cores or 1) / (self.request.cores or 1), 1)
        seconds = min(self.mean_seconds, self.request.seconds or self.mean_seconds)
        return other.seconds is None or seconds / most_speedup <= other.seconds

    @cached_property
    def has_page_cache(self) -> bool:
        return any(map(fills_its_memory, self.successes))


def _is_same_work(earlier: RunsOfRequest, later: RunsOfRequest) -> bool:
    if _has_larger_inputs(later, earlier):
        return False
    if _used_alike(earlier, later):
        return True
    if not earlier.kept_no_more_busy_than(later.request):
        return False
    needs_no_more_processors = later.kept_no_more_busy_than(earlier.request)
    if _is_raise_after_death(earlier, later):
        is_return = later.first_submit < earlier.first_submit
        return is_return or needs_no_more_processors
    if not needs_no_more_processors or not earlier.gave_way_to(later):
        return False
    if _is_fatal_cut(earlier, later):
        return True
    if earlier.has_page_cache and later.has_page_cache:
        return False
    return earlier.would_fit(later.request) and later.would_fit(earlier.request)


def _has_larger_inputs(later: RunsOfRequest, earlier: RunsOfRequest) -> bool:
    """Its runs died with more than the earlier request, which always sufficed."""
    if earlier.deaths or not earlier.successes:
        return False
    return any(
        has_less_of(group.ending, earlier.request, later.request)
        and not has_less_of(group.ending, later.request, earlier.request)
        for group in later.deaths
    )


def _used_alike(one: RunsOfRequest, other: RunsOfRequest) -> bool:
    if not one.successes or not other.successes or one.request.gpus != other.request.gpus:
        return False
    peaks = one.mean_peak_bytes, other.mean_peak_bytes
    if peaks[0] and peaks[1] and not _are_alike(peaks[0], peaks[1]):
        return False
    if one.mean_cpu_seconds and other.mean_cpu_seconds:
        return _are_alike(one.mean_cpu_seconds, other.mean_cpu_seconds)
    # Run time alone is too little to go by where both requests are still in use.
    is_like_time = _are_alike(one.mean_seconds, other.mean_seconds)
    return is_like_time and one.request.cores == other.request.cores and one.gave_way_to(other)


def _are_alike(one: float, other: float) -> bool:
    return max(one, other) <= _LIKE_FACTOR * min(one, other)


def _is_raise_after_death(earlier: RunsOfRequest, later: RunsOfRequest) -> bool:
    """The earlier request was given up once a run had died of it."""
    last_deaths = [group for group in earlier.deaths if group.last_until >= earlier.last_submit]
    return any(has_less_of(group.ending, earlier.request, later.request) for group in last_deaths)


def _is_fatal_cut(earlier: RunsOfRequest, later: RunsOfRequest) -> bool:
    """Runs that died show too little to tell their size by."""
    killed = [
        group for group in later.deaths if has_less_of(group.ending, later.request, earlier.request)
    ]
    return bool(killed) and count_runs(killed) >= count_runs(later.successes)
