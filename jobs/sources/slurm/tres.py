"""Slurm's lists of trackable resources (TRES), such as cpu=3,mem=6G,gres/gpu=2."""

from functools import lru_cache
from typing import NamedTuple

from jobs.sources.parsing.values import MIB, count, size_bytes


class Resources(NamedTuple):
    cores: int | None = None
    memory_bytes: int | None = None
    nodes: int | None = None
    gpus: int | None = None
    gpu_type: str = ""
    billing: int | None = None


def pairs(text: str) -> dict[str, str]:
    return {
        name: value for name, _, value in (pair.partition("=") for pair in text.split(",")) if value
    }


@lru_cache(maxsize=8192)
def resources(text: str) -> Resources:
    """Read a list. In an empty one everything is unknown; in any other, no GPU means 0."""
    found = pairs(text)
    if not found:
        return Resources()
    typed = {
        name[9:]: count(value) or 0 for name, value in found.items() if name.startswith("gres/gpu:")
    }
    return Resources(
        cores=count(found.get("cpu", "")),
        memory_bytes=size_bytes(found.get("mem", ""), MIB),
        nodes=count(found.get("node", "")),
        # The typed entries break the total down; they add up only where there is none.
        gpus=count(found["gres/gpu"]) if "gres/gpu" in found else sum(typed.values()),
        gpu_type=",".join(sorted(typed)),
        billing=count(found.get("billing", "")),
    )


def amounts(text: str) -> dict[str, int]:
    """Return the five resources that usage is reported in, under Slurm's names. Memory is in MiB."""
    found = resources(text)
    memory_mib = found.memory_bytes and found.memory_bytes // MIB
    every = {
        "cpu": found.cores,
        "gres/gpu": found.gpus,
        "mem": memory_mib,
        "node": found.nodes,
        "billing": found.billing,
    }
    return {name: amount for name, amount in every.items() if amount}
