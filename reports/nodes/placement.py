"""Which nodes a run was on. Only its node list is stored, so a wide job is still one row."""

import re
from typing import Any, TypeVar

from django.db.models import Q, QuerySet

from jobs.sources.slurm import hostlist

_NAMES_SEVERAL_NODES = Q(node_list__contains="[") | Q(node_list__contains=",")

_Runs = TypeVar("_Runs", bound=QuerySet[Any])


def nodes_in_list(node_list: str) -> set[str]:
    """A list that cannot be read, such as one that sacct cut short, names no node."""
    if node_list.endswith("+"):
        return set()
    try:
        return set(hostlist.expand(node_list))
    except ValueError:
        return set()


def ran_on(runs: _Runs, node: str) -> _Runs:
    return runs.filter(is_on(node, among=runs))


def is_on(node: str, among: QuerySet[Any]) -> Q:
    """Match those of some runs that were on a node. It reads their lists, so narrow them first."""
    # However a list is abbreviated, it spells out the part of a name before the first digit.
    stem = re.split(r"\d", node)[0]
    candidates = among.filter(_NAMES_SEVERAL_NODES, node_list__contains=stem)
    node_lists = candidates.order_by().values_list("node_list", flat=True).distinct()
    with_node = [node_list for node_list in node_lists if node in nodes_in_list(node_list)]
    return Q(node_list__in=[node, *with_node])
