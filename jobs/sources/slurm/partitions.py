"""The cluster's shape and load: scontrol's configuration and partitions, and sinfo's nodes."""

import re
from dataclasses import dataclass, field

from jobs.sources.parsing import table
from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import BINARY_UNITS, MIB, duration_seconds
from jobs.sources.slurm import tres

SINFO_FORMAT = (
    "NodeList:|,PartitionName:|,StateLong:|,CPUsState:|,Threads:|,Memory:|,Gres:|,GresUsed:"
)
_GPUS = re.compile(r"(?:^|,)gpu:(?:([^:(,]+|\(null\)):)?(\d+)")
_OUT_OF_SERVICE = re.compile(r"down|drain|fail|maint|unknown|inval|future|\*")


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool
    is_exclusive: bool
    qos: str
    max_seconds: int | None
    max_nodes: int | None
    default_memory_per_core_bytes: int | None
    default_memory_per_node_bytes: int | None
    max_memory_per_core_bytes: int | None
    # By TRES name in lower case; memory is per MiB.
    billing_weights: dict[str, float]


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


def read_config(file: TextFile) -> dict[str, str]:
    """Read `scontrol show config` or `sacctmgr show config`. A key listed twice keeps both values."""
    config: dict[str, str] = {}
    for line in file.lines():
        if match := re.match(r"(\w+) += (.*)", line):
            config[match[1]] = ",".join(filter(None, (config.get(match[1]), match[2].strip())))
    return config


def read_partitions(file: TextFile, config: dict[str, str]) -> list[Partition]:
    """Read `scontrol -o show partition`, filling in memory defaults from the cluster's configuration."""
    rows = (dict(re.findall(r"(?:^| )(\w+)=(\S*)", line)) for line in file.lines())
    return [_partition(row, config) for row in rows if "PartitionName" in row]


def _partition(row: dict[str, str], config: dict[str, str]) -> Partition:
    def memory(kind: str, per: str) -> int | None:
        owner = (
            row
            if any(row.get(f"{kind}MemPer{unit}", "").isdigit() for unit in ("CPU", "Node"))
            else config
        )
        text = owner.get(f"{kind}MemPer{per}", "")
        return int(text) * MIB or None if text.isdigit() else None

    max_seconds = duration_seconds(row.get("MaxTime", ""))
    return Partition(
        name=row["PartitionName"],
        is_default=row.get("Default") == "YES",
        is_exclusive=row.get("OverSubscribe") == "EXCLUSIVE" or row.get("Exclusive") == "NODE",
        qos=row.get("QoS", "").replace("N/A", ""),
        max_seconds=int(max_seconds) if max_seconds else None,
        max_nodes=int(row["MaxNodes"]) if row.get("MaxNodes", "").isdigit() else None,
        default_memory_per_core_bytes=memory("Def", "CPU"),
        default_memory_per_node_bytes=memory("Def", "Node"),
        max_memory_per_core_bytes=memory("Max", "CPU"),
        billing_weights={
            name.lower(): _weight(name.lower(), value)
            for name, value in tres.pairs(row.get("TRESBillingWeights", "")).items()
        },
    )


def _weight(name: str, text: str) -> float:
    """Mem=0.25G is a quarter for each GiB."""
    letter = text[-1].upper()
    if not letter.isalpha():
        return float(text)
    return float(text[:-1]) * (MIB if name == "mem" else 1) / BINARY_UNITS[letter]


def read_sinfo(file: TextFile) -> dict[str, Load]:
    loads: dict[str, Load] = {}
    for row in table.complete_rows(file, table.Schema(lambda names: "cpus(a/i/o/t)" in names)):
        load = loads.setdefault(row["partition"].removesuffix("*"), Load())
        busy, idle, _, total = map(int, row["cpus(a/i/o/t)"].split("/"))
        fitted = _GPUS.findall(row["gres"])
        gpus = sum(int(number) for _, number in fitted)
        gpus_busy = sum(int(number) for _, number in _GPUS.findall(row.get("gres_used", "")))
        in_service = not _OUT_OF_SERVICE.search(row.get("state") or row.get("statecomplete", ""))
        load.nodes += 1
        load.cores_total += total
        load.cores_busy += busy
        load.cores_free += idle * in_service
        load.gpus_total += gpus
        load.gpus_busy += gpus_busy
        load.gpus_free += (gpus - gpus_busy) * in_service
        load.cores_per_node = max(load.cores_per_node, total)
        load.gpus_per_node = max(load.gpus_per_node, gpus)
        load.memory_per_node_bytes = max(
            load.memory_per_node_bytes, int(row["memory"].rstrip("+")) * MIB
        )
        load.threads_per_core = max(load.threads_per_core, int(row.get("threads", "1").rstrip("+")))
        load.gpu_types = sorted({*load.gpu_types, *(name for name, _ in fitted if name)})
    return loads
