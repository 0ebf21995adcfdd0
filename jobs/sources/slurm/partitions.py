"""The cluster's configuration and its partitions, from scontrol."""

import re
from dataclasses import dataclass

from jobs.sources.parsing.text import TextFile
from jobs.sources.parsing.values import ABSENT, duration_seconds
from jobs.sources.slurm import tres
from jobs.units import BINARY_UNITS, MIB

_CONFIG_LINE = re.compile(r"(?P<key>\w+) += (?P<value>.*)")
_PARTITION_SETTING = re.compile(r"(?:^| )(\w+)=(\S*)")

Settings = dict[str, str]


@dataclass(frozen=True)
class Partition:
    name: str
    is_default: bool
    is_exclusive: bool
    # By TRES name in lower case. Memory is weighed per MiB.
    billing_weights: dict[str, float]

    default_seconds: int | None
    default_cores_per_gpu: int | None
    default_memory_per_core_bytes: int | None
    default_memory_per_node_bytes: int | None
    default_memory_per_gpu_bytes: int | None

    qos: str
    max_seconds: int | None
    min_nodes: int | None
    max_nodes: int | None
    max_cores_per_node: int | None
    max_memory_per_core_bytes: int | None
    max_memory_per_node_bytes: int | None
    allowed_qos: list[str]
    denied_qos: list[str]
    allowed_accounts: list[str]
    denied_accounts: list[str]


def read_config(file: TextFile) -> Settings:
    """Read `show config` of scontrol or sacctmgr. A key that is listed twice keeps both values."""
    config: Settings = {}
    for line in file.lines():
        match = _CONFIG_LINE.match(line)
        if not match:
            continue
        values = (config.get(match["key"]), match["value"].strip())
        config[match["key"]] = ",".join(value for value in values if value)
    return config


def read_partitions(file: TextFile, config: Settings) -> list[Partition]:
    """Read `scontrol -o show partition`. What a partition leaves unset comes from `config`."""
    lines = [line for line in file.lines() if line.startswith("PartitionName=")]
    return [_partition(dict(_PARTITION_SETTING.findall(line)), config) for line in lines]


def _partition(own: Settings, config: Settings) -> Partition:
    default_memory = _first_to_set(("DefMemPerCPU", "DefMemPerNode"), own, config)
    max_memory = _first_to_set(("MaxMemPerCPU", "MaxMemPerNode"), own, config)
    per_gpu = tres.pairs(config.get("JobDefaults", "")) | tres.pairs(own.get("JobDefaults", ""))
    return Partition(
        name=own["PartitionName"],
        is_default=own.get("Default") == "YES",
        is_exclusive=_gives_whole_nodes(own),
        billing_weights=read_billing_weights(own.get("TRESBillingWeights", "")),
        default_seconds=_seconds(own, "DefaultTime"),
        default_cores_per_gpu=_number(per_gpu, "DefCpuPerGPU"),
        default_memory_per_core_bytes=_bytes(default_memory, "DefMemPerCPU"),
        default_memory_per_node_bytes=_bytes(default_memory, "DefMemPerNode"),
        default_memory_per_gpu_bytes=_bytes(per_gpu, "DefMemPerGPU"),
        qos=own.get("QoS", "").replace("N/A", ""),
        max_seconds=_seconds(own, "MaxTime"),
        min_nodes=_number(own, "MinNodes"),
        max_nodes=_number(own, "MaxNodes"),
        max_cores_per_node=_number(own, "MaxCPUsPerNode"),
        max_memory_per_core_bytes=_bytes(max_memory, "MaxMemPerCPU"),
        max_memory_per_node_bytes=_bytes(max_memory, "MaxMemPerNode"),
        allowed_qos=_names(own, "AllowQos"),
        denied_qos=_names(own, "DenyQos"),
        allowed_accounts=_names(own, "AllowAccounts"),
        denied_accounts=_names(own, "DenyAccounts"),
    )


def _first_to_set(keys: tuple[str, ...], own: Settings, config: Settings) -> Settings:
    """The keys are two forms of one setting, so a partition that sets either overrides both."""
    if any(own.get(key, "").isdigit() for key in keys):
        return own
    return config


def _gives_whole_nodes(own: Settings) -> bool:
    # Exclusive replaces OverSubscribe=EXCLUSIVE from 26.05, and its TOPO implies NODE.
    return own.get("OverSubscribe") == "EXCLUSIVE" or own.get("Exclusive") in ("NODE", "TOPO")


def _number(settings: Settings, key: str) -> int | None:
    """Slurm spells "not set" as 0, as UNLIMITED, or by leaving the key out."""
    text = settings.get(key, "")
    if not text.isdigit():
        return None
    return int(text) or None


def _bytes(settings: Settings, key: str) -> int | None:
    mib = _number(settings, key)
    return mib * MIB if mib else None


def _seconds(settings: Settings, key: str) -> int | None:
    seconds = duration_seconds(settings.get(key, ""))
    return int(seconds) if seconds else None


def _names(settings: Settings, key: str) -> list[str]:
    text = settings.get(key, "")
    if text == "ALL" or text in ABSENT:
        return []
    return text.split(",")


def read_billing_weights(text: str) -> dict[str, float]:
    return {name: _weight(name, weight) for name, weight in tres.pairs(text.lower()).items()}


def _weight(name: str, text: str) -> float:
    """Mem=0.25G is a quarter for each GiB."""
    letter = text[-1].upper()
    if not letter.isalpha():
        return float(text)
    weight = float(text[:-1]) / BINARY_UNITS[letter]
    if name == "mem":
        return weight * MIB
    return weight
