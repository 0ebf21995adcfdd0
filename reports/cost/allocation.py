"""What the scheduler would give a request, which is what it charges for.

The rules are those of Slurm's cons_tres, on idle nodes of the queue's largest size. As everywhere
in the portal, a "core" is what Slurm calls a CPU: one thread, where a real core has several.
"""

import math
from dataclasses import dataclass, replace

from jobs.models import Queue
from jobs.sources.parsing.values import MAX_BYTES
from jobs.units import MIB
from reports.cost.requests import JobRequest
from reports.errors import BadRequestError


@dataclass(frozen=True)
class Allocation:
    """Totals over all of a job's nodes. Memory is 0 where it is not known."""

    nodes: int
    cores: int
    gpus: int
    memory_bytes: int


def allocations(request: JobRequest, queue: Queue, most_nodes: int | None) -> list[Allocation]:
    """Return what the job would hold on the most nodes that it may be given, and on the fewest."""
    request = _with_defaults(request, queue)
    request = _within_memory_per_core(request, queue)
    needed = _nodes_needed(request, queue)
    if request.nodes is None:
        return [_allocate(request, queue, needed)]
    most = _most_nodes(request, request.nodes, most_nodes)
    fewest = min(max(request.nodes, needed), most)
    return [_allocate(request, queue, most), _allocate(request, queue, fewest)]


def cores_requested(request: JobRequest, nodes: int) -> int:
    """Return the cores that the request itself comes to, before any queue adds to them."""
    return _cores(request, Queue(), nodes)


def _with_defaults(request: JobRequest, queue: Queue) -> JobRequest:
    request = replace(request, whole_nodes=request.whole_nodes or queue.is_exclusive)
    if request.uses_gpus and not request.cores_per_task:
        request.cores_per_gpu = request.cores_per_gpu or queue.default_cores_per_gpu
    if request.cores:
        request.cores_per_gpu = None
    if request.names_memory:
        return request
    if request.uses_gpus and queue.default_memory_per_gpu_bytes:
        request.memory_per_gpu_bytes = queue.default_memory_per_gpu_bytes
    elif queue.default_memory_per_core_bytes:
        request.memory_per_core_bytes = queue.default_memory_per_core_bytes
    elif queue.default_memory_per_node_bytes:
        request.memory_per_node_bytes = queue.default_memory_per_node_bytes
    elif "mem" in queue.billing_weights:
        # With no default, Slurm gives a job all of its nodes' memory.
        request.all_node_memory = True
    return request


def _within_memory_per_core(request: JobRequest, queue: Queue) -> JobRequest:
    """Above a queue's MaxMemPerCPU, Slurm adds cores until each has no more than that."""
    most_bytes = queue.max_memory_per_core_bytes
    if not most_bytes:
        return request
    cores_per_task = request.cores_per_task or 1
    if request.memory_per_core_bytes and request.memory_per_core_bytes > most_bytes:
        factor = math.ceil(request.memory_per_core_bytes / most_bytes)
        return replace(
            request,
            cores=request.cores * factor if request.cores else None,
            cores_per_task=cores_per_task * factor,
            memory_per_core_bytes=_round_up(request.memory_per_core_bytes / factor, MIB),
        )
    if request.memory_bytes:
        needed = math.ceil(request.memory_bytes / most_bytes)
        return replace(request, cores=max(request.cores or 1, needed))
    node_bytes = request.memory_per_node_bytes
    if request.all_node_memory:
        node_bytes = queue.memory_per_node_bytes
    # Slurm hands out the extra cores in whole tasks, and drops what is left over.
    needed = math.ceil((node_bytes or 0) / most_bytes) // cores_per_task * cores_per_task
    return replace(request, fewest_cores_per_node=max(request.fewest_cores_per_node or 0, needed))


