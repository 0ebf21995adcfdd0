"""Makes the forecaster of any moment, from what was known before that moment.

Trees are fitted, and their bounds corrected, at set times. So the periodic work and a replay of any
period arrive at the same forecaster.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from reports.waiting.forecast.examples import Examples, examples_known_at
from reports.waiting.forecast.forecaster import BoundCorrection, Forecaster
from reports.waiting.forecast.history import QueueHistory
from reports.waiting.forecast.inputs import DAY, HOUR
from reports.waiting.forecast.timeline import Floats, Forecasts, Questions, to_scale
from reports.waiting.forecast.trees import Trees

TRAINING_SECONDS = 90 * DAY
# Fitting and reviewing read no more runs than this.
MAX_RUNS_READ = 200_000
MIN_JOBS_TO_FIT = 200
# A young cluster is fitted more often, until its history is a few intervals long.
FIT_INTERVALS_SECONDS = (7 * DAY, DAY, 6 * HOUR, HOUR)
INTERVALS_OF_HISTORY = 4

# The bound is corrected from its misses over this time, or over a few intervals if that is less.
REVIEW_SECONDS = 14 * DAY
INTERVALS_REVIEWED = 4
MIN_FORECASTS_REVIEWED = 50
LEAST_CORRECTION = -0.5
MOST_CORRECTION = 2.0


@dataclass
class Learner:
    history: QueueHistory
    # By the time of fitting. None says that there was too little to learn from.
    trees_at: dict[int, Trees | None] = field(default_factory=dict)

    def fit_interval(self, moment: int) -> int:
        for interval in FIT_INTERVALS_SECONDS:
            history_seconds = moment - moment % interval - self.history.first_submit
            if history_seconds >= INTERVALS_OF_HISTORY * interval:
                return interval
        return FIT_INTERVALS_SECONDS[-1]

    def last_fit(self, moment: int) -> int:
        return moment - moment % self.fit_interval(moment)

    def last_review(self, moment: int) -> int:
        return moment - moment % min(self.fit_interval(moment), DAY)

    def trees_in_use_at(self, moment: int) -> Trees | None:
        return self._trees(self.last_fit(moment))

    def forecaster_at(self, moment: int) -> Forecaster:
        trees = self.trees_in_use_at(moment)
        if trees is None:
            return Forecaster(None, BoundCorrection())
        return Forecaster(trees, self._bound_correction(self.last_review(moment)))

    def replay(self, questions: Questions) -> Forecasts:
        """Answer each question as it would have been answered at its own moment."""
        return _answer_by_time(questions, self.last_review, self.forecaster_at)

    def examples_before(self, moment: int, seconds: int) -> Examples:
        since = self.history.reach_back(moment, seconds, MAX_RUNS_READ)
        return examples_known_at(self.history.timeline(since), moment, since)

    def _trees(self, fit_time: int) -> Trees | None:
        if fit_time not in self.trees_at:
            self.trees_at[fit_time] = self._fit(fit_time)
        return self.trees_at[fit_time]

    def _fit(self, fit_time: int) -> Trees | None:
        examples = self.examples_before(fit_time, TRAINING_SECONDS)
        if np.count_nonzero(examples.is_on_arrival) < MIN_JOBS_TO_FIT:
            return None
        return Trees.fit(examples)

    def _bound_correction(self, review_time: int) -> BoundCorrection:
        interval = self.fit_interval(review_time)
        seconds = min(INTERVALS_REVIEWED * interval, REVIEW_SECONDS)
        examples = self.examples_before(review_time, seconds)
        forecasts = _answer_by_time(
            examples.questions, lambda moment: moment - moment % interval, self._uncorrected
        )
        misses = to_scale(examples.seconds_left) - to_scale(forecasts.bound_seconds)
        # Judging a bound before it has run out would count the short waits and not the long ones.
        has_run_out = examples.questions.moments + forecasts.bound_seconds < review_time
        return BoundCorrection(
            for_new_jobs=_correction_to_cover(misses[has_run_out & examples.is_on_arrival]),
            for_waiting_jobs=_correction_to_cover(misses[has_run_out & ~examples.is_on_arrival]),
        )

    def _uncorrected(self, fit_time: int) -> Forecaster:
        return Forecaster(self._trees(fit_time), BoundCorrection())


def _correction_to_cover(misses: Floats) -> float:
    if len(misses) < MIN_FORECASTS_REVIEWED:
        return 0
    return float(np.clip(np.quantile(misses, 0.9), LEAST_CORRECTION, MOST_CORRECTION))


def _answer_by_time(
    questions: Questions, time_of: Callable[[int], int], forecaster_of: Callable[[int], Forecaster]
) -> Forecasts:
    """Give each question to the forecaster of the set time that came last before it."""
    found = Forecasts.unanswered(len(questions.rows))
    times = np.array([time_of(moment) for moment in questions.moments.tolist()])
    for time in np.unique(times).tolist():
        places = np.flatnonzero(times == time)
        found.fill(places, forecaster_of(time).forecast(questions.only(places)))
    return found
