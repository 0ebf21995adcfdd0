"""Slurm's node lists, such as c[01-03,07],g1."""

import re
from itertools import product
from math import prod

MAX_HOSTS = 100_000


def expand(node_list: str) -> list[str]:
    """Return every name, or raise ValueError where the list is malformed or passes MAX_HOSTS."""
    hosts: list[str] = []
    for pattern in re.findall(r"(?:[^,\[]|\[[^\]]*\])+", node_list):
        parts = re.split(r"\[([^\]]*)\]", pattern)
        choices = [_numbers(part) if index % 2 else [part] for index, part in enumerate(parts)]
        if len(hosts) + prod(map(len, choices)) > MAX_HOSTS:
            raise ValueError(f"the node list names more than {MAX_HOSTS:,} nodes")
        hosts += map("".join, product(*choices))
    return hosts


def _numbers(ranges: str) -> list[str]:
    numbers: list[str] = []
    for span in ranges.split(","):
        first, _, last = span.partition("-")
        if len(numbers) + int(last or first) - int(first) >= MAX_HOSTS:
            raise ValueError(f"the node list names more than {MAX_HOSTS:,} nodes")
        numbers += (
            str(number).zfill(len(first)) for number in range(int(first), int(last or first) + 1)
        )
    return numbers