def _most_nodes(request: JobRequest, nodes_requested: int, nodes_allowed: int | None) -> int:
    """Slurm gives as many nodes of a range as it can. Each needs a task, and a GPU if any."""
    most = nodes_requested
    if request.most_nodes:
        bounds = [request.most_nodes, nodes_allowed, request.gpus]
        if request.gpus and request.gpus_per_node:
            bounds.append(request.gpus // request.gpus_per_node)
        most = max(nodes_requested, min(filter(None, bounds)))
    return min(most, request.stated_tasks or most)


def _nodes_needed(request: JobRequest, queue: Queue) -> int:
    tasks = request.stated_tasks
    if request.gpus and request.gpus_per_node:
        return math.ceil(request.gpus / request.gpus_per_node)
    if tasks and request.tasks_per_node:
        return max(request.named_nodes, math.ceil(tasks / request.tasks_per_node))

    needed = [1, request.named_nodes, queue.min_nodes or 1]
    gpus_to_spread = 0 if request.gpus_per_node else _gpus(request, nodes=1)
    if queue.gpus_per_node:
        needed.append(math.ceil(gpus_to_spread / queue.gpus_per_node))
    if queue.cores_per_node:
        cores_to_spread = request.cores or gpus_to_spread * (request.cores_per_gpu or 0)
        needed.append(math.ceil(cores_to_spread / queue.cores_per_node))
    if not tasks:
        return max(needed)
    needed.append(math.ceil(tasks / _tasks_that_fit_a_node(request, queue, tasks)))
    return min(max(needed), tasks)


def _tasks_that_fit_a_node(request: JobRequest, queue: Queue, tasks: int) -> int:
    """Return at least 1, so that a task that is too large shows as too much for its node."""
    cores_per_task: float = request.cores_per_task or 1
    if request.cores:
        cores_per_task = request.cores / tasks
    memory_per_task_bytes = cores_per_task * (request.memory_per_core_bytes or 0)
    if request.memory_bytes:
        memory_per_task_bytes = request.memory_bytes / tasks

    fitting: list[float] = [tasks]
    if queue.cores_per_node:
        fitting.append(queue.cores_per_node / _threads_held(request, queue) / cores_per_task)
    if queue.memory_per_node_bytes and memory_per_task_bytes:
        fitting.append(queue.memory_per_node_bytes / memory_per_task_bytes)
    if queue.gpus_per_node and request.gpus_per_task:
        fitting.append(queue.gpus_per_node / request.gpus_per_task)
    return max(int(min(fitting)), 1)


def _allocate(request: JobRequest, queue: Queue, nodes: int) -> Allocation:
    gpus = _gpus(request, nodes)
    cores = _cores(request, queue, nodes)
    if request.whole_nodes:
        cores = max(cores, nodes * (queue.cores_per_node or 0))
        gpus = max(gpus, nodes * (queue.gpus_per_node or 0))

    if request.all_node_memory:
        memory_bytes = nodes * (queue.memory_per_node_bytes or 0)
    elif request.memory_bytes:
        memory_bytes = request.memory_bytes
    elif request.memory_per_node_bytes:
        memory_bytes = nodes * request.memory_per_node_bytes
    elif request.memory_per_core_bytes:
        memory_bytes = cores // _threads_held(request, queue) * request.memory_per_core_bytes
    else:
        memory_bytes = gpus * (request.memory_per_gpu_bytes or 0)
    if memory_bytes > MAX_BYTES:
        raise BadRequestError("mem", "in all, this is more memory than any cluster has")
    return Allocation(nodes=nodes, cores=cores, gpus=gpus, memory_bytes=memory_bytes)


def _tasks(request: JobRequest, nodes: int) -> int:
    if request.stated_tasks:
        return request.stated_tasks
    if request.tasks_per_gpu:
        return nodes * (request.gpus_per_node or 1) * request.tasks_per_gpu
    return nodes * (request.tasks_per_node or 1)


def _gpus(request: JobRequest, nodes: int) -> int:
    if request.gpus:
        return request.gpus
    if request.gpus_per_node:
        return nodes * request.gpus_per_node
    if request.gpus_per_task:
        return _tasks(request, nodes) * request.gpus_per_task
    if request.tasks_per_gpu:
        return math.ceil(_tasks(request, nodes) / request.tasks_per_gpu)
    return 0


def _cores(request: JobRequest, queue: Queue, nodes: int) -> int:
    cores_per_task = request.cores_per_task or 1
    for_tasks = request.cores or _tasks(request, nodes) * cores_per_task
    for_gpus = _gpus(request, nodes) * (request.cores_per_gpu or 0)
    on_each_node = max(cores_per_task, request.fewest_cores_per_node or 1)
    if request.tasks_per_node and request.tasks != 1:
        on_each_node = max(on_each_node, request.tasks_per_node * cores_per_task)

    # A job is given whole physical cores, with all of their threads, on each of its nodes.
    threads = queue.threads_per_core or 1
    held = _threads_held(request, queue)
    in_all = _round_up(max(for_tasks, for_gpus) * held, threads)
    return max(in_all, nodes * _round_up(on_each_node * held, threads))


def _threads_held(request: JobRequest, queue: Queue) -> int:
    """Return how many threads the job holds, and is charged for, for each one that it uses."""
    if request.one_thread_per_core:
        return queue.threads_per_core or 1
    return 1


def _round_up(amount: float, step: int) -> int:
    return math.ceil(amount / step) * step
