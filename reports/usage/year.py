"""A calendar year on all clusters, beside the year before."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import date
from functools import cached_property

from dateutil.relativedelta import relativedelta

from jobs.models import Cluster, User
from jobs.sums.measures import CO2E, JOULES_WITH_CARBON, USAGE
from jobs.sums.time_steps import MONTH
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.energy.footprint import Footprint
from reports.periods import Period, today
from reports.query.sums import Sums
from reports.query.totals import Totals, in_steps
from reports.spans import Span
from reports.usage.comparison import Comparison, compare, earlier_than
from reports.usage.group import visible_accounts
from reports.usage.utilization import Utilization

TABLES = ("clusters", "months", "accounts")


@dataclass
class YearRow:
    """One line of a table for one of the two years. These columns are public."""

    cluster: str | None
    name: str
    year: int
    # False where the figures cover only a part of the year or month that the row names.
    is_fully_recorded: bool
    runs: int
    core_hours: float
    gpu_hours: float
    cpu_efficiency: float | None
    memory_efficiency: float | None
    gpu_efficiency: float | None
    service_units: float
    unused_service_units: float | None
    energy_kwh: float | None
    energy_known_share: float | None
    co2e_kg: float | None


@dataclass(frozen=True)
class Figures:
    used: Totals
    is_fully_recorded: bool


@dataclass(frozen=True)
class YearLine:
    """A cluster, a month or an account. A year with no records has no figures."""

    name: str
    cluster: Cluster | None
    now: Figures | None
    before: Figures | None


class ClusterYear:
    """One cluster in one year, or in the first part of one."""

    def __init__(self, coverage: Coverage, period: Period) -> None:
        self.cluster = coverage.cluster
        self.coverage = coverage
        self.period = period
        self.span = Span.of(period, self.cluster)
        self.recorded_dates = coverage.dates_in(period)
        sums = Sums(self.cluster, period)
        self._utilization = Utilization(sums, coverage)
        self.by_month = in_steps(self._utilization.by_day, MONTH)
        if self._utilization.totals.energy_kwh:
            for month, carbon in sums.by(MONTH, [CO2E, JOULES_WITH_CARBON]).items():
                self.by_month[month].add(carbon)
        self.totals = Totals.of(self.by_month.values())

    @cached_property
    def share_of_cores_held(self) -> float | None:
        return self._utilization.held_share("cpu")

    @cached_property
    def share_of_gpus_held(self) -> float | None:
        return self._utilization.held_share("gres/gpu")

    def figures(self, used: Totals) -> Figures | None:
        if not (self.recorded_dates or used):
            return None
        # A year that is cut short for the comparison is not whole, whatever is recorded.
        year = Span.of(_calendar_year(self.span.first_day(self.cluster).year), self.cluster)
        return Figures(used, is_fully_recorded=self.coverage.inside(self.span) == [year])

    def month_figures(self, first_day: date) -> Figures | None:
        month = Span.of_days(first_day, first_day + relativedelta(months=1), self.cluster)
        covered = self.coverage.inside(month.overlap(self.span))
        used = self.by_month.get(first_day, Totals())
        if not (covered or used):
            return None
        return Figures(used, is_fully_recorded=covered == [month])


@dataclass(frozen=True)
class TwoYears:
    now: ClusterYear
    before: ClusterYear

    @classmethod
    def of(cls, coverage: Coverage, number: int) -> "TwoYears":
        """Where the year's records stop early, the year before stops on the same day."""
        period = _calendar_year(number)
        earlier = earlier_than(period, coverage)
        period_before = earlier.period if earlier else _calendar_year(number - 1)
        return cls(ClusterYear(coverage, period), ClusterYear(coverage, period_before))

    def line(self, name: str, used: Totals, used_before: Totals) -> YearLine:
        now = self.now.figures(used)
        before = self.before.figures(used_before)
        return YearLine(name, self.now.cluster, now, before)


