"""Keeps a cluster's forecaster in the database, and looks back at how it did."""

import math
from dataclasses import asdict

import numpy as np
from django.db import transaction

from jobs.models import Cluster
from reports.models.forecasts import FittedTrees, ForecastReview
from reports.waiting.forecast.forecaster import BoundCorrection, Forecaster
from reports.waiting.forecast.history import QueueHistory
from reports.waiting.forecast.learning import (
    MAX_RUNS_READ,
    REVIEW_SECONDS,
    TRAINING_SECONDS,
    Learner,
)
from reports.waiting.forecast.timeline import to_scale
from reports.waiting.forecast.trees import Trees
from reports.waiting.outlook import Accuracy

# Raise this whenever the inputs or the settings change, so that stored trees are not used.
METHOD_VERSION = 2
# A larger change in the number of past runs means that history has been loaded or removed.
MAX_CHANGE_IN_RUNS = 0.1
MIN_JOBS_JUDGED = 50


def current_forecaster(history: QueueHistory, now: int) -> Forecaster:
    """Return the stored forecaster, after bringing it up to date if that is due."""
    cluster = history.cluster
    review = ForecastReview.objects.filter(cluster=cluster).first()
    if review is None or _is_outdated(review, cluster):
        learner = Learner(history)
        review = _review_and_store(learner, now)
    else:
        learner = Learner(history, _stored_trees(cluster))
        if review.review_time != learner.last_review(now):
            review = _review_and_store(learner, now)
    return Forecaster(learner.trees_in_use_at(now), BoundCorrection(**review.bound_correction))


def _is_outdated(review: ForecastReview, cluster: Cluster) -> bool:
    runs_known = _runs_known(cluster, review.review_time)
    has_same_history = math.isclose(runs_known, review.runs_known, rel_tol=MAX_CHANGE_IN_RUNS)
    return review.method_version != METHOD_VERSION or not has_same_history


def _runs_known(cluster: Cluster, moment: int) -> int:
    runs = cluster.jobs.filter(until__gte=moment - TRAINING_SECONDS, submit__lt=moment)
    return runs[:MAX_RUNS_READ].count()


def _stored_trees(cluster: Cluster) -> dict[int, Trees | None]:
    return {
        row.fit_time: Trees.from_json(row.trees_json) if row.trees_json else None
        for row in FittedTrees.objects.filter(cluster=cluster)
    }


def _review_and_store(learner: Learner, now: int) -> ForecastReview:
    cluster = learner.history.cluster
    review_time = learner.last_review(now)
    accuracy = _accuracy(learner, review_time)
    review = ForecastReview(
        cluster=cluster,
        review_time=review_time,
        method_version=METHOD_VERSION,
        runs_known=_runs_known(cluster, review_time),
        bound_correction=asdict(learner.forecaster_at(now).bound_correction),
        accuracy=asdict(accuracy) if accuracy else None,
    )
    # Judging the last interval takes the corrections of its time, and those take earlier trees.
    needed_since = review_time - 2 * learner.fit_interval(now) - REVIEW_SECONDS
    kept = [
        FittedTrees(cluster=cluster, fit_time=fit_time, trees_json=trees.to_json() if trees else "")
        for fit_time, trees in learner.trees_at.items()
        if fit_time >= needed_since
    ]
    with transaction.atomic():
        FittedTrees.objects.filter(cluster=cluster).delete()
        FittedTrees.objects.bulk_create(kept)
        review.save()
    return review


def _accuracy(learner: Learner, before: int) -> Accuracy | None:
    """Replay the latest arrivals. One that still waits counts once it has passed its bound."""
    examples = learner.examples_before(before, learner.fit_interval(before))
    arrivals = np.flatnonzero(examples.is_on_arrival)
    questions = examples.questions.only(arrivals)
    forecasts = learner.replay(questions)
    has_run_out = questions.moments + forecasts.bound_seconds < before
    if np.count_nonzero(has_run_out) < MIN_JOBS_JUDGED:
        return None
    waits = examples.seconds_left[arrivals][has_run_out]
    errors = to_scale(waits) - to_scale(forecasts.median_seconds[has_run_out])
    return Accuracy(
        since=int(questions.moments.min()),
        before=before,
        jobs=len(waits),
        share_within_factor_of_two=float(np.mean(np.abs(errors) < math.log(2))),
        # No page gives a bound of less than a minute.
        share_within_bound=float(
            np.mean(waits <= np.maximum(forecasts.bound_seconds[has_run_out], 60))
        ),
    )
