"""The stored runs. They can be looked at, and a false one can be removed."""

from collections.abc import Iterable
from itertools import islice
from typing import Any, cast

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.html import format_html

from jobs.admin.base import FactsAdmin
from jobs.models import Cluster, DiscardedRecord, Job, User
from jobs.storing.discarding import remove_runs
from reports.display import formatting
from reports.display.templatetags import when
from reports.job.meters import meters

_NAMES = ("report", "cluster", "name", "user", "account", "queue", "qos", "wckey", "state")
_TIMES = ("submitted", "started", "last_seen")
_ALLOCATION = ("nodes", "cores", "gpus", "memory", "node_list")
_USE = ("figures", "billing", "usage_factor", "charge", "prometheus_status")
_MAX_RUNS_LISTED = 100


@admin.register(Job)
class JobAdmin(FactsAdmin):
    list_display = ["job_id", "cluster", "name", "user", "account", "queue", "state", "last_seen"]
    search_fields = ["job_id__exact", "user__exact", "account__exact"]
    search_help_text = "A job id, user or account, in full."
    ordering = ["-until"]
    fieldsets = [
        (None, {"fields": _NAMES}),
        ("Run", {"fields": _TIMES + _ALLOCATION}),
        ("Use", {"fields": _USE}),
    ]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    def get_deleted_objects(
        self, objs: Iterable[Job], request: HttpRequest
    ) -> tuple[list[Any], dict[str, int], set[str], list[str]]:
        """Say whose charge goes. Django would give only the id."""
        descriptions = [
            f"Job {job} of {job.user}, which charges {self.charge(job)} to {job.account}"
            for job in islice(objs, _MAX_RUNS_LISTED)
        ]
        missing_permissions: set[str] = set()
        return descriptions, {"runs": len(list(objs))}, missing_permissions, []

    def delete_model(self, request: HttpRequest, obj: Job) -> None:
        remove_runs(obj.cluster, [obj.pk], by=cast(User, request.user))

    def delete_queryset(self, request: HttpRequest, queryset: QuerySet[Job]) -> None:
        for cluster in Cluster.objects.all():
            pks = list(queryset.filter(cluster=cluster).values_list("pk", flat=True))
            remove_runs(cluster, pks, by=cast(User, request.user))

    @admin.display
    def report(self, job: Job) -> str:
        return format_html('<a href="{}">Open the report on {}</a>', job.get_absolute_url(), job)

    @admin.display
    def submitted(self, job: Job) -> str:
        return when(job.submit, job.cluster)

    @admin.display
    def started(self, job: Job) -> str:
        return when(job.start, job.cluster)

    @admin.display(description="ended, or last seen", ordering="until")
    def last_seen(self, job: Job) -> str:
        return when(job.until, job.cluster)

    @admin.display
    def memory(self, job: Job) -> str:
        return formatting.size(job.memory_limit_bytes)

    @admin.display
    def figures(self, job: Job) -> str:
        return "\n".join(
            f"{meter.label} {formatting.percent(meter.value)}: {meter.caption}"
            for meter in meters(job)
        )

    @admin.display
    def charge(self, job: Job) -> str:
        return formatting.service_units(formatting.from_micro(job.charge_micro_su))


@admin.register(DiscardedRecord)
class DiscardedRecordAdmin(FactsAdmin):
    """Deleting one lets a file bring that record back."""

    list_display = ["job_id", "cluster", "user", "submitted", "ended", "cause"]
    fields = ["job_id", "cluster", "user", "submitted", "ended", "cause"]
    search_fields = ["job_id__exact"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return request.user.is_superuser

    @admin.display
    def submitted(self, record: DiscardedRecord) -> str:
        return when(record.submit, record.cluster)

    @admin.display
    def ended(self, record: DiscardedRecord) -> str:
        return when(record.end, record.cluster)
