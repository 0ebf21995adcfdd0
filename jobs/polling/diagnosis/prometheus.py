"""Does Prometheus have the exporter's series? If not, which option would find them?"""

from contextlib import closing
from dataclasses import replace

from jobs.models import Cluster
from jobs.polling.findings import Finding, Level
from jobs.polling.session import prometheus_for
from jobs.sources.errors import SourceError
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.presets import PRESETS

SUBJECT = "Prometheus"


def examine_prometheus(cluster: Cluster, timeout_seconds: int) -> Finding:
    impatient = replace(prometheus_for(cluster), timeout_seconds=timeout_seconds)
    with closing(impatient) as prometheus:
        try:
            return _examine_series(cluster, prometheus)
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
    return Finding(Level.OK, SUBJECT, f"{selector} has data.")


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
    fix = "Check that this server scrapes a job exporter."
    return Finding(Level.FAULT, SUBJECT, f"{symptom} No preset does.", fix)


def _job_label(prometheus: Prometheus) -> str:
    return prometheus.job_label or prometheus.preset.job_label


def _labels_of_one(prometheus: Prometheus, selector: str) -> dict[str, str]:
    """Return the labels of one series that matches, or nothing if none does."""
    for labels, _value in prometheus.instant(f"topk(1, last_over_time({selector}[1d]))"):
        return labels
    return {}


def _wrong_option(cluster: Cluster, problem: str, option: str) -> Finding:
    return Finding(Level.FAULT, SUBJECT, problem, f"Run `hpcportal cluster {cluster} {option}`.")


def _names(labels: dict[str, str]) -> str:
    return ", ".join(sorted(set(labels) - {"__name__"}))
