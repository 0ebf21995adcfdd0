"""Slurm's lists of trackable resources (TRES), such as cpu=3,mem=6G,gres/gpu=2, and older forms."""

import re
from dataclasses import dataclass
from functools import lru_cache

from jobs.sources.parsing.values import (
    ABSENT,
    bounded_bytes,
    capped,
    count,
    duration_seconds,
    size_bytes,
)
from jobs.sources.slurm import meters
from jobs.units import MIB

_TYPED_GPU = "gres/gpu:"
_SHARES_OF_A_GPU = ("gres/shard", "gres/mps")
# Some releases print the number by which they know the name "gpu".
_GRES_GPU = re.compile(
    r"(?P<scope>PER_[A-Z]+:)?(gres[:/])?(gpu|7696487)"
    r"(:(?P<model>(?!\d+$)[^:=]+))?([:=](?P<count>\d{1,6}))?"
)
_GRES_DEVICES = re.compile(r"\([^()]*\)")
# Some dumps from before 21.08 add this flag to a number of MiB, to say that it is for each CPU.
_PER_CPU_FLAG_BYTES = 2**31 * MIB
_MAX_PERCENT_DIGITS = 7


@dataclass(frozen=True, slots=True)
class Resources:
    cores: int | None = None
    memory_bytes: int | None = None
    nodes: int | None = None
    gpus: int | None = None
    gpu_type: str = ""
    billing: int | None = None
    shares_gpu: bool = False
    joules: int | None = None

    @property
    def omits_billing(self) -> bool | None:
        """None unless this is a whole list that has no billing, to keep the stored column empty."""
        if self.cores and self.billing is None:
            return True
        return None


@dataclass(slots=True)
class Usage:
    """What a step was seen to use, added over its tasks."""

    cpu_seconds: float | None = None
    memory_bytes: int | None = None
    read_bytes: int | None = None
    gpu_peak_percent: int | None = None
    gpu_memory_bytes: int | None = None


def pairs(text: str) -> dict[str, str]:
    found = {}
    for pair in text.split(","):
        name, _, value = pair.partition("=")
        if value:
            found[name] = value
    return found


@lru_cache(maxsize=8192)
def resources(text: str) -> Resources:
    """Read a list. In an empty one everything is unknown; in any other, no GPU means 0."""
    found = pairs(text)
    if not found:
        return Resources()
    gpus_by_model = {
        name.removeprefix(_TYPED_GPU): count(value) or 0
        for name, value in found.items()
        if name.startswith(_TYPED_GPU)
    }
    # The models break the total down; they are added up only where there is none.
    gpus = count(found["gres/gpu"]) if "gres/gpu" in found else sum(gpus_by_model.values())
    return Resources(
        cores=count(found.get("cpu", "")),
        memory_bytes=size_bytes(found.get("mem", ""), MIB),
        nodes=count(found.get("node", "")),
        gpus=gpus,
        gpu_type=capped(",".join(sorted(gpus_by_model))),
        billing=count(found.get("billing", "")),
        shares_gpu=any(name.startswith(_SHARES_OF_A_GPU) for name in found),
        joules=meters.joules(found.get("energy", "")),
    )


def amounts(text: str) -> dict[str, int]:
    """Return the five resources that usage is reported in, under Slurm's names. Memory is MiB."""
    found = resources(text)
    by_name = {
        "cpu": found.cores,
        "gres/gpu": found.gpus,
        "mem": (found.memory_bytes or 0) // MIB,
        "node": found.nodes,
        "billing": found.billing,
    }
    return {name: amount for name, amount in by_name.items() if amount}


@lru_cache(maxsize=256)
def step_usage(text: str) -> Usage:
    """Read TRESUsageInTot. Every step has this long list, so only what is needed is picked out."""
    listed = "," + text
    cpu_seconds = duration_seconds(_value_after(",cpu=", listed))
    memory_bytes = size_bytes(_value_after(",mem=", listed))
    usage = Usage(cpu_seconds, memory_bytes, disk_bytes(text))
    if "gres/gpu" in text:
        # --units makes the percentage a size, and a GPU that cannot be measured "infinite".
        percent = _value_after(",gres/gpuutil=", listed)
        if percent.isdecimal() and len(percent) <= _MAX_PERCENT_DIGITS:
            usage.gpu_peak_percent = int(percent)
        usage.gpu_memory_bytes = size_bytes(_value_after(",gres/gpumem=", listed))
    return usage


def disk_bytes(text: str) -> int | None:
    """Read TRESUsageInTot for the bytes that a step read, or TRESUsageOutTot for those it wrote."""
    return meters.moved_bytes(_value_after("fs/disk=", text))


def _value_after(label: str, text: str) -> str:
    _, _, rest = text.partition(label)
    value, _, _ = rest.partition(",")
    return value


def gpus_in_gres(text: str, nodes: int | None = 1) -> Resources:
    """Read GRES such as gpu, gpu:2 or PER_JOB:gpu:v100:2. A plain count is for each of `nodes`."""
    gpus = 0
    models = set()
    for entry in _GRES_DEVICES.sub("", text).split(","):
        match = _GRES_GPU.fullmatch(entry)
        if not match:
            continue
        copies = 1 if match["scope"] == "PER_JOB:" else nodes or 1
        gpus += copies * int(match["count"] or 1)
        if match["model"]:
            models.add(match["model"])
    return Resources(gpus=gpus, gpu_type=capped(",".join(sorted(models))))


@lru_cache(maxsize=4096)
def requested_bytes(text: str, cores: int | None, nodes: int | None) -> int | None:
    """Read ReqMem, which before 21.08 ends in c for each CPU or n for each node."""
    if text in ABSENT:
        return None
    if not text.endswith(("c", "n")):
        return size_bytes(text, MIB) or None
    amount = size_bytes(text[:-1], MIB) or 0
    is_per_core = text.endswith("c") or amount >= _PER_CPU_FLAG_BYTES
    copies = cores if is_per_core else nodes
    return bounded_bytes(text, amount % _PER_CPU_FLAG_BYTES * (copies or 0)) or None
