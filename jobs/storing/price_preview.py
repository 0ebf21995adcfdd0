"""What a change of rates or prices would do to the charges of the stored runs."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from django.db.models import Case, Count, Sum, Value, When

from jobs.figures.currency import with_currency
from jobs.figures.pricing import PriceList
from jobs.storing.repricing import PriceChange

# Runs that are alike in these, and are priced by the same rates, cost the same for an hour.
_SHAPE = (
    "queue",
    "nodes",
    "cores",
    "gpus",
    "gpu_type",
    "billing",
    "usage_factor",
    "memory_requested_bytes",
    "memory_granted_bytes",
)


@dataclass
class Charged:
    service_units: float = 0
    cost_by_currency: dict[str, float] = field(default_factory=lambda: defaultdict(float))

    def add(self, shape: Any, prices: PriceList) -> None:
        tariff = prices.tariff(shape.queue, shape.since)
        memory_bytes = tariff.charged_memory_bytes(
            shape.memory_requested_bytes, shape.memory_granted_bytes
        )
        units = tariff.units(
            shape.cores, memory_bytes, shape.gpus or 0, shape.gpu_type, shape.nodes or 1
        )
        hourly = tariff.per_hour(units, shape.usage_factor, shape.billing)
        service_units = hourly * int(shape.seconds) / 3600
        self.service_units += service_units
        price = prices.price_history.at(shape.since)
        if price:
            self.cost_by_currency[price.currency] += service_units * price.amount


@dataclass
class QueueEffect:
    queue: str
    runs: int = 0
    before: Charged = field(default_factory=Charged)
    after: Charged = field(default_factory=Charged)


def effects_of(change: PriceChange) -> list[QueueEffect]:
    """Price the runs both ways, queue by queue. It holds also after the edit is rolled back."""
    moments = change.before.moments_of_change() | change.after.moments_of_change()
    latest_change_before_run = Case(
        *[When(priced_at__gte=moment, then=Value(moment)) for moment in sorted(moments)[::-1]]
    )
    charged_runs = change.runs().filter(cores__isnull=False, elapsed_seconds__gt=0)
    shapes = (
        charged_runs.values(*_SHAPE, since=latest_change_before_run)
        .annotate(runs=Count("*"), seconds=Sum("elapsed_seconds"))
        .values_list(*_SHAPE, "since", "runs", "seconds", named=True)
    )
    effects: dict[str, QueueEffect] = {}
    for shape in shapes:
        effect = effects.setdefault(shape.queue, QueueEffect(shape.queue))
        effect.runs += shape.runs
        effect.before.add(shape, change.before)
        effect.after.add(shape, change.after)
    return [effects[queue] for queue in sorted(effects)]


def preview_lines(change: PriceChange) -> list[str]:
    """Say what was edited, and what that does to the charges."""
    return [*change.descriptions, *(effect_lines(change) or ["No stored run is affected."])]


def effect_lines(change: PriceChange) -> list[str]:
    lines = []
    for effect in effects_of(change):
        before = _in_words(effect.before)
        after = _in_words(effect.after)
        runs = "1 run" if effect.runs == 1 else f"{effect.runs:,} runs"
        lines.append(f"{effect.queue or 'No queue'}, {runs}: from {before} to {after}.")
    if count := change.runs_with_other_energy().count():
        runs = "1 run" if count == 1 else f"{count:,} runs"
        lines.append(f"It reaches the energy or the carbon of {runs}.")
    return lines


def _in_words(charged: Charged) -> str:
    text = f"{charged.service_units:,.2f} SU"
    costs = [
        with_currency(f"{cost:,.2f}", currency)
        for currency, cost in sorted(charged.cost_by_currency.items())
    ]
    if costs:
        text += f" ({' and '.join(costs)})"
    return text
