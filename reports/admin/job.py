"""A read-only view of the stored runs."""

from django.contrib import admin
from django.utils.html import format_html

from jobs.admin.base import FactsAdmin
from jobs.models import Job
from reports.display import formatting
from reports.display.templatetags import when
from reports.job.meters import meters

_NAMES = ("report", "cluster", "name", "user", "account", "queue", "qos", "wckey", "state")
_TIMES = ("submitted", "started", "last_seen")
_ALLOCATION = ("nodes", "cores", "gpus", "memory", "node_list")
_USE = ("figures", "billing", "usage_factor", "charge", "prometheus_status")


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
