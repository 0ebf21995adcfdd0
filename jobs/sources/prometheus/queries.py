"""The PromQL that asks about one run."""

import math
import re
from dataclasses import dataclass
from itertools import pairwise
from string import Template

from jobs.sources.prometheus.client import Prometheus, quoted
from jobs.sources.prometheus.presets import GpuMetrics
from jobs.sources.records import Run

# VictoriaMetrics refuses a subquery of more than 30,000 points.
MAX_SUBQUERY_POINTS = 25_000
COVERAGE_PROBES = 60
# The first probes can come before the first scrape, and the last after the latest.
SPARE_PROBES = 2
# Figures from a small part of a run would pass for a job that hardly worked.
MIN_COVERED_SHARE = 0.9


@dataclass(frozen=True)
class RunPart:
    """Some or all of one run's time and nodes. Its methods return PromQL."""

    prometheus: Prometheus
    run: Run
    start: int
    end: int
    gpu_metrics: GpuMetrics
    # With none, `$nodes` selects the whole cluster.
    nodes: tuple[str, ...] = ()

    @classmethod
    def of_whole(cls, prometheus: Prometheus, run: Run) -> "RunPart":
        return cls(
            prometheus,
            run,
            start=run.start or run.until,
            end=run.until,
            gpu_metrics=prometheus.preset.gpu_metrics,
        )

    @property
    def seconds(self) -> int:
        return max(self.end - self.start, 1)

    @property
    def fine_step_seconds(self) -> int:
        """A subquery with this step sees every sample."""
        return max(self.prometheus.scrape_seconds // 2, 1)

    def select(self, expression: str) -> str:
        """Fill in a preset's expression."""
        site = self.prometheus.site_selector
        return Template(expression).safe_substitute(
            job=",".join(filter(None, (site, self._job_matcher()))),
            nodes=",".join(filter(None, (site, self._nodes_matcher()))),
            raw_id=self._raw_id(),
            node=self.prometheus.node_label,
        )

    def over_time(self, function: str, expression: str) -> list[str]:
        """Return a query for each of some equal parts. One part is enough for four days or so."""
        selected = self.select(expression)
        is_plain_selector = expression.endswith("}")
        if is_plain_selector:
            return [f"{function}_over_time({selected}[{self.seconds}s] @ {self.end})"]
        step = self.fine_step_seconds
        # Until its first scrape, a subquery would look back at an earlier run of the same job.
        first = self.start + self.prometheus.scrape_seconds
        # Its steps fall on round times, so it runs on a little to see the last sample.
        last = max(self.end + step - 1, first + step)
        parts = math.ceil((last - first) / (step * MAX_SUBQUERY_POINTS))
        edges = [first + (last - first) * part // parts for part in range(parts + 1)]
        return [
            f"{function}_over_time(({selected})[{until - since}s:{step}s] @ {until})"
            for since, until in pairwise(edges)
        ]

    def last_moment_above(self, expression: str, level: float) -> list[str]:
        """A series that was never above the level gives no answer."""
        return self.over_time("max", f"(({expression} > {level:f}) * 0 + time())")

    def covered_share(self, expression: str) -> str:
        """Probe at even steps, because a count of samples would trust the scrape interval."""
        step = max(self.seconds // COVERAGE_PROBES, self.prometheus.scrape_seconds)
        probes = max(self.seconds // step, 1)
        window = f"[{self.seconds}s:{step}s] @ {self.end}"
        return f"(count_over_time(({self.select(expression)}){window}) + {SPARE_PROBES}) / {probes}"

    def cpu_seconds_since_start(self) -> str:
        """A counter's last value is exact. `increase` extrapolates, and is only for a reset."""
        return self._cpu_on_each_node(
            "(increase($samples) and resets($samples) > 0) or max_over_time($samples)",
            window=f"[{self.seconds}s] @ {self.end}",
        )

    def cpu_seconds_within(self) -> str:
        return self._cpu_on_each_node("increase($samples)", f"[{self.seconds}s] @ {self.end}")

    def busy_cores(self, over_seconds: int) -> str:
        return self._cpu_on_each_node("rate($samples)", f"[{over_seconds}s]")

    def _cpu_on_each_node(self, formula: str, window: str) -> str:
        preset = self.prometheus.preset
        node = self.prometheus.node_label
        totals = []
        for counter in preset.cpu_counters:
            of_series = Template(formula).substitute(samples=self.select(counter) + window)
            # Replicas of a server repeat each series, and `max` keeps one of them.
            totals.append(f"sum by ({node}) (max by ({node}, core) ({of_series}))")
        return f"({' + '.join(totals)}) / {preset.cpu_units_per_second}"

    def _raw_id(self) -> str:
        number = self.run.raw_id or self.run.job_id
        if number.isascii() and number.isdigit():
            return number
        # Exporters know an array's task only by its own number, so ask for one that no job has.
        return "-1"

    def _job_matcher(self) -> str:
        """Only the letters and digits of a run's ids reach the query."""
        label = self.prometheus.job_label or self.prometheus.preset.job_label
        sluid = "".join(filter(str.isalnum, self.run.sluid))
        if sluid:
            return f'{label}=~"{self._raw_id()}|{sluid}"'
        return f'{label}="{self._raw_id()}"'

    def _nodes_matcher(self) -> str:
        if not self.nodes:
            return ""
        names = "|".join(map(re.escape, self.nodes))
        with_any_domain_or_port = f"({names})([.:].*)?"
        return f"{self.prometheus.node_label}=~{quoted(with_any_domain_or_port)}"
