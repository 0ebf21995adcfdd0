"""What a forecast goes by: the request, and the state of the queue at the moment of asking."""

import numpy as np
from numpy.typing import NDArray

from reports.waiting.forecast.timeline import (
    GROUP_STRIDE,
    Before,
    Floats,
    Integers,
    Questions,
    groups_by,
    quantile_of_lines,
)

HOUR = 3600
DAY = 24 * HOUR
LATEST_STARTS = 20
# Nothing that can be unknown is otherwise negative.
UNKNOWN = -1

Inputs = dict[str, Integers | Floats]


def inputs_of(questions: Questions) -> dict[str, NDArray[np.float32]]:
    """Return each input by name, with a value for each question."""
    questions = questions.on_shorter_timeline()
    jobs = questions.timeline
    crowds = {
        "cluster": np.zeros_like(jobs.queue),
        "queue": groups_by(jobs.queue),
        "kind": jobs.kind,
        "own": groups_by(jobs.user),
        "own_kind": groups_by(jobs.user, jobs.kind),
    }
    inputs = _request(questions)
    for crowd, groups in crowds.items():
        for name, values in _state_of_crowd(questions, groups).items():
            inputs[f"{crowd}_{name}"] = values
    inputs["oldest_smaller_seconds"] = _age_of_oldest_smaller_job(questions)
    return {
        name: np.nan_to_num(values, nan=UNKNOWN).astype(np.float32)
        for name, values in inputs.items()
    }


def _request(questions: Questions) -> Inputs:
    jobs = questions.timeline
    rows = questions.rows
    return {
        "waited_seconds": questions.waited_seconds,
        "cores": jobs.cores[rows],
        "gpus": jobs.gpus[rows],
        "memory_mib": jobs.memory_mib[rows],
        "limit_seconds": jobs.limit_seconds[rows],
        "core_seconds": jobs.cores[rows] * jobs.limit_seconds[rows],
        "queue": jobs.queue[rows],
        "qos": jobs.qos[rows],
        "second_of_day": questions.moments % DAY,
        "second_of_week": questions.moments % (7 * DAY),
    }


def _state_of_crowd(questions: Questions, groups: Integers) -> Inputs:
    """Describe the jobs that share a group with the one asked about."""
    jobs = questions.timeline
    arrived = Before(questions, groups, jobs.eligible)
    left = Before(questions, groups, jobs.left_queue)
    started = Before(questions, groups, jobs.start)
    # A job that was cancelled while it waited frees nothing.
    ended = Before(questions, groups, np.maximum(jobs.end, jobs.start))
    cores = jobs.cores * jobs.tasks
    gpus = jobs.gpus * jobs.tasks
    core_seconds = cores * jobs.limit_seconds
    waits = started.latest(jobs.start - jobs.eligible, LATEST_STARTS)
    last_start = started.latest(jobs.start, 1)[:, 0]

    # These are exact where jobs start in order, and fall below zero once a job is overtaken.
    jobs_ahead = arrived.total_up_to_own(jobs.tasks) - left.total(jobs.tasks)
    cores_ahead = arrived.total_up_to_own(cores) - left.total(cores)
    work_ahead = arrived.total_up_to_own(core_seconds) - left.total(core_seconds)
    cores_running = started.total(cores) - ended.total(cores)
    cores_started_lately = started.recent_total(cores, DAY)
    return {
        "jobs_ahead": jobs_ahead,
        "work_ahead": work_ahead,
        "turns_ahead": cores_ahead / (cores_running + jobs.cores[questions.rows] + 1),
        "days_ahead": cores_ahead / (cores_started_lately + 1),
        "cores_needed": cores_running + jobs.cores[questions.rows],
        "gpus_running": started.total(gpus) - ended.total(gpus),
        "last_wait": waits[:, 0],
        "median_wait": quantile_of_lines(waits, 0.5),
        "long_wait": quantile_of_lines(waits, 0.9),
        "since_last_start": questions.moments - last_start,
        "oldest_seconds": _age_of_oldest_in_group(questions, groups),
    }


def _age_of_oldest_in_group(questions: Questions, groups: Integers) -> Integers:
    jobs = questions.timeline
    order = np.argsort(groups, kind="stable")
    # The oldest job that still waits is the first at which this passes the moment.
    last_to_leave = np.maximum.accumulate((groups * GROUP_STRIDE + jobs.left_queue)[order])
    sought = groups[questions.rows] * GROUP_STRIDE + questions.moments
    oldest = order[np.searchsorted(last_to_leave, sought)]
    return questions.moments - jobs.eligible[oldest]


def _age_of_oldest_smaller_job(questions: Questions) -> Integers:
    """A job is unlikely to start while one that is no larger and no longer still waits."""
    jobs = questions.timeline
    ages = np.zeros_like(questions.moments)
    sizes = groups_by(jobs.cores_class, jobs.limit_class)[questions.rows]
    for size in np.unique(sizes):
        of_size = np.flatnonzero(sizes == size)
        example = questions.rows[of_size[0]]
        has_no_more_cores = jobs.cores_class <= jobs.cores_class[example]
        is_no_longer = jobs.limit_class <= jobs.limit_class[example]
        smaller = np.flatnonzero(has_no_more_cores & is_no_longer)
        last_to_leave = np.maximum.accumulate(jobs.left_queue[smaller])
        oldest = smaller[np.searchsorted(last_to_leave, questions.moments[of_size])]
        ages[of_size] = questions.moments[of_size] - jobs.eligible[oldest]
    return ages
