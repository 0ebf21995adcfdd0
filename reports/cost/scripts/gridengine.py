"""The request in a script's #$ lines, for Grid Engine."""

import re

from jobs.sources import gridengine
from jobs.sources.records import ReadOptions
from reports.cost import requests
from reports.cost.requests import JobRequest
from reports.cost.scripts.directives import GRID_ENGINE, read_directives
from reports.errors import did_you_mean

_Resources = dict[str, str]

_TIME_RESOURCES = ("h_rt", "s_rt", "d_rt")
_WHOLE_NODE_RESOURCES = ("exclusive", "excl")
_FREE = frozenset("arch h_core h_cpu h_fsize h_stack hostname scratch tmp_free tmpfs".split())
# Each site names its own memory resource: mem, rmem, m_mem_free, h_data, virtual_free and more.
_LIKE_MEMORY = re.compile(r"(?!.*(gpu|cuda)).*(mem|rss|ram).*|[hs]_data|virtual_free|vf")


def read(lines: list[str], options: ReadOptions) -> JobRequest:
    directives = read_directives(lines, GRID_ENGINE)
    words = directives.words
    resources = gridengine.hard_requests(" ".join(words))
    queue, *other_queues = [each.partition("@")[0] for each in _value_of("-q", words).split(",")]
    request = JobRequest(
        name=_value_of("-N", words),
        work_dir=_value_of("-wd", words),
        queue=queue,
        other_queues=other_queues,
        account=_value_of("-P", words) or _value_of("-A", words),
        gpus=gridengine.gpu_count(resources, options),
        remarks=directives.remarks,
        problems=directives.problems,
    )
    if array := _value_of("-t", words):
        request.array_tasks = requests.array_tasks("-t", array)
    _read_slots(_value_of("-pe", words, position=2), request)
    _read_time(resources, request)
    _read_memory(resources, options, request)
    for name in _WHOLE_NODE_RESOURCES:
        if resources.get(name, "false").lower() not in ("false", "0"):
            request.whole_nodes = True
    _remark_on_the_rest(resources, options, request)
    return request


def _value_of(flag: str, words: list[str], position: int = 1) -> str:
    """Return the word at `position` after the last use of a flag."""
    value = ""
    for word, later in zip(words, words[position:], strict=False):
        if word == flag:
            value = later
    return value


def _read_slots(text: str, request: JobRequest) -> None:
    sizes = [requests.amount("-pe", part) for part in re.split(r"[-,]", text) if part]
    request.cores = max(sizes, default=1)
    if text and not text.isdigit():
        request.remarks.append(f"Of the range of slots, this is for {request.cores:,}.")


def _read_time(resources: _Resources, request: JobRequest) -> None:
    for name in _TIME_RESOURCES:
        seconds = gridengine.duration_seconds(resources.get(name, "INFINITY"))
        if seconds is not None:
            request.seconds = requests.checked_seconds(name, seconds)
            return


def _read_memory(resources: _Resources, options: ReadOptions, request: JobRequest) -> None:
    name = gridengine.memory_resource(resources, options)
    if not name:
        name = next(filter(_LIKE_MEMORY.fullmatch, _sizes_among(resources)), "")
        if not name:
            return
        request.remarks.append(
            f"{name[:40]} was taken as the memory. "
            "An admin can list it among the cluster's memory resources."
        )
    size = gridengine.size_bytes(resources[name])
    if options.memory_is_per_job:
        request.memory_bytes = size
    else:
        request.memory_per_core_bytes = size


def _sizes_among(resources: _Resources) -> list[str]:
    """A resource such as highmem=true sounds like memory, but only chooses nodes."""
    size = re.compile(r"[\d.]+[KMGT]", re.IGNORECASE)
    return [name for name, value in resources.items() if size.fullmatch(value)]


def _remark_on_the_rest(resources: _Resources, options: ReadOptions, request: JobRequest) -> None:
    priced = {
        *_TIME_RESOURCES,
        *_WHOLE_NODE_RESOURCES,
        *options.memory_resources,
        *filter(_LIKE_MEMORY.fullmatch, _sizes_among(resources)),
        options.gpu_resource,
    }
    for name in resources:
        if name and name not in priced and name not in _FREE:
            hint = did_you_mean(name, priced, cutoff=0.75)
            request.leave_out(name, hint)
