"""A cluster's settings and prices, and removing it."""

from collections.abc import Iterable
from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from jobs.admin.prices import DatedFormSet, PricedAdmin
from jobs.models import CarbonFactor, Cluster, Price
from jobs.models.rates import validate_currency_changes

_SET_ON_THE_SERVER = [
    "polls_slurm",
    "ssh",
    "slurm_conf",
    "slurm_cluster",
    "log_path",
    "prometheus_url",
    "prometheus_labels",
]


class PriceFormSet(DatedFormSet):
    def clean(self) -> None:
        super().clean()
        if not any(self.errors):
            validate_currency_changes(form.instance for form in self.kept_forms)


class PriceInline(admin.TabularInline[Price, Cluster]):
    model = Price
    formset = PriceFormSet
    extra = 0


class CarbonFactorInline(admin.TabularInline[CarbonFactor, Cluster]):
    model = CarbonFactor
    formset = DatedFormSet
    extra = 0


@admin.register(Cluster)
class ClusterAdmin(PricedAdmin):
    list_display = ["name", "scheduler", "timezone", "polls_slurm", "prometheus_url"]
    inlines = [PriceInline, CarbonFactorInline]
    readonly_fields = _SET_ON_THE_SERVER
    # A cluster is removed from its own page, one at a time.
    actions = None
    fieldsets = [
        (None, {"fields": ["name", "scheduler", "timezone", "sends_alerts"]}),
        (
            "Who sees what",
            {"fields": ["match_users_by_name", "coordinators_lead", "members_see_totals"]},
        ),
        (
            "Meters",
            {
                "description": "Shares from 0 to 1. Below them a meter is marked low, and the "
                "default rules add a note.",
                "fields": [
                    ("low_cpu_threshold", "low_memory_threshold"),
                    ("low_gpu_threshold", "low_time_threshold"),
                ],
            },
        ),
        (
            "Sources",
            {
                "classes": ["collapse"],
                "description": "Programs, paths and addresses are set on the server, with "
                "“hpcportal cluster”.",
                "fields": [
                    *_SET_ON_THE_SERVER,
                    "backfill_days",
                    "exporter",
                    "job_label",
                    "node_label",
                    "scrape_seconds",
                    "retention_days",
                ],
            },
        ),
        (
            "PBS and Grid Engine",
            {
                "classes": ["collapse"],
                "description": "These apply to what is read from now on. Load older logs again "
                "to apply them there.",
                "fields": [
                    "pbs_dialect",
                    "charge_to",
                    "memory_resources",
                    "memory_is_per_job",
                    "gpu_resource",
                ],
            },
        ),
    ]

    def edited_cluster(self, request: HttpRequest, object_id: str | None) -> Cluster | None:
        if object_id is None:
            return None
        return self.get_object(request, object_id)

    def get_deleted_objects(
        self, objs: Iterable[Cluster], request: HttpRequest
    ) -> tuple[list[Any], dict[str, int], set[str], list[str]]:
        """Give counts. Django would list every run, and refuse because runs are read-only."""
        descriptions = [
            f"{cluster}, with all its runs ({cluster.jobs.count():,}), accounts, rates, budgets, "
            "credits and closed statements"
            for cluster in objs
        ]
        missing_permissions: set[str] = set()
        return descriptions, {"clusters": len(descriptions)}, missing_permissions, []
