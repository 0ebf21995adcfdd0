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
# The jobs that are waiting are more often caught in a burst or an outage than those that the trees
# learnt from, so their bounds are widened.
WIDENING_ONCE_WAITING = 1.5


@dataclass(frozen=True)
class BoundCorrection:
    """How far the trees' bounds must move, on the scale of `to_scale`, to have held lately."""

    for_new_jobs: float = 0
    for_waiting_jobs: float = 0


@dataclass(frozen=True)
class Forecaster:
    # There are none while the cluster has little history.
    trees: Trees | None
    bound_correction: BoundCorrection

    @property
    def is_rough(self) -> bool:
        return self.trees is None

    def forecast(self, questions: Questions) -> Forecasts:
        if not len(questions.rows):
            return Forecasts.unanswered(0)
        if self.trees is None:
            return _from_latest_waits(questions)
        found = self.trees.forecast(questions)
        is_new = questions.waited_seconds < NEW_SECONDS
        bound_correction = np.where(
            is_new, self.bound_correction.for_new_jobs, self.bound_correction.for_waiting_jobs
        )
        bound_seconds = from_scale(to_scale(found.bound_seconds) + bound_correction)
        bound_seconds[~is_new] *= WIDENING_ONCE_WAITING
        return Forecasts(found.median_seconds, np.maximum(bound_seconds, found.median_seconds))


def _from_latest_waits(questions: Questions) -> Forecasts:
    """Go by similar jobs where there are enough, and otherwise by the whole queue."""
    questions = questions.on_shorter_timeline()
    waited = questions.waited_seconds
    of_kind = _latest_waits(questions, questions.timeline.kind)
    of_queue = _latest_waits(questions, groups_by(questions.timeline.queue))
    found = Forecasts.unanswered(len(questions.rows))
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


def _latest_waits(questions: Questions, groups: Integers) -> Floats:
    jobs = questions.timeline
    started = Before(questions, groups, jobs.start)
    return started.latest(jobs.start - jobs.eligible, LATEST_WAITS)


def _has_enough(lines: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.count_nonzero(~np.isnan(lines), axis=1) >= MIN_RUNS)
