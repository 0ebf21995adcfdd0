"""The one way to read sums over runs. It applies the gate, and chooses where to read."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from operator import add
from typing import Any

from django.db.models import Q

from jobs.models import Cluster, User
from jobs.models.gate import ROOT
from jobs.sums.amounts import Amount
from jobs.sums.dimensions import ACCOUNT, USER, Dimension
from jobs.sums.measures import CORE_HOURS, JOULES, RUNS, USAGE, Measure, amounts_of
from jobs.sums.summing import Names
from jobs.sums.time_steps import TimeStep
from reports.coverage.readiness import require_whole_sums
from reports.errors import BadRequestError
from reports.periods import Period
from reports.query.carbon import CARBON_AMOUNTS, carbon_sums
from reports.query.planning import columns_in, part_that_rollups_know, rollups_that_cover
from reports.query.reading import Part, PartDays, Reading
from reports.query.totals import Totals, with_parents
from reports.spans import Span

# The most runs of one cluster that are read for a question which no rollup covers.
MAX_RUNS_READ = 5_000_000

Shown = Iterable[Measure | Amount]
Key = Dimension | TimeStep


def singles_out_runs(dimensions: Iterable[Dimension], where: Q) -> bool:
    return bool(where) or any(dimension.names_someone for dimension in dimensions)


@dataclass(frozen=True)
class Sums:
    """The sums of a cluster's runs in a period.

    Anyone may have the cluster's totals, so a question without names needs no `viewer`. One that
    names someone, or has a condition, is answered only from the runs that the viewer may see.
    """

    cluster: Cluster
    period: Period
    viewer: User | None = None
    # A condition on runs.
    where: Q = field(default_factory=Q)
    # With those below it. Its totals over time are whole for whoever may see them.
    account: str = ROOT
    # By whether they passed the gate.
    _part_days: dict[bool, PartDays] = field(default_factory=dict, init=False, compare=False)

    def __post_init__(self) -> None:
        require_whole_sums(self.cluster)

    def total(self, show: Shown = USAGE) -> Totals:
        return self.by_each((), show).get((), Totals())

    def by(self, key: Key, show: Shown = USAGE) -> dict[Any, Totals]:
        return {value: totals for (value,), totals in self.by_each((key,), show).items()}

    def by_each(self, keys: Sequence[Key], show: Shown = USAGE) -> dict[Names, Totals]:
        """Only the first key may be a step of time. Groups whose sums are all 0 are left out."""
        return self._grouped(keys, show, self._is_gated(keys))

    def people_by_each(self, keys: Sequence[Key]) -> dict[Names, set[str]]:
        """Return whose jobs ran or ended, to be counted. The logins are not for the viewer."""
        with_user = list(dict.fromkeys([*keys, USER]))
        place = with_user.index(USER)
        signs_of_use = amounts_of([RUNS, CORE_HOURS])
        people: dict[Names, set[str]] = defaultdict(set)
        for names, _ in self._added_up(with_user, signs_of_use, self._is_gated(keys)):
            if names[place]:
                people[names[: len(keys)]].add(names[place])
        return people

    def of_account_tree(self, show: Shown = USAGE) -> dict[str, Totals]:
        """Return each account whose totals the viewer may see, with all that is below it."""
        access = self._viewer.access
        cluster_id = self.cluster.pk
        tree = access.tree(cluster_id)
        where = Q()
        if not access.sees_totals_of(cluster_id, ROOT):
            seen = [name for name in tree.subtree(ROOT) if access.sees_totals_of(cluster_id, name)]
            where = Q(account__in={below for name in seen for below in tree.subtree(name)})
        charged = replace(self, where=where)._grouped([ACCOUNT], show, is_gated=False)
        summed = with_parents({name: totals for (name,), totals in charged.items()}, tree)
        return {name: summed[name] for name in summed if access.sees_totals_of(cluster_id, name)}

    @property
    def _viewer(self) -> User:
        if self.viewer is None:
            raise ValueError("A question with names or a condition needs a viewer.")
        return self.viewer

    def _is_gated(self, keys: Sequence[Key]) -> bool:
        dimensions = [key for key in keys if isinstance(key, Dimension)]
        if singles_out_runs(dimensions, self.where):
            return not self._viewer.sees_everything
        if self.account == ROOT or self._viewer.sees_everything:
            return False
        sees_totals = self._viewer.access.sees_totals_of(self.cluster.pk, self.account)
        return bool(dimensions) or not sees_totals

    def _grouped(self, keys: Sequence[Key], show: Shown, is_gated: bool) -> dict[Names, Totals]:
        asked_for = amounts_of(show)
        amounts = [amount for amount in asked_for if amount not in CARBON_AMOUNTS]
        columns = [amount.column for amount in amounts]
        found = self._added_up(keys, amounts, is_gated) if amounts else []
        groups = {names: Totals(zip(columns, sums, strict=True)) for names, sums in found}

        def read_joules(part: Period) -> list[Part]:
            return replace(self, period=part)._added_up(keys, [JOULES], is_gated)

        if len(amounts) < len(asked_for):
            for names, carbon in carbon_sums(self.cluster, self.period, read_joules).items():
                groups.setdefault(names, Totals()).add(carbon)
        return groups

    def _added_up(
        self, keys: Sequence[Key], amounts: Sequence[Amount], is_gated: bool
    ) -> list[Part]:
        reading = Reading(
            self.cluster,
            step=next((key for key in keys if isinstance(key, TimeStep)), None),
            dimensions=[key for key in keys if isinstance(key, Dimension)],
            amounts=amounts,
            where=self._condition(is_gated),
            part_days=self._part_days.setdefault(is_gated, {}),
        )
        found: dict[Names, Sequence[int]] = {}
        for names, sums in self._parts(reading, is_gated):
            if names in found:
                sums = list(map(add, found[names], sums))
            found[names] = sums
        return [(names, sums) for names, sums in found.items() if any(sums)]

    def _condition(self, is_gated: bool) -> Q:
        condition = self.where & Q(cluster=self.cluster)
        if self.account != ROOT:
            tree = self._viewer.access.tree(self.cluster.pk)
            condition &= Q(account__in=tree.subtree(self.account))
        if is_gated:
            condition &= self._viewer.access.visible
        return condition

    def _parts(self, reading: Reading, is_gated: bool) -> Iterator[Part]:
        filtered_by = columns_in(self.where)
        if self.account != ROOT:
            filtered_by |= {ACCOUNT.name}
        if is_gated:
            filtered_by |= {ACCOUNT.name, USER.name}
        rollups = rollups_that_cover(reading, filtered_by)
        span = Span.of(self.period, self.cluster)
        if rollups:
            return reading.from_rollups(rollups, span)
        self._refuse_too_many_runs(is_gated)
        return reading.from_runs(span)

    def _refuse_too_many_runs(self, is_gated: bool) -> None:
        if Sums(self.cluster, self.period).total([RUNS]).runs <= MAX_RUNS_READ:
            return
        narrowed = replace(self, where=part_that_rollups_know(self.where))
        runs = Totals.of(narrowed._grouped((), [RUNS], is_gated).values()).runs
        if runs > MAX_RUNS_READ:
            raise BadRequestError(
                "period",
                f"this question has to read {runs:,} runs of {self.cluster}, and the limit is "
                f"{MAX_RUNS_READ:,}. Choose a shorter period, or one account, person or queue",
            )
