"""Which node or GPU a series belongs to."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from jobs.sources.prometheus.client import Labels, Prometheus

_PORT = re.compile(r":\d+$")


class Gpu(NamedTuple):
    node: str
    card: str
    mig_slice: str
    uuid: str


def node_of(prometheus: Prometheus, labels: Labels) -> str:
    return _PORT.sub("", labels.get(prometheus.node_label, ""))


def gpu_of(prometheus: Prometheus, labels: Labels) -> Gpu:
    preset = prometheus.preset
    return Gpu(
        node=node_of(prometheus, labels),
        card=labels.get(preset.card_label, ""),
        mig_slice=labels.get(preset.slice_label, ""),
        uuid=labels.get(preset.uuid_label, ""),
    )


def gpu_names(gpus: Collection[Gpu]) -> dict[Gpu, str]:
    """Name each GPU by its number, and each MIG slice by its card's number and its own."""
    gpus_on_card = Counter((gpu.node, gpu.card) for gpu in gpus)
    names = {}
    for gpu in gpus:
        part = gpu.mig_slice
        if not part and (gpus_on_card[gpu.node, gpu.card] > 1 or not gpu.card):
            part = gpu.uuid
        names[gpu] = ".".join(filter(None, (gpu.card, part)))
    return names
