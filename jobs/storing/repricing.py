"""Changes of rates, prices, watts and carbon: which runs they reach, and pricing those again."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial

from django.db.models import Min, Q, QuerySet
from django.db.models.functions import Coalesce

from jobs.figures.currency import with_currency
from jobs.figures.pricing import PriceList
from jobs.models import Cluster, Job, Queue, Rate, Repricing, User
from jobs.sources.queue_names import names_of_queue
from jobs.storing.history import note_change
from jobs.storing.revisions import note_that_every_run_may_differ
from jobs.storing.runs import revise_runs
from jobs.storing.table import BATCH_RUNS, locked

# Each setting in words, by the row whose history it belongs in and by its name.
_Settings = dict[tuple[Cluster | Queue, str], str]


@dataclass
class PriceChange:
    """What an edit did. It is complete once the block of `changing_prices` has ended."""

    cluster: Cluster
    before: PriceList
    after: PriceList
    descriptions: list[str] = field(default_factory=list)
    marks: list[Repricing] = field(default_factory=list)
    energy_marks: list[Repricing] = field(default_factory=list)

    def runs(self) -> QuerySet[Job]:
        """Return the stored runs whose charges the edit reaches."""
        return _runs_marked(self.cluster, self.marks)

    def runs_with_other_energy(self) -> QuerySet[Job]:
        return _runs_marked(self.cluster, self.energy_marks)


@contextmanager
def changing_prices(cluster: Cluster, by: User | None = None) -> Iterator[PriceChange]:
    """Wrap any edit of rates, weights, prices, watts or carbon. `by` is None for a command.

    In the same transaction, the edit is noted in the history and the runs that it reaches are
    marked for `reprice`.
    """
    with locked(cluster) as current:
        old_settings = _settings(current)
        prices = PriceList(current)
        change = PriceChange(current, before=prices, after=prices)
        yield change

        current.refresh_from_db()
        _fill_in_currencies(current)
        change.after = PriceList(current)
        change.marks = Repricing.objects.bulk_create(_marks(change))
        change.energy_marks = Repricing.objects.bulk_create(_energy_marks(change))
        new_settings = _settings(current)
        for row, name in old_settings | new_settings:
            old = old_settings.get((row, name), "not set")
            new = new_settings.get((row, name), "not set")
            if old != new:
                description = f"{name}: was {old}, now {new}."
                change.descriptions.append(description)
                note_change(row, description, by)


def reprice(cluster: Cluster) -> int:
    """Work through the marks, a batch at a time, and return how many runs came out different."""
    changed = 0
    while True:
        mark = cluster.repricings.order_by("pk").first()
        if mark is None:
            return changed
        waiting = _runs_marked(cluster, [mark]).filter(pk__gt=mark.after_job).order_by("pk")
        pks = list(waiting.values_list("pk", flat=True)[:BATCH_RUNS])
        # Another process may be at the same mark, so it is only changed if it is still there.
        this_mark = cluster.repricings.filter(pk=mark.pk)
        if not pks:
            this_mark.delete()
            continue
        with locked(cluster):
            changed += revise_runs(cluster, pks)
            note_that_every_run_may_differ(cluster)
            this_mark.update(after_job=max(pks))


def _fill_in_currencies(cluster: Cluster) -> None:
    """A price that names none takes the currency before it, or else the first."""
    prices = list(cluster.prices.all())
    currency = next((price.currency for price in prices if price.currency), cluster.currency)
    for price in prices:
        currency = price.currency or currency
        if not price.currency:
            price.currency = currency
            price.save()
    cluster.currency = currency
    cluster.save(update_fields=["currency"])


def _settings(cluster: Cluster) -> _Settings:
    settings: _Settings = {}
    for price in cluster.prices.all():
        name = f"Price from {price.valid_from or 'the beginning'}"
        settings[cluster, name] = with_currency(
            f"{price.per_service_unit.normalize():f}", price.currency
        )
    for queue in cluster.queues.exclude(billing_weights={}):
        settings[queue, f"Billing weights of {queue.name}"] = queue.billing_weights_text
    for rate in Rate.objects.filter(queue__cluster=cluster).select_related("queue"):
        name = f"Rate of {rate.queue.name} from {rate.valid_from or 'the beginning'}"
        settings[rate.queue, name] = rate.terms
    for queue in cluster.queues.exclude(watts_per_core=None):
        settings[queue, f"Watts per core of {queue.name}"] = f"{queue.watts_per_core:g}"
    for queue in cluster.queues.exclude(watts_per_gpu=None):
        settings[queue, f"Watts per GPU of {queue.name}"] = f"{queue.watts_per_gpu:g}"
    for factor in cluster.carbon_factors.all():
        day = factor.valid_from or "the beginning"
        if factor.pue is not None:
            settings[cluster, f"PUE from {day}"] = f"{factor.pue:g}"
        if factor.carbon_grams_per_kwh is not None:
            settings[cluster, f"Carbon from {day}"] = f"{factor.carbon_grams_per_kwh:g} g/kWh"
    return settings


def _marks(change: PriceChange) -> list[Repricing]:
    old = change.before
    new = change.after
    moments = sorted(old.moments_of_change() | new.moments_of_change())
    marks = []
    for since, before in _spans_that_differ(old.price_history.at, new.price_history.at, moments):
        marks.append(Repricing(cluster=change.cluster, since=since, before=before))
    for queue in new.queues:
        old_tariff = partial(old.tariff, queue)
        new_tariff = partial(new.tariff, queue)
        for since, before in _spans_that_differ(old_tariff, new_tariff, moments):
            marks.append(Repricing(cluster=change.cluster, queue=queue, since=since, before=before))
    return marks


def _energy_marks(change: PriceChange) -> list[Repricing]:
    old = change.before
    new = change.after
    cluster = change.cluster
    marks = [
        Repricing(cluster=cluster, queue=queue)
        for queue in new.queues
        if old.watts.get(queue) != new.watts.get(queue)
    ]
    moments = sorted(old.carbon.changes.keys() | new.carbon.changes.keys())
    for since, before in _spans_that_differ(old.carbon.at, new.carbon.at, moments):
        # Unlike a price, carbon also reaches the runs that started earlier and were still going.
        reached = cluster.jobs.filter(until__gte=since, energy_joules__isnull=False)
        earliest = reached.aggregate(earliest=Min("start"))["earliest"]
        if earliest is not None:
            marks.append(Repricing(cluster=cluster, since=earliest, before=before))
    return marks


def _spans_that_differ(
    old: Callable[[int], object], new: Callable[[int], object], moments: Iterable[int]
) -> Iterator[tuple[int, int | None]]:
    differs_since = None
    for moment in moments:
        is_same = old(moment) == new(moment)
        if differs_since is None and not is_same:
            differs_since = moment
        elif differs_since is not None and is_same:
            yield differs_since, moment
            differs_since = None
    if differs_since is not None:
        yield differs_since, None


def _runs_marked(cluster: Cluster, marks: Iterable[Repricing]) -> QuerySet[Job]:
    marked = Q(pk__in=[])
    for mark in marks:
        condition = Q(priced_at__gte=mark.since)
        if mark.before is not None:
            condition &= Q(priced_at__lt=mark.before)
        if mark.queue:
            condition &= Q(queue__in=names_of_queue(mark.queue))
        marked |= condition
    return cluster.jobs.alias(priced_at=Coalesce("start", "submit")).filter(marked)
