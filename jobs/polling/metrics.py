"""Summaries from Prometheus, stored so that they outlive its retention."""

import hashlib
from contextlib import closing
from dataclasses import replace

from django.db.models import QuerySet

from jobs.models import Job, PrometheusStatus
from jobs.polling.session import Session, prometheus_for
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.summaries import MAX_RUNS_PER_QUERY, summarise
from jobs.sources.records import UNFINISHED, Run
from jobs.sources.summary import Summary
from jobs.storing.runs import revise_runs, runs_of

MAX_RUNS_PER_POLL = 10_000
# Remote storage can lag, so an empty or partial answer is not final until this long after the end.
RETRY_SECONDS = 900


def poll_metrics(session: Session) -> str:
    """Summarise the runs that have ended."""
    cluster = session.cluster
    retained_since = session.now - cluster.retention_days * 86400
    settings = repr(prometheus_for(cluster)) + str(cluster.retention_days)
    fingerprint = hashlib.sha256(settings.encode()).hexdigest()[:16]
    if session.poll.cursor.get("settings") != fingerprint:
        # New settings may find what the old ones missed.
        recent = cluster.jobs.filter(until__gte=retained_since, start__isnull=False)
        recent.exclude(prometheus_status=PrometheusStatus.DONE).update(
            prometheus_status=PrometheusStatus.DUE
        )
        session.move_cursor(settings=fingerprint)
    due = cluster.jobs.filter(prometheus_status=PrometheusStatus.DUE)
    due.filter(until__lt=retained_since).update(prometheus_status=PrometheusStatus.EXPIRED)
    ended = due.ended()
    return _summarise(session, ended.filter(until__lte=session.now - 2 * cluster.scrape_seconds))


def poll_running(session: Session) -> str:
    """Refresh the runs that are still going."""
    return _summarise(
        session,
        session.cluster.jobs.filter(
            prometheus_status=PrometheusStatus.DUE, state__in=list(UNFINISHED)
        ),
    )


def _summarise(session: Session, jobs: QuerySet[Job]) -> str:
    pks = list(jobs.order_by("-until").values_list("pk", flat=True)[:MAX_RUNS_PER_POLL])
    step = 4 * MAX_RUNS_PER_QUERY
    with closing(prometheus_for(session.cluster)) as prometheus:
        for first in range(0, len(pks), step):
            _summarise_batch(session, prometheus, pks[first : first + step])
    return f"{len(pks):,} runs in {prometheus.requests_made:,} requests"


def _summarise_batch(session: Session, prometheus: Prometheus, pks: list[int]) -> None:
    def key(run: Run) -> tuple[object, ...]:
        return *run.key, run.state in UNFINISHED

    def is_short(run: Run) -> bool:
        return (run.elapsed_seconds or 0) < 2 * prometheus.scrape_seconds

    runs = [run for run, _ in runs_of(Job.objects.filter(pk__in=pks)) if not is_short(run)]
    answers = dict(zip(map(key, runs), summarise(prometheus, runs), strict=True))

    def with_answer(run: Run) -> Run:
        if is_short(run):
            return replace(run, prometheus_status=PrometheusStatus.SHORT.value)
        if key(run) not in answers:
            return replace(run)  # it ended while Prometheus was being asked, and is still due
        summary = answers[key(run)]
        status = _status(run, summary, prometheus, session.now)
        has_data = summary is not None and bool(summary.nodes or summary.gpus)
        text = summary.to_json() if summary and has_data else run.prometheus_json
        return replace(run, prometheus_json=text, prometheus_status=status.value)

    revise_runs(session.cluster, pks, with_answer)


def _status(
    run: Run, summary: Summary | None, prometheus: Prometheus, now: int
) -> PrometheusStatus:
    if summary is None:
        return PrometheusStatus.REFUSED
    nodes_expected = (run.nodes or 1) if prometheus.preset.cpu_counters else 0
    is_partial = len(summary.nodes) < nodes_expected or len(summary.gpus) < (run.gpus or 0)
    if is_partial and run.state not in UNFINISHED and now - run.until < RETRY_SECONDS:
        return PrometheusStatus.DUE
    return PrometheusStatus.DONE if summary.nodes or summary.gpus else PrometheusStatus.EMPTY
