"""The one function that forecasts a wait, for the pages and for a replay alike."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reports.waiting.forecast.timeline import (
    Before,
    Floats,
    Forecasts,
    Integers,
    Questions,
    from_scale,
    groups_by,
    quantile_of_lines,
    to_scale,
)
from reports.waiting.forecast.trees import Trees
from reports.waiting.recent import MIN_RUNS

# A job counts as new for this long, since a poll never sees one at the second of its arrival.
NEW_SECONDS = 120
LATEST_WAITS = 50


@dataclass(frozen=True)
class BoundCorrection:
    """How far the trees' bounds must move, on the scale of `to_scale`, to have held lately."""

    for_new_jobs: float = 0
    for_waiting_jobs: float = 0


@dataclass(frozen=True)
class Forecaster:
    # There are none while the cluster has little history.
    trees: Trees | None
    stretch: BoundCorrection

    @property
    def is_rough(self) -> bool:
        return self.trees is None

    def forecast(self, asked: Questions) -> Forecasts:
        if not len(asked.rows):
            return Forecasts.unanswered(0)
        if self.trees is None:
            return _from_latest_waits(asked)
        found = self.trees.forecast(asked)
        is_new = asked.waited_seconds < NEW_SECONDS
        stretch = np.where(is_new, self.stretch.for_new_jobs, self.stretch.for_waiting_jobs)
        bound_seconds = from_scale(to_scale(found.bound_seconds) + stretch)
        return Forecasts(found.median_seconds, np.maximum(bound_seconds, found.median_seconds))


def _from_latest_waits(asked: Questions) -> Forecasts:
    """Go by similar jobs where there are enough, and otherwise by the whole queue."""
    asked = asked.on_shorter_timeline()
    waited = asked.waited_seconds
    of_kind = _latest_waits(asked, asked.timeline.kind)
    of_queue = _latest_waits(asked, groups_by(asked.timeline.queue))
    found = Forecasts.unanswered(len(asked.rows))
    for waits in (of_kind, of_queue):
        # A wait that was over by this job's age says nothing about the rest of this one.
        seconds_left = waits - waited[:, np.newaxis]
        seconds_left[seconds_left < 0] = np.nan
        places = np.flatnonzero(np.isnan(found.median_seconds) & _has_enough(seconds_left))
        lines = seconds_left[places]
        found.fill(places, Forecasts(quantile_of_lines(lines, 0.5), quantile_of_lines(lines, 0.9)))

    # A job that has outlasted nearly all of those could be at any point of its wait. Then it is
    # past halfway one time in two, and past the first tenth nine times in ten.
    places = np.flatnonzero(np.isnan(found.median_seconds) & _has_enough(of_queue))
    ages = waited[places].astype(np.float64)
    found.fill(places, Forecasts(median_seconds=ages, bound_seconds=9 * ages))
    return found


def _latest_waits(asked: Questions, groups: Integers) -> Floats:
    jobs = asked.timeline
    started = Before(asked, groups, jobs.start)
    return started.latest(jobs.start - jobs.eligible, LATEST_WAITS)


def _has_enough(lines: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.count_nonzero(~np.isnan(lines), axis=1) >= MIN_RUNS)
