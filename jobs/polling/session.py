"""What a cluster's work is given: the cluster, its cursor, and the way to the scheduler."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from django.conf import settings
from django.db.models import F

from jobs import present
from jobs.models import Cluster, Poll
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.records import Record, Refusal
from jobs.sources.slurm.client import Slurm
from jobs.storing.corrections import Origin
from jobs.storing.loading import load
from jobs.storing.runs import Counts

MAX_WARNINGS = 5


def slurm_for(cluster: Cluster) -> Slurm:
    return Slurm(
        ssh=cluster.ssh,
        slurm_conf=cluster.slurm_conf,
        cluster_name=cluster.slurm_cluster,
        timeout_seconds=settings.COMMAND_TIMEOUT_SECONDS,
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
    # Set for a dry run, in which it is given each of Slurm's commands and nothing is stored.
    instead_of_running: Callable[[str], None] | None = None
    now: int = field(default_factory=present.now)
    counts: Counts = field(default_factory=Counts)
    # What a source complained of, though it answered. The status page shows these.
    warnings: list[str] = field(default_factory=list)
    # Work sets this to be run again sooner than its interval would have it.
    repeat_within_seconds: int | None = None

    @property
    def is_dry_run(self) -> bool:
        return self.instead_of_running is not None

    @cached_property
    def slurm(self) -> Slurm:
        slurm = slurm_for(self.cluster)
        slurm.on_warning = self.warn
        slurm.instead_of_running = self.instead_of_running
        return slurm

    def warn(self, warning: str) -> None:
        if warning not in self.warnings and len(self.warnings) < MAX_WARNINGS:
            self.warnings.append(warning)

    def move_cursor(self, **values: Any) -> None:
        """Call this once what came before is stored. A poll that lost its lease moves nothing."""
        self.poll.cursor |= values
        if not self.is_dry_run:
            leased = Poll.objects.filter(pk=self.poll.pk, lease_holder=self.poll.lease_holder)
            leased.update(cursor=self.poll.cursor)

    def load(
        self,
        records: Iterable[Record],
        source: str,
        lines_before: int = 0,
        is_slurm_poll: bool = False,
    ) -> None:
        def note(refusal: Refusal) -> None:
            place = source
            if refusal.line:
                place += f" line {refusal.line + lines_before}"
            Poll.objects.filter(pk=self.poll.pk).update(
                refused=F("refused") + 1,
                last_refusal=f"{place}: {refusal.cause}",
                refused_at=self.now,
            )

        load(self.cluster, records, self.counts, note, origin=Origin(is_slurm_poll=is_slurm_poll))
