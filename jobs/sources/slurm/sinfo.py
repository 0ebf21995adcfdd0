"""How large and how busy each partition is, from sinfo's list of nodes."""

import re
from dataclasses import dataclass, field

from jobs.sources.parsing import table
from jobs.sources.parsing.text import TextFile
from jobs.units import MIB

SINFO_FIELDS = "NodeList PartitionName StateLong CPUsState Threads Memory Gres GresUsed".split()

_CORES_HEADING = "cpus(a/i/o/t)"
_SINFO = table.Schema(lambda names: _CORES_HEADING in names)
_GPUS = re.compile(r"(?:^|,)gpu:(?:(?P<type>[^:(,]+|\(null\)):)?(?P<count>\d+)")
# A star marks a node that does not respond.
_OUT_OF_SERVICE = re.compile(r"down|drain|fail|maint|unknown|inval|future|\*")


@dataclass
class Load:
    """A partition's nodes added up, and the largest node's size."""

    nodes: int = 0
    cores_total: int = 0
    cores_busy: int = 0
    cores_free: int = 0
    gpus_total: int = 0
    gpus_busy: int = 0
    gpus_free: int = 0
    cores_per_node: int = 0
    gpus_per_node: int = 0
    memory_per_node_bytes: int = 0
    threads_per_core: int = 1
    gpu_types: list[str] = field(default_factory=list)
    nodes_by_gpu_type: dict[str, int] = field(default_factory=dict)


def read_sinfo(file: TextFile) -> dict[str, Load]:
    loads: dict[str, Load] = {}
    for row in table.complete_rows(file, _SINFO):
        partition = row["partition"].removesuffix("*")
        _add_node(loads.setdefault(partition, Load()), row)
    return loads


def _add_node(load: Load, row: dict[str, str]) -> None:
    cores_busy, cores_idle, _other, cores = map(int, row[_CORES_HEADING].split("/"))
    gpus = _gpu_count(row["gres"])
    gpus_busy = _gpu_count(row.get("gres_used", ""))
    memory_bytes = int(row["memory"].rstrip("+")) * MIB
    threads = int(row.get("threads", "1").rstrip("+"))
    state = row.get("state") or row.get("statecomplete", "")

    load.nodes += 1
    load.cores_total += cores
    load.cores_busy += cores_busy
    load.gpus_total += gpus
    load.gpus_busy += gpus_busy
    if not _OUT_OF_SERVICE.search(state):
        load.cores_free += cores_idle
        load.gpus_free += gpus - gpus_busy

    load.cores_per_node = max(load.cores_per_node, cores)
    load.gpus_per_node = max(load.gpus_per_node, gpus)
    load.memory_per_node_bytes = max(load.memory_per_node_bytes, memory_bytes)
    load.threads_per_core = max(load.threads_per_core, threads)
    for gpu_type in set(_gpu_types(row["gres"])):
        load.nodes_by_gpu_type[gpu_type] = load.nodes_by_gpu_type.get(gpu_type, 0) + 1
    load.gpu_types = sorted(load.nodes_by_gpu_type)


def _gpu_count(gres: str) -> int:
    return sum(int(match["count"]) for match in _GPUS.finditer(gres))


def _gpu_types(gres: str) -> list[str]:
    return [match["type"] for match in _GPUS.finditer(gres) if match["type"]]
