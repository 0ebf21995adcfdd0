"""What there is to learn from at a given moment: past questions, and their answers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from reports.waiting.forecast.inputs import DAY, HOUR
from reports.waiting.forecast.timeline import Integers, Questions, Timeline

MAX_JOBS = 15_000
MAX_LATER_QUESTIONS = 7_500
# A job is asked about on arrival, and again at about each of these ages if it was still waiting.
AGES_SECONDS = (300, HOUR // 2, 3 * HOUR, 12 * HOUR, 2 * DAY, 7 * DAY)


@dataclass(frozen=True)
class Examples:
    questions: Questions
    seconds_left: Integers

    @property
    def is_on_arrival(self) -> NDArray[np.bool_]:
        return np.asarray(self.questions.waited_seconds == 0)


def examples_known_at(timeline: Timeline, moment: int, since: int) -> Examples:
    rows = timeline.rows_eligible(since, moment)
    was_cancelled = timeline.left_queue[rows] < np.minimum(timeline.start[rows], moment)
    rows = rows[~was_cancelled]
    rows = rows[_evenly_spread(len(rows), MAX_JOBS)]
    later = _later_questions(timeline, rows, moment)
    questions = Questions(
        timeline,
        rows=np.concatenate([rows, later.rows]),
        moments=np.concatenate([timeline.eligible[rows], later.moments]),
    )
    start = timeline.start[questions.rows]
    # Leaving out the jobs that still wait would leave out the longest waits. They are taken to be
    # halfway through.
    age_seconds = moment - timeline.eligible[questions.rows]
    likely_start = np.where(start < moment, start, moment + age_seconds)
    return Examples(questions, seconds_left=likely_start - questions.moments)


def _later_questions(timeline: Timeline, rows: Integers, moment: int) -> Questions:
    spread = np.random.default_rng(seed=0).uniform(0.4, 2.5, len(rows) * len(AGES_SECONDS))
    ages = (np.tile(AGES_SECONDS, len(rows)) * spread).astype(np.int64)
    rows = np.repeat(rows, len(AGES_SECONDS))
    moments = timeline.eligible[rows] + ages
    still_waiting = np.flatnonzero(moments < np.minimum(timeline.start[rows], moment))
    kept = still_waiting[_evenly_spread(len(still_waiting), MAX_LATER_QUESTIONS)]
    return Questions(timeline, rows[kept], moments[kept])


def _evenly_spread(count: int, at_most: int) -> Integers:
    """Return places in a list of `count` things."""
    kept = min(count, at_most)
    return np.arange(kept) * count // max(kept, 1)