class Year:
    def __init__(self, viewer: User, number: int | None) -> None:
        """With no number, take the last year that has records."""
        self._viewer = viewer
        clusters = list(viewer.access.clusters.values())
        coverages = [Coverage(cluster) for cluster in clusters]
        self.recorded_years = _recorded_years(coverages) or [today(clusters).year]
        self.number = number or self.recorded_years[-1]
        self.number_before = self.number - 1
        self.period = _calendar_year(self.number)
        self.clusters = [TwoYears.of(coverage, self.number) for coverage in coverages]

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(years.now.totals for years in self.clusters)

    @property
    def footprint(self) -> Footprint:
        return Footprint(self.totals)

    @cached_property
    def _both_years(self) -> Totals:
        return Totals.of([self.totals, *(years.before.totals for years in self.clusters)])

    @property
    def has_energy(self) -> bool:
        return self._both_years.energy_kwh is not None

    @property
    def has_carbon(self) -> bool:
        return self._both_years.co2e_kg is not None

    @property
    def is_fully_recorded(self) -> bool:
        return all(line.now.is_fully_recorded for line in self.cluster_lines if line.now)

    @cached_property
    def comparison(self) -> Comparison | None:
        in_use = [years.now for years in self.clusters if years.now.totals or years.before.totals]
        return compare(self.totals, self.period, [year.coverage for year in in_use])

    @property
    def currency(self) -> str:
        in_use = [years.now.cluster for years in self.clusters if years.now.totals]
        return shared_currency(in_use, self.period)

    @cached_property
    def cluster_lines(self) -> list[YearLine]:
        return [
            years.line(years.now.cluster.name, years.now.totals, years.before.totals)
            for years in self.clusters
        ]

    @cached_property
    def month_lines(self) -> list[YearLine]:
        lines = []
        for month in range(1, 13):
            first_day = date(self.number, month, 1)
            now = _month_of([years.now for years in self.clusters], first_day)
            before = _month_of(
                [years.before for years in self.clusters], date(self.number_before, month, 1)
            )
            if now or before:
                lines.append(YearLine(f"{first_day:%B}", cluster=None, now=now, before=before))
        return lines

    @cached_property
    def account_lines(self) -> list[YearLine]:
        """The highest accounts whose totals the viewer may see, largest first on each cluster."""
        lines = []
        for years in self.clusters:
            now = self._top_accounts(years.now)
            before = self._top_accounts(years.before)
            names = sorted(now | before, key=lambda name: (-now[name].service_units, name))
            lines += [years.line(name, now[name], before[name]) for name in names]
        return lines

    def _top_accounts(self, year: ClusterYear) -> dict[str, Totals]:
        accounts = visible_accounts(self._viewer, year.cluster, year.period, [*USAGE, CO2E])
        used = {line.name: line.used for line in accounts if line.depth == 0 and line.used}
        return defaultdict(Totals, used)

    def rows(self, table: str) -> list[YearRow]:
        tables = {
            "clusters": self.cluster_lines,
            "months": self.month_lines,
            "accounts": self.account_lines,
        }
        rows = []
        for line in tables[table]:
            if line.now:
                rows.append(_row(line, self.number, line.now))
            if line.before:
                rows.append(_row(line, self.number_before, line.before))
        return rows


def _calendar_year(number: int) -> Period:
    return Period.of_days(date(number, 1, 1), date(number + 1, 1, 1))


def _month_of(years: list[ClusterYear], first_day: date) -> Figures | None:
    """A month is whole only if it is so on every cluster that has records in its year."""
    each_cluster = [year.month_figures(first_day) for year in years if year.recorded_dates]
    recorded = [figures for figures in each_cluster if figures]
    if not recorded:
        return None
    used = Totals.of(figures.used for figures in recorded)
    return Figures(used, all(figures and figures.is_fully_recorded for figures in each_cluster))


def _recorded_years(coverages: list[Coverage]) -> list[int]:
    years: set[int] = set()
    for coverage in coverages:
        for span in coverage.spans:
            first = span.first_day(coverage.cluster).year
            years.update(range(first, span.last_day(coverage.cluster).year + 1))
    return sorted(years)


def _row(line: YearLine, year: int, figures: Figures) -> YearRow:
    used = figures.used
    return YearRow(
        cluster=line.cluster.name if line.cluster else None,
        name=line.name,
        year=year,
        is_fully_recorded=figures.is_fully_recorded,
        runs=used.runs,
        core_hours=used.core_hours,
        gpu_hours=used.gpu_hours,
        cpu_efficiency=used.cpu_efficiency,
        memory_efficiency=used.memory_efficiency,
        gpu_efficiency=used.gpu_efficiency,
        service_units=used.service_units,
        unused_service_units=used.unused_service_units,
        energy_kwh=used.energy_kwh,
        energy_known_share=used.energy_known_share,
        co2e_kg=used.co2e_kg,
    )
