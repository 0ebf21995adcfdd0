"""Summaries from Prometheus, stored so that they outlive its retention."""

import hashlib
from contextlib import closing
from dataclasses import replace

from django.db.models import QuerySet

from jobs.models import Job, PrometheusStatus
from jobs.polling.session import Session, prometheus_for
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.summaries import Answer, summarise
from jobs.sources.records import UNFINISHED, Run
from jobs.sources.summary import LastHour, Summary
from jobs.storing.runs import revise_runs, runs_of

MAX_RUNS_PER_POLL = 10_000
RUNS_PER_WRITE = 200
# Remote storage can lag, so an empty or partial answer is not final until this long after the end.
RETRY_SECONDS = 900
# A shorter run has too few samples, and an ended run's last samples take this long to arrive.
MIN_SCRAPES = 2
DAY = 86400


def poll_metrics(session: Session) -> str:
    """Summarise the runs that have ended."""
    cluster = session.cluster
    retained_since = session.now - cluster.retention_days * DAY
    _ask_again_if_settings_changed(session, retained_since)
    due = cluster.jobs.filter(prometheus_status=PrometheusStatus.DUE)
    due.filter(until__lt=retained_since).update(prometheus_status=PrometheusStatus.EXPIRED)
    settled_before = session.now - MIN_SCRAPES * cluster.scrape_seconds
    return _summarise(session, due.ended().filter(until__lte=settled_before))


def poll_running(session: Session) -> str:
    """Refresh the runs that are still going."""
    due = session.cluster.jobs.filter(prometheus_status=PrometheusStatus.DUE)
    return _summarise(session, due.unfinished())


def _ask_again_if_settings_changed(session: Session, retained_since: int) -> None:
    """New settings may find what the old ones missed."""
    cluster = session.cluster
    settings = repr(prometheus_for(cluster)) + str(cluster.retention_days)
    fingerprint = hashlib.sha256(settings.encode()).hexdigest()[:16]
    if session.poll.cursor.get("settings") == fingerprint:
        return
    retained = cluster.jobs.filter(until__gte=retained_since, start__isnull=False)
    missed = retained.exclude(prometheus_status=PrometheusStatus.DONE)
    missed.update(prometheus_status=PrometheusStatus.DUE)
    session.move_cursor(settings=fingerprint)


def _summarise(session: Session, jobs: QuerySet[Job]) -> str:
    pks = list(jobs.order_by("-until").values_list("pk", flat=True)[:MAX_RUNS_PER_POLL])
    with closing(prometheus_for(session.cluster)) as prometheus:
        for first in range(0, len(pks), RUNS_PER_WRITE):
            _summarise_and_store(session, prometheus, pks[first : first + RUNS_PER_WRITE])
        if not prometheus.requests_made:
            # A good poll is taken to show that the server answers, so it must have been asked.
            prometheus.instant("vector(1)")
    return f"{len(pks):,} runs in {prometheus.requests_made:,} requests"


def _summarise_and_store(session: Session, prometheus: Prometheus, pks: list[int]) -> None:
    def is_short(run: Run) -> bool:
        return (run.elapsed_seconds or 0) < MIN_SCRAPES * prometheus.scrape_seconds

    runs = [run for run, _ in runs_of(Job.objects.filter(pk__in=pks)) if not is_short(run)]
    answers = {
        (run.key, run.state): answer
        for run, answer in zip(runs, summarise(prometheus, runs), strict=True)
    }
    if any(answer.was_refused for answer in answers.values()):
        session.warn("Prometheus refused the queries about some runs as too large or too slow.")

    def with_answer(run: Run) -> Run:
        if is_short(run):
            return replace(run, prometheus_status=PrometheusStatus.SHORT.value)
        answer = answers.get((run.key, run.state))
        if answer is None:
            # It ended while Prometheus was being asked, and is still due.
            return replace(run)
        return replace(
            run,
            prometheus_json=_json_to_keep(run, answer.summary),
            prometheus_status=_status(run, answer, prometheus, session.now).value,
        )

    revise_runs(session.cluster, pks, with_answer)


def _json_to_keep(run: Run, summary: Summary) -> str:
    if summary.has_data or summary.last_hour != LastHour():
        return summary.to_json()
    if not run.prometheus_json:
        return ""
    # An empty answer blanks no known figure, but the last hour is no longer known.
    earlier = Summary.from_json(run.prometheus_json)
    if earlier.partial_seconds is not None:
        earlier.stall = None
    return replace(earlier, last_hour=LastHour()).to_json()


def _status(run: Run, answer: Answer, prometheus: Prometheus, now: int) -> PrometheusStatus:
    if answer.was_refused:
        return PrometheusStatus.REFUSED
    summary = answer.summary
    lacks_nodes = bool(prometheus.preset.cpu_counters) and len(summary.nodes) < (run.nodes or 1)
    lacks_gpus = len(summary.gpus) < (run.gpus or 0)
    has_just_ended = run.state not in UNFINISHED and now - run.until < RETRY_SECONDS
    if has_just_ended and (lacks_nodes or lacks_gpus):
        return PrometheusStatus.DUE
    return PrometheusStatus.DONE if summary.has_data else PrometheusStatus.EMPTY
