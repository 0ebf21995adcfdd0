"""The charts of a sample run, as Prometheus would give them."""

import math
from random import Random

from hpcportal.demo.simulation import SampleRun
from jobs.sources.prometheus.series import Line, Series, condensed

_POINTS = 80
_POINTS_BETWEEN_CHECKPOINTS = 20


def series_of(run: SampleRun, random: Random) -> dict[str, Series]:
    times = [run.start + run.seconds * point // _POINTS for point in range(1, _POINTS + 1)]
    node_cores = run.habit.cores / run.habit.nodes
    nodes = run.node_loads
    gpus = {f"{run.node_names[0]} GPU {gpu}": load for gpu, load in run.gpu_loads.items()}
    lines = {
        "cpu": {name: _busy(load.busy, node_cores, random) for name, load in nodes.items()},
        "memory": {name: _filling(load.peak_bytes, random) for name, load in nodes.items()},
        "gpu": {name: _busy(load.busy, 100, random) for name, load in gpus.items()},
        "gpu_memory": {name: _filling(load.peak_bytes, random) for name, load in gpus.items()},
    }
    return {kind: condensed(times, each) for kind, each in lines.items() if each}


def _busy(mean: float, ceiling: float, random: Random) -> Line:
    line: Line = []
    for point in range(_POINTS):
        amount = mean * random.uniform(0.95, 1.08)
        if point % _POINTS_BETWEEN_CHECKPOINTS == 0:
            amount *= 0.6
        line.append(min(amount, ceiling))
    return line


def _filling(peak: float, random: Random) -> Line:
    shares = [1 - 0.8 * math.exp(-point / 9) for point in range(_POINTS)]
    return [peak * share * random.uniform(0.97, 1) for share in shares]
