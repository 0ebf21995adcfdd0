"""What a poll function is given: its cluster, its cursor and the way to the scheduler."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import F

from jobs.models import Cluster, Poll
from jobs.sources import present
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.records import Record, Refusal
from jobs.sources.slurm.client import Slurm
from jobs.storing.loading import load
from jobs.storing.runs import Counts


def slurm_for(cluster: Cluster) -> Slurm:
    return Slurm(
        cluster.ssh, cluster.slurm_conf, cluster.slurm_cluster, settings.COMMAND_TIMEOUT_SECONDS
    )


def prometheus_for(cluster: Cluster) -> Prometheus:
    return Prometheus(
        url=cluster.prometheus_url,
        exporter=cluster.exporter,
        site_labels=cluster.prometheus_labels,
        job_label=cluster.job_label,
        node_label=cluster.node_label,
        scrape_seconds=cluster.scrape_seconds,
        headers_file=cluster.prometheus_headers_file,
        basic_auth_file=cluster.prometheus_basic_auth_file,
        token_file=cluster.prometheus_token_file,
        ca_file=cluster.prometheus_ca_file,
    )


@dataclass
class Session:
    cluster: Cluster
    poll: Poll

    def __post_init__(self) -> None:
        self.now, self.counts = present.now(), Counts()

    @cached_property
    def slurm(self) -> Slurm:
        return slurm_for(self.cluster)

    def move_cursor(self, **values: Any) -> None:
        """Call this only once what came before is stored. A poll that has lost its lease moves nothing."""
        self.poll.cursor |= values
        Poll.objects.filter(pk=self.poll.pk, lease_holder=self.poll.lease_holder).update(
            cursor=self.poll.cursor
        )

    def load(self, records: Iterable[Record], origin: str, lines_before: int = 0) -> None:
        def note(refusal: Refusal) -> None:
            message = f"{origin} line {refusal.line + lines_before}: {refusal.cause}"
            Poll.objects.filter(pk=self.poll.pk).update(
                refused=F("refused") + 1, last_refusal=message, refused_at=self.now
            )

        load(self.cluster, records, self.counts, note)
