"""The limits of QOS and associations, and which of them wins in Slurm's order of precedence."""

from dataclasses import dataclass

from jobs.sources.parsing.values import duration_seconds, size_bytes
from jobs.sources.slurm import tres
from jobs.units import MIB


@dataclass(frozen=True)
class Limit:
    amount: int
    # Words that fit in a sentence, such as "the long QOS".
    set_by: str


@dataclass(frozen=True)
class Level:
    """A QOS or an association, with its limits as sacctmgr lists them, by lower-case column."""

    name: str
    limits: dict[str, str]

    def limit(self, column: str, resource: str = "") -> Limit | None:
        """Return one limit, in seconds, bytes or a count. A TRES column needs a resource."""
        text = self.limits.get(column, "")
        if "tres" in column:
            text = tres.pairs(text).get(resource, "")
        if "wall" in column:
            amount = duration_seconds(text)
        elif resource == "mem":
            amount = size_bytes(text, MIB)
        else:
            amount = size_bytes(text)
        if amount is None:
            return None
        return Limit(int(amount), self.name)


@dataclass(frozen=True)
class Policy:
    """The levels that hold for one job, in Slurm's order of precedence."""

    qos_levels: list[Level]
    association_levels: list[Level]

    def first(self, column: str, resource: str = "") -> Limit | None:
        """The first level that sets a limit overrides the rest, even if theirs are tighter."""
        return _first([*self.qos_levels, *self.association_levels], column, resource)

    def most_for_a_job(self, resource: str) -> Limit | None:
        """One job can have no more than its user, its account or its whole group may have."""
        return tightest(
            self.first("maxtres", resource),
            self.first("maxtrespu", resource),
            self.first("maxtrespa", resource),
            self.group_limit("grptres", resource),
        )

    def group_limit(self, column: str, resource: str) -> Limit | None:
        """Unless a QOS overrides them, the group limits of all the accounts hold together."""
        of_accounts = [level.limit(column, resource) for level in self.association_levels]
        return _first(self.qos_levels, column, resource) or tightest(*of_accounts)


def _first(levels: list[Level], column: str, resource: str) -> Limit | None:
    for level in levels:
        limit = level.limit(column, resource)
        if limit:
            return limit
    return None


def tightest(*limits: Limit | None) -> Limit | None:
    known = [limit for limit in limits if limit]
    return min(known, key=lambda limit: limit.amount, default=None)
