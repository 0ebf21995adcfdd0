"""The sentences that show how an estimate was reached, and what it took for granted."""

from collections.abc import Iterator

from jobs.units import GIB
from reports.cost.allocation import cores_requested
from reports.cost.quote import Quote
from reports.cost.requests import ONE_HOUR_ASSUMED
from reports.display.formatting import counted, duration, size

_TERM_WORDS = {"cpu": "cores", "mem": "memory", "node": "nodes", "gres/gpu": "GPUs"}


def working(quote: Quote) -> list[str]:
    return [*_basis(quote), f"{' × '.join(_factors(quote))} = {quote.service_units:,.2f} SU"]


def _basis(quote: Quote) -> Iterator[str]:
    tariff = quote.tariff
    given = quote.allocation
    if tariff.by_larger_share and tariff.memory_per_core_bytes:
        shares = f"{given.memory_bytes / tariff.memory_per_core_bytes:,.6g} memory shares"
        yield (
            f"Each core comes with {tariff.memory_per_core_bytes / GIB:.4g} GiB, "
            f"so {size(given.memory_bytes)} is {shares}."
        )
        yield f"The larger of {counted(given.cores, 'core')} and {shares} is charged."
    elif quote.billing_of_earlier_run:
        yield f"Slurm's billing was {quote.billing:,} for a recent run of this size."
    elif quote.charged_on == "billing":
        yield _billing_sentence(quote)
    elif not quote.has_unknown_weights:
        yield "This queue charges for cores alone."


def _billing_sentence(quote: Quote) -> str:
    given = quote.allocation
    terms = quote.tariff.terms(
        given.cores, given.memory_bytes, given.gpus, quote.gpu_type, given.nodes
    )
    parts = []
    for name, amount in terms.items():
        noun = _TERM_WORDS.get(name) or f"{name.rpartition(':')[2]} GPUs"
        parts.append(f"{amount:,.6g} for {noun}")

    flags = quote.tariff.priority_flags
    if "MAX_TRES_GRES" in flags:
        formula = f"the GPUs plus the largest of the rest, from {', '.join(parts)}"
    elif "MAX_TRES" in flags:
        formula = f"the largest of {', '.join(parts)}"
    else:
        formula = " + ".join(parts) or "0"
    if quote.units % 1:
        return f"Slurm's billing is {formula}, cut down to {quote.billing:,}."
    return f"Slurm's billing is {formula}."


def _factors(quote: Quote) -> Iterator[str]:
    if quote.charged_on == "billing":
        yield f"{quote.billing:,} billing"
    elif quote.charged_on == "memory":
        yield f"{quote.units:,.6g} memory shares"
    else:
        yield counted(quote.allocation.cores, "core")
    if quote.tariff.rate != 1:
        yield f"rate {quote.tariff.rate:g}"
    if quote.terms.usage_factor != 1 and not quote.tariff.by_larger_share:
        yield f"{quote.terms.usage_factor:g} for the QOS"
    yield f"{quote.hours:,.6g} h"
    if quote.request.array_tasks > 1:
        yield counted(quote.request.array_tasks, "array task")


def assumptions(quote: Quote) -> list[str]:
    return [*_defaults(quote), *_more_than_requested(quote), *_left_open(quote)]


def _defaults(quote: Quote) -> Iterator[str]:
    if not quote.request.seconds:
        yield _assumed_time(quote)
    if not quote.request.names_memory:
        if quote.allocation.memory_bytes:
            default = size(quote.allocation.memory_bytes)
            yield f"No memory was given, so this is for the default, {default}."
        else:
            yield "No memory was given, so this leaves it out."
    if quote.terms.qos_was_assumed:
        yield f"No QOS was given, so this is for {quote.terms.qos}."


def _assumed_time(quote: Quote) -> str:
    if quote.queue.default_seconds:
        return f"No time was given, so this is for the queue's default, {duration(quote.seconds)}."
    if quote.terms.limits.seconds:
        return f"No time was given, so this is for the longest allowed, {duration(quote.seconds)}."
    return ONE_HOUR_ASSUMED


def _more_than_requested(quote: Quote) -> Iterator[str]:
    request = quote.request
    queue = quote.queue
    given = quote.allocation
    if request.whole_nodes or queue.is_exclusive:
        if queue.cores_per_node:
            yield f"The job holds whole nodes, and is charged for {counted(given.cores, 'core')}."
        else:
            yield "The job holds whole nodes, but their size is not known, so it may cost more."
    elif given.cores > cores_requested(request, given.nodes):
        yield f"This queue would give, and charge for, {counted(given.cores, 'core')}."

    if quote.tariff.by_larger_share and queue.gpus_per_node:
        cores_of_gpus = given.gpus * (queue.cores_per_node or 0) // queue.gpus_per_node
        if given.cores < cores_of_gpus:
            yield (
                "GPUs are paid for through cores here, "
                f"so the queue may insist on their share: {cores_of_gpus:,} cores."
            )


def _left_open(quote: Quote) -> Iterator[str]:
    if quote.model_decides_price:
        yield (
            f"No GPU type was given. This is for the dearest, {quote.gpu_type}; "
            f"{quote.gpu_types[0]} costs least."
        )
    if quote.smallest_allocation.nodes < quote.allocation.nodes:
        yield (
            f"This is for {quote.allocation.nodes:,} nodes. "
            f"On a busy day it may be given as few as {quote.smallest_allocation.nodes:,}."
        )
    if quote.has_unknown_weights and not quote.billing_of_earlier_run:
        yield (
            "Slurm bills this queue by weights that the portal does not know, so this counts "
            "cores alone and may be far off. An admin can enter the weights on the queue."
        )
