"""One person's overview: what runs, what just ended, and how their use is changing."""

from collections import defaultdict
from datetime import date, timedelta
from functools import cached_property

from django.db.models import F, OrderBy, Q

from jobs.models import (
    Cluster,
    ClusterLogin,
    Job,
    MonthlyUsage,
    User,
)
from jobs.models.compiled_once import Limit
from jobs.models.job_filters import IS_UNFINISHED, is_in_period, on_clusters
from jobs.models.plain_queries import first_rows
from jobs.sums.measures import CORE_HOURS, CPU_EFFICIENCY, GPU_EFFICIENCY, MEMORY_EFFICIENCY, RUNS
from jobs.sums.time_steps import DAY
from reports.advice.ranking import Ranking, rank
from reports.coverage.currency import shared_currency
from reports.coverage.recorded import Coverage
from reports.idle.running import IdleRun, idle_runs
from reports.periods import EARLIEST_DAY, ONE_DAY, Period, today
from reports.pipelines.runs import PipelineRun, pipeline_runs_in
from reports.query.sums import Sums
from reports.query.totals import Totals
from reports.usage.comparison import Comparison, compare
from reports.usage.savings import is_slow_to_rank
from reports.waiting.queues import WaitingList

JOBS_SHOWN = 5
PIPELINE_RUNS_SHOWN = 3
TREND_WEEKS = 12
# The first two show that a cluster was used, even where nothing was measured.
_TREND_MEASURES = (RUNS, CORE_HOURS, CPU_EFFICIENCY, MEMORY_EFFICIENCY, GPU_EFFICIENCY)
# Few runs are unfinished, while one person may have very many, so start from those.
_IS_AMONG_UNFINISHED = Q(pk__in=Job.objects.unfinished().values("pk"))
_LAST_STARTED_FIRST = F("start").desc()
_LAST_ENDED_FIRST = F("until").desc()


def own_logins(viewer: User, clusters: list[Cluster]) -> dict[Cluster, str]:
    logins = viewer.access.logins
    return {cluster: logins[cluster.pk] for cluster in clusters if cluster.pk in logins}


def logins_named(name: str, clusters: list[Cluster]) -> dict[Cluster, str]:
    """Take a name as a cluster login or, where no such login has run jobs, as a portal user's."""
    has_run_on = MonthlyUsage.objects.filter(user=name).values("cluster")
    linked = ClusterLogin.objects.filter(user__username=name).exclude(login="")
    logins = dict(linked.exclude(cluster__in=has_run_on).values_list("cluster", "login"))
    return {cluster: logins.get(cluster.pk, name) for cluster in clusters}


def _has_any_login(logins: dict[Cluster, str]) -> Q:
    # One term for each login lets the index on users serve all clusters at once.
    condition = Q(pk__in=[])
    for login in set(logins.values()):
        clusters = [cluster for cluster in logins if logins[cluster] == login]
        condition |= Q(user=login, cluster__in=clusters)
    return condition


class Overview:
    """Totals are for the period. The lists of jobs show the present, whatever the period."""

    def __init__(self, viewer: User, logins: dict[Cluster, str], period: Period) -> None:
        self._viewer = viewer
        self._is_theirs = viewer.access.visible & _has_any_login(logins)
        self._logins = logins
        self.clusters = list(logins)
        self.login = next(iter(logins.values()), None)
        self.period = period

    def _sums(self, cluster: Cluster, period: Period) -> Sums:
        return Sums(cluster, period, self._viewer, where=Q(user=self._logins[cluster]))

    @cached_property
    def _is_running(self) -> Q:
        # A run that no source has confirmed for a month is not running, whatever its last state.
        lately = Period.named("30d", today(self.clusters))
        return self._is_theirs & _IS_AMONG_UNFINISHED & is_in_period(lately, self.clusters)

    @cached_property
    def running(self) -> list[Job]:
        return self._first_of(self._is_running, _LAST_STARTED_FIRST)

    @cached_property
    def running_count(self) -> int:
        if len(self.running) < JOBS_SHOWN:
            return len(self.running)
        return Job.objects.filter(self._is_running).count()

    @cached_property
    def ended(self) -> list[Job]:
        return self._first_of(self._is_theirs & ~IS_UNFINISHED, _LAST_ENDED_FIRST)

    def _first_of(self, runs: Q, order: OrderBy) -> list[Job]:
        return on_clusters(first_rows(Job, runs, order, Limit(JOBS_SHOWN)), self.clusters)

    @cached_property
    def waiting(self) -> WaitingList:
        return WaitingList.of(self._is_theirs, JOBS_SHOWN)

    @property
    def is_slow_to_rank(self) -> bool:
        return is_slow_to_rank(self.period, self.totals)

    @cached_property
    def savings(self) -> Ranking:
        return rank(self._viewer, self.clusters, self.period, logins=self._logins)

    @cached_property
    def pipeline_runs(self) -> list[PipelineRun]:
        return pipeline_runs_in(self._is_theirs, self.clusters, self.period, PIPELINE_RUNS_SHOWN)

    @cached_property
    def idle_runs(self) -> list[IdleRun]:
        if not self.running:
            return []
        return idle_runs(Job.objects.filter(self._is_running))

    @property
    def has_jobs(self) -> bool:
        return bool(self.ended or self.running or self.waiting.total)

    @cached_property
    def _totals_by_cluster(self) -> dict[Cluster, Totals]:
        return {
            cluster: self._sums(cluster, self.period).total() for cluster in self._summed_clusters
        }

    @property
    def _summed_clusters(self) -> list[Cluster]:
        """While any cluster is summed again, the page has its jobs and no totals."""
        if any(cluster.rollups_are_stale for cluster in self.clusters):
            return []
        return self.clusters

    @cached_property
    def totals(self) -> Totals:
        return Totals.of(self._totals_by_cluster.values())

    @property
    def currency(self) -> str:
        in_use = [cluster for cluster, used in self._totals_by_cluster.items() if used]
        return shared_currency(in_use, self.period)

    @cached_property
    def coverages(self) -> list[Coverage]:
        """For the clusters that they have used in the period, or in the weeks of the trend."""
        return [
            Coverage(cluster)
            for cluster in self._summed_clusters
            if self._totals_by_cluster[cluster] or self._trend_days[cluster]
        ]

    @cached_property
    def comparison(self) -> Comparison | None:
        return compare(self.totals, self.period, self.coverages, self._sums)

    @cached_property
    def _trend_last_day(self) -> date:
        current_day = today(self.clusters)
        return min(self.period.last_day or current_day, current_day)

    @cached_property
    def _trend_days(self) -> dict[Cluster, dict[date, Totals]]:
        after_last = self._trend_last_day + ONE_DAY
        first = max(after_last - timedelta(weeks=TREND_WEEKS), EARLIEST_DAY)
        weeks = Period.of_days(first, after_last)
        return {
            cluster: self._sums(cluster, weeks).by(DAY, _TREND_MEASURES)
            for cluster in self._summed_clusters
        }

    @property
    def weeks(self) -> dict[date, Totals]:
        """The weeks up to the end of the period, each by its last day."""
        weeks: dict[date, Totals] = defaultdict(Totals)
        for by_day in self._trend_days.values():
            for day, used in by_day.items():
                weeks_ago = (self._trend_last_day - day).days // 7
                weeks[self._trend_last_day - timedelta(weeks=weeks_ago)].add(used)
        return {last_day: weeks[last_day] for last_day in sorted(weeks)}
