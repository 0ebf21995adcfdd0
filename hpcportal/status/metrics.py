"""The portal's own metrics, read from the polls' records so that every web host gives the same."""

from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from jobs import present
from jobs.polling import schedule

LABELS = ["cluster", "source"]


class PollCollector(Collector):
    def collect(self) -> Iterator[Metric]:
        lag = GaugeMetricFamily(
            "hpcportal_poll_lag_seconds", "Time since the last good poll.", labels=LABELS
        )
        failures = GaugeMetricFamily(
            "hpcportal_poll_failures", "Failed polls in a row.", labels=LABELS
        )
        refused = CounterMetricFamily(
            "hpcportal_poll_refused_records_total", "Records that could not be read.", labels=LABELS
        )
        now = present.now()
        for poll in schedule.all_polls():
            if not poll.is_on:
                continue
            labels = [str(poll.cluster or ""), poll.source]
            if poll.succeeded_at:
                lag.add_metric(labels, now - poll.succeeded_at)
            failures.add_metric(labels, poll.failures)
            refused.add_metric(labels, poll.refused)
        yield from (lag, failures, refused)
