"""The days or months along a chart's time axis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date

from jobs.sums.time_steps import DAY, MONTH
from reports.coverage.recorded import Coverage
from reports.periods import Period
from reports.query.totals import Totals
from reports.spans import Span

MAX_DAILY_STEPS = 190
# A file's last record comes a little before the end of its last day.
_END_SLACK_SECONDS = 3600


@dataclass(frozen=True)
class ChartStep:
    first_day: date
    # The part of it that is inside the period and has been recorded.
    known: Span
    is_drawn: bool


class Steps:
    """A step that is not over, or is partly unknown, would look like a fall in use.

    So it is left blank, unless no step is whole.
    """

    def __init__(self, coverage: Coverage, period: Period) -> None:
        cluster = coverage.cluster
        covered = coverage.of_period(period)
        extent = Span(covered[0].since, covered[-1].before) if covered else Span(0, 0)
        first_days = extent.days(cluster)
        self.step = DAY
        if len(first_days) > MAX_DAILY_STEPS:
            first_days = sorted({day.replace(day=1) for day in first_days})
            self.step = MONTH

        spans = {day: Span.of_days(day, day + self.step.length, cluster) for day in first_days}
        whole_days = {day for day, span in spans.items() if _is_whole(span, extent, coverage)}
        self.all = [
            ChartStep(day, span.overlap(extent), is_drawn=day in whole_days or not whole_days)
            for day, span in spans.items()
        ]

    @property
    def unit(self) -> str:
        return self.step.name

    @property
    def days(self) -> list[date]:
        return [step.first_day for step in self.all]

    @property
    def note(self) -> str:
        if all(step.is_drawn for step in self.all):
            return ""
        return f"A {self.unit} that is not over, or only partly known, is left blank."

    def line(self, value_at: Callable[[ChartStep], float | None]) -> list[float | None]:
        return [value_at(step) if step.is_drawn else None for step in self.all]

    def line_of_sums(
        self, by_step: Mapping[date, Totals], figure: Callable[[Totals], float | None]
    ) -> list[float | None]:
        return self.line(lambda step: figure(by_step.get(step.first_day, Totals())))


def _is_whole(span: Span, extent: Span, coverage: Coverage) -> bool:
    is_in_period = span.overlap(extent) == span
    is_over = span.before <= coverage.confirmed_until + _END_SLACK_SECONDS
    return is_in_period and is_over and coverage.has_all_of(span)
