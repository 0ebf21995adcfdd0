"""An estimate in words, for the page, the `cost` command and the login-node script."""

import textwrap

from jobs.units import GIB, MIB
from reports.cost.estimate import Estimate
from reports.cost.quote import Quote
from reports.display.formatting import counted, duration, money, service_units_scaled, size

WIDTH = 80
MOST_ALTERNATIVES = 5
# Below this, rounding down to whole GiB would hide too much.
_WHOLE_GIB_FROM_BYTES = 8 * GIB
_WHAT_SETS_THE_PRICE = {
    "cores": "Cores set the price.",
    "memory": "Memory sets the price, so asking for less would lower it.",
    "billing": "Slurm's billing weights set the price.",
}


def what_is_priced(estimate: Estimate) -> str:
    """Such as "8 cores, 16 GiB and 2 h in cpu"."""
    parts = [counted(estimate.cores, "core")]
    if estimate.nodes > 1:
        parts.insert(0, counted(estimate.nodes, "node"))
    if estimate.gpus:
        parts.append(counted(estimate.gpus, "GPU"))
    if estimate.memory_bytes:
        parts.append(size(estimate.memory_bytes))
    text = f"{', '.join(parts)} and {duration(estimate.hours * 3600)} in {estimate.queue}"
    if estimate.array_tasks > 1:
        return f"{estimate.array_tasks:,} tasks, each of {text}"
    return text


def what_sets_the_price(estimate: Estimate) -> str:
    sentence = _WHAT_SETS_THE_PRICE[estimate.charged_on]
    covered_bytes = estimate.memory_at_this_price_bytes or 0
    # Never round up: one byte more than is covered costs more.
    if covered_bytes >= _WHOLE_GIB_FROM_BYTES or covered_bytes % GIB == 0:
        covered_bytes -= covered_bytes % GIB
        covered = f"{covered_bytes // GIB:,} GiB"
    else:
        covered = f"{covered_bytes // MIB:,} MiB"
    if covered_bytes > (estimate.memory_bytes or 0):
        return f"{sentence} Up to {covered} of memory costs no more."
    return sentence


def warnings(estimate: Estimate) -> list[str]:
    refusals = [f"This would be refused. {problem}" for problem in estimate.problems]
    return [*refusals, *estimate.assumptions]


def estimate_text(estimate: Estimate, alternatives: list[Quote]) -> str:
    """Return the price and its working. The warnings are left to the caller, for stderr."""
    lines = [
        _price(estimate),
        f"for {what_is_priced(estimate)}.",
        "",
        *estimate.working,
        what_sets_the_price(estimate),
    ]
    others = [
        f"{quote.queue.name} ({service_units_scaled(quote.service_units)})"
        for quote in alternatives
        if quote.queue.name != estimate.queue
    ]
    if others:
        lines += ["", f"It also fits {', '.join(others[:MOST_ALTERNATIVES])}."]
    return "\n".join(textwrap.fill(line, WIDTH) for line in lines)


def _price(estimate: Estimate) -> str:
    text = service_units_scaled(estimate.service_units)
    if estimate.cost is not None:
        text += f" ({money(estimate.cost, estimate.currency or '')})"
    if estimate.is_range:
        return f"{service_units_scaled(estimate.lowest_service_units)} to {text}"
    return text
