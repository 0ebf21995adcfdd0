"""A question's answer for a reader: its rows, those of the period before, and links to its jobs."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import date, datetime
from functools import cached_property
from typing import Any

from jobs.models import Cluster, User
from jobs.models.programs import Renaming
from jobs.sums.dimensions import ACCOUNT, PROGRAM, USER
from jobs.sums.measures import Measure, Unit
from jobs.sums.time_steps import TimeStep
from reports.coverage.recorded import Coverage
from reports.display.links import url_with
from reports.explore.axes import Axis, Folded
from reports.explore.dimensions import condition_for, condition_for_others, is_label
from reports.explore.measures import counts_ended_runs, is_a_sum, measured_share_of
from reports.explore.question import Question
from reports.notes.conditions import MAX_CHARACTERS, join_conditions
from reports.periods import Period, midnight
from reports.query.questions import CLUSTER, AnyDimension, Row, is_gated, query
from reports.spans import Span
from reports.usage.comparison import earlier_than

# What a reader most likely wants to see of one group.
_NEXT_DIMENSION: dict[AnyDimension, AnyDimension] = {ACCOUNT: USER, USER: PROGRAM, PROGRAM: USER}


class Answer:
    def __init__(
        self, viewer: User, clusters: list[Cluster], period: Period, question: Question
    ) -> None:
        self.viewer = viewer
        self.clusters = clusters
        self.period = period
        self.question = question
        self.coverages = [Coverage(cluster) for cluster in clusters]
        measured_shares = filter(None, map(measured_share_of, question.show))
        show = [*question.show, *measured_shares]
        self.rows = query(viewer, clusters, period, question.by, show, question.condition)

    @property
    def is_only_of_visible_runs(self) -> bool:
        return is_gated(self.viewer, self.question.by, self.question.condition)

    @property
    def clusters_left_out_of_cost(self) -> list[Cluster]:
        if not any(measure.unit is Unit.MONEY for measure in self.question.show):
            return []
        return [cluster for cluster in self.clusters if not cluster.prices.exists()]

    @property
    def awaits_new_programs(self) -> bool:
        if PROGRAM not in self.question.by and PROGRAM.name not in self.question.where:
            return False
        return Renaming.objects.filter(cluster__in=self.clusters).exists()

    @property
    def share_without_program(self) -> float | None:
        """Of the first measure."""
        measure = self.question.show[0]
        if PROGRAM not in self.question.by or not is_a_sum(measure):
            return None
        place = self.question.by.index(PROGRAM)
        unnamed = Row.of((), (row for row in self.rows if not row.values[place])).figure(measure)
        total = Row.of((), self.rows).figure(measure)
        if not (unnamed and total):
            return None
        return unnamed / total

    @cached_property
    def earlier(self) -> tuple[Period, list[Row]] | None:
        """The period before and its rows, if both periods are whole days with all their records."""
        periods = {}
        for coverage in self.coverages:
            if not Span.of(self.period, coverage.cluster).is_whole_days(coverage.cluster):
                return None
            earlier = earlier_than(self.period, coverage)
            if earlier and earlier.is_fair:
                periods[coverage.cluster] = earlier
            elif self._has_records_to_compare(coverage):
                return None
        if not periods:
            return None
        rows = []
        for cluster, earlier in periods.items():
            for row in self.question.rows(self.viewer, [cluster], earlier.period):
                for column, amount in row.totals.items():
                    row.totals[column] = round(amount * earlier.weight)
                rows.append(row)
        longest = max(periods.values(), key=lambda earlier: earlier.period.last_day or date.max)
        return longest.period, rows

    def _has_records_to_compare(self, coverage: Coverage) -> bool:
        """A cluster that was retired long ago is in neither period."""
        previous = self.period.previous()
        return bool(coverage.of_period(self.period) or (previous and coverage.of_period(previous)))

    def jobs_url(self, values: Mapping[Axis, Any], measure: Measure) -> str:
        """Return the address of the jobs behind a figure, or "" if no condition can name them."""
        period = self.period
        cluster_name = self.clusters[0].name if len(self.clusters) == 1 else ""
        conditions = [self.question.where]
        for axis, value in values.items():
            dimension = axis.dimension
            if isinstance(dimension, TimeStep):
                period = _part_of(period, value, value + dimension.length)
            elif dimension is CLUSTER:
                cluster_name = value
            elif value is Folded.OTHERS:
                conditions.append(condition_for_others(dimension, axis.kept))
            else:
                conditions.append(condition_for(dimension, value))
        where = join_conditions(conditions)
        if len(where) > MAX_CHARACTERS:
            return ""
        ended = "1" if counts_ended_runs(measure) else ""
        return url_with("jobs", where=where, cluster=cluster_name, period=period, ended=ended)

    def closer_look(self, dimension: AnyDimension, value: Any) -> Question | None:
        """Return the same question about one group alone, such as a department by account."""
        if value is Folded.OTHERS or isinstance(dimension, TimeStep):
            return None
        next_dimension = ACCOUNT if is_label(dimension) else _NEXT_DIMENSION.get(dimension)
        if next_dimension is None or next_dimension in self.question.by:
            return None
        by = tuple(next_dimension if each is dimension else each for each in self.question.by)
        where = join_conditions([self.question.where, condition_for(dimension, value)])
        return replace(self.question, by=by, where=where)


def _part_of(period: Period, first_day: date, after_last: date) -> Period:
    starts = [midnight(first_day), period.start]
    ends = [midnight(after_last), period.end]
    start = max(filter(None, starts), key=_on_the_clock)
    end = min(filter(None, ends), key=_on_the_clock)
    if _on_the_clock(start) >= _on_the_clock(end):
        # An edge with an offset of its own can lie on another day than it does on the cluster.
        return Period.of_days(first_day, after_last)
    return Period(start, end)


def _on_the_clock(moment: datetime) -> datetime:
    return moment.replace(tzinfo=None)
