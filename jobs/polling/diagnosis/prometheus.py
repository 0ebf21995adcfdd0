"""Does Prometheus have the exporter's series? If not, which option would find them?"""

from contextlib import closing
from dataclasses import replace

from jobs import present
from jobs.models import Cluster, JobQuerySet
from jobs.polling.findings import Finding, Level
from jobs.polling.session import prometheus_for
from jobs.sources.errors import SourceError
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.errors import IncompleteAnswerError, QueryRefusedError
from jobs.sources.prometheus.presets import PRESETS
from jobs.sources.records import State

SUBJECT = "Prometheus"
DAY_SECONDS = 86400
# The series of a running job are given this long to arrive.
MIN_SILENT_SECONDS = 600
MIN_SILENT_SCRAPES = 4


def examine_prometheus(cluster: Cluster, timeout_seconds: int) -> Finding:
    impatient = replace(prometheus_for(cluster), timeout_seconds=timeout_seconds)
    with closing(impatient) as prometheus:
        try:
            return _examine_series(cluster, prometheus)
        except (QueryRefusedError, IncompleteAnswerError) as error:
            # A poll that asks nothing about jobs still succeeds, so it must not clear this.
            return Finding.of_error(SUBJECT, error)
        except SourceError as error:
            return Finding.of_error(SUBJECT, error, source="metrics")


def _examine_series(cluster: Cluster, prometheus: Prometheus) -> Finding:
    matchers = [prometheus.site_selector, f'{_job_label(prometheus)}!=""']
    selector = f"{prometheus.preset.telltale}{{{','.join(filter(None, matchers))}}}"
    labels = _labels_of_one(prometheus, selector)
    if not labels:
        return _why_nothing(cluster, prometheus, f"{selector} finds nothing in the last day.")
    if prometheus.node_label not in labels:
        problem = f"{selector} has no label {prometheus.node_label}; it has {_names(labels)}."
        return _wrong_option(cluster, problem, "--node-label NAME")
    return _examine_latest(cluster, prometheus, selector)


def _examine_latest(cluster: Cluster, prometheus: Prometheus, selector: str) -> Finding:
    """While jobs run, yesterday's series do not show that today's arrive."""
    seconds = max(MIN_SILENT_SECONDS, MIN_SILENT_SCRAPES * prometheus.scrape_seconds)
    since = present.now() - seconds
    # Half of the window is enough, as a job is only confirmed when accounting is polled.
    ran = _with_series(cluster, prometheus).filter(
        start__lte=since, until__gte=since + seconds // 2
    )
    if ran.exists() and not _labels_of_one(prometheus, selector, seconds):
        problem = f"{selector} has had no data for {seconds // 60} minutes, although jobs ran."
        fix = "Check that the exporters are running, and that this server still scrapes them."
        return Finding(Level.FAULT, SUBJECT, problem, fix)
    return Finding(Level.OK, SUBJECT, f"{selector} has data.")


def _with_series(cluster: Cluster, prometheus: Prometheus) -> JobQuerySet:
    """Return the runs that the exporter should have seen."""
    runs = cluster.jobs.filter(start__isnull=False).exclude(state=State.SUSPENDED)
    if prometheus.preset.cpu_counters:
        return runs
    return runs.filter(gpus__gt=0)


def _why_nothing(cluster: Cluster, prometheus: Prometheus, symptom: str) -> Finding:
    metric = prometheus.preset.telltale
    job_label = _job_label(prometheus)
    any_labels = _labels_of_one(prometheus, metric)
    if not any_labels:
        return _which_exporter(cluster, prometheus, symptom)
    labels = _labels_of_one(prometheus, f'{metric}{{{job_label}!=""}}')
    if not labels:
        problem = f"{symptom} {metric} has no label {job_label}; it has {_names(any_labels)}."
        return _wrong_option(cluster, problem, "--job-label NAME")
    options = [f"--label {name}={labels.get(name, '')}" for name in prometheus.site_labels]
    problem = f"{symptom} The series are there, with other labels."
    return _wrong_option(cluster, problem, " ".join(options))


def _which_exporter(cluster: Cluster, prometheus: Prometheus, symptom: str) -> Finding:
    for name, preset in PRESETS.items():
        if _labels_of_one(prometheus, f'{preset.telltale}{{{preset.job_label}!=""}}'):
            problem = f"{symptom} The server has {preset.telltale}, of the {name} preset."
            return _wrong_option(cluster, problem, f"--exporter {name}")
    runs = _with_series(cluster, prometheus)
    if runs.exists() and not runs.filter(until__gte=present.now() - DAY_SECONDS).exists():
        fix = "Run a job, and try again."
        return Finding(Level.UNKNOWN, SUBJECT, f"{symptom} No job ran that it would show.", fix)
    fix = "Check that this server scrapes a job exporter."
    return Finding(Level.FAULT, SUBJECT, f"{symptom} No preset does.", fix)


def _job_label(prometheus: Prometheus) -> str:
    return prometheus.job_label or prometheus.preset.job_label


def _labels_of_one(
    prometheus: Prometheus, selector: str, seconds: int = DAY_SECONDS
) -> dict[str, str]:
    """Return the labels of one series that matches, or nothing if none does."""
    for labels, _value in prometheus.instant(f"topk(1, last_over_time({selector}[{seconds}s]))"):
        return labels
    return {}


def _wrong_option(cluster: Cluster, problem: str, option: str) -> Finding:
    return Finding(Level.FAULT, SUBJECT, problem, f"Run `hpcportal cluster {cluster} {option}`.")


def _names(labels: dict[str, str]) -> str:
    return ", ".join(sorted(set(labels) - {"__name__"}))
