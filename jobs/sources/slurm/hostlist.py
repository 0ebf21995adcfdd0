"""Slurm's node lists, such as c[01-03,07],g1."""

import re
from itertools import product
from math import prod

MAX_HOSTS = 100_000

_TOO_MANY = f"the node list names more than {MAX_HOSTS:,} nodes"
# What lies between the commas that are outside brackets.
_HOST_PATTERN = re.compile(r"(?:[^,\[]|\[[^\]]*\])+")
_PART = re.compile(r"\[(?P<ranges>[^\]]*)\]|(?P<text>[^\[]+)")


def expand(node_list: str) -> list[str]:
    """Return every name, or raise ValueError where the list is malformed or passes MAX_HOSTS."""
    hosts: list[str] = []
    for pattern in _HOST_PATTERN.findall(node_list):
        choices = [_choices(part) for part in _PART.finditer(pattern)]
        if len(hosts) + prod(map(len, choices)) > MAX_HOSTS:
            raise ValueError(_TOO_MANY)
        hosts.extend("".join(parts) for parts in product(*choices))
    return hosts


def _choices(part: re.Match[str]) -> list[str]:
    if part["text"]:
        return [part["text"]]
    numbers: list[str] = []
    for span in part["ranges"].split(","):
        first, _, last = span.partition("-")
        span_numbers = range(int(first), int(last or first) + 1)
        if len(numbers) + span_numbers.stop - span_numbers.start > MAX_HOSTS:
            raise ValueError(_TOO_MANY)
        numbers.extend(str(number).zfill(len(first)) for number in span_numbers)
    return numbers
