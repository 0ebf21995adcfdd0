"""The admin pages. What the scheduler said is read-only; so is anything that picks a program, path or address."""

from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.forms import BaseModelFormSet, ModelForm
from django.http import HttpRequest
from django.utils.timesince import timesince

from jobs import models
from jobs.storing.repricing import changing_prices


class FactsAdmin(admin.ModelAdmin[Any]):
    show_full_result_count = False
    list_select_related = ["cluster"]
    list_filter = ["cluster"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class PricedAdmin(admin.ModelAdmin[Any]):
    """Marks the runs that an edit of the inline rates or prices covers, and says how many."""

    def save_formset(
        self,
        request: HttpRequest,
        form: ModelForm[Any],
        formset: BaseModelFormSet[Any, Any],
        change: bool,
    ) -> None:
        cluster = getattr(form.instance, "cluster", form.instance)
        with changing_prices(cluster) as edit:
            super().save_formset(request, form, formset, change)
        if edit.marks:
            self.message_user(
                request,
                f"The next poll will reprice {edit.runs().count():,} runs.",
            )


class PriceInline(admin.TabularInline[models.Price, models.Cluster]):
    model = models.Price
    extra = 0


@admin.register(models.Cluster)
class ClusterAdmin(PricedAdmin):
    list_display = ["name", "scheduler", "timezone", "polls_slurm", "prometheus_url"]
    inlines = [PriceInline]
    readonly_fields = [
        "polls_slurm",
        "ssh",
        "slurm_conf",
        "slurm_cluster",
        "log_path",
        "prometheus_url",
        "prometheus_labels",
    ]
    fieldsets = [
        (None, {"fields": ["name", "scheduler", "timezone", "currency", "sends_alerts"]}),
        (
            "Who sees what",
            {"fields": ["match_users_by_name", "coordinators_lead", "members_see_totals"]},
        ),
        (
            "Meters",
            {
                "description": (
                    "Shares from 0 to 1. Below them a meter is marked low, and the default rules add a note."
                ),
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
                "description": "Programs, paths and addresses are set on the server, with “hpcportal cluster”.",
                "fields": [
                    *readonly_fields,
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
                "description": "These apply to what is read from now on. Load older logs again to apply them there.",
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

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_delete_permission(request, obj) and not (obj and obj.jobs.exists())

    def get_deleted_objects(
        self, objs: Any, request: HttpRequest
    ) -> tuple[list[Any], dict[str, int], set[str], list[str]]:
        # Django would refuse, since the rows that hang from a cluster cannot be deleted on their own.
        return (
            [str(cluster) for cluster in objs],
            {},
            {"jobs"} if any(c.jobs.exists() for c in objs) else set(),
            [],
        )


class RateInline(admin.TabularInline[models.Rate, models.Queue]):
    model = models.Rate
    extra = 0

    def get_formset(
        self, request: HttpRequest, obj: models.Queue | None = None, **kwargs: Any
    ) -> Any:
        formset = super().get_formset(request, obj, **kwargs)
        if obj and (obj.billing_weights or obj.cluster.polls_slurm):
            # The other rule would quietly stop charging for what Slurm's weights cover, GPUs among them.
            formset.form.base_fields["rule"].initial = models.Rate.Rule.BILLING
        return formset


@admin.register(models.Queue)
class QueueAdmin(PricedAdmin):
    list_display = ["name", "cluster", "is_open", "cores_per_node", "gpus_per_node", "latest_rate"]
    list_filter = ["cluster", "is_open"]
    inlines = [RateInline]

    @admin.display
    def latest_rate(self, queue: models.Queue) -> str:
        rates = list(queue.rates.all())
        return f"{rates[-1].rate.normalize():f}" if rates else "1, by default"

    def get_queryset(self, request: HttpRequest) -> QuerySet[models.Queue]:
        return super().get_queryset(request).select_related("cluster").prefetch_related("rates")

    def get_readonly_fields(
        self, request: HttpRequest, obj: models.Queue | None = None
    ) -> list[str]:
        if obj and obj.cluster.polls_slurm:
            return [
                field.name
                for field in models.Queue._meta.fields
                if field.editable and not field.primary_key
            ]
        return ["qos", "gpu_types", "billing_weights", *(["cluster", "name"] if obj else [])]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class LeadInline(admin.TabularInline[models.Lead, Any]):
    model = models.Lead
    autocomplete_fields = ["user", "account"]
    extra = 0


@admin.register(models.Account)
class AccountAdmin(admin.ModelAdmin[models.Account]):
    list_display = ["name", "cluster", "parent"]
    list_filter = ["cluster"]
    search_fields = ["name"]
    inlines = [LeadInline]

    def get_readonly_fields(
        self, request: HttpRequest, obj: models.Account | None = None
    ) -> list[str]:
        if obj is None:
            return []
        return ["cluster", "name", *(["parent"] if obj.cluster.associations.exists() else [])]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(models.Poll)
class PollAdmin(admin.ModelAdmin[models.Poll]):
    list_display = [
        "source",
        "cluster",
        "is_on",
        "interval_seconds",
        "last_success",
        "failures",
        "error",
    ]
    list_editable = ["is_on", "interval_seconds"]
    list_filter = ["cluster"]
    ordering = ["cluster", "source"]
    readonly_fields = [
        "cluster",
        "source",
        "last_success",
        "failures",
        "error",
        "refused",
        "last_refusal",
    ]

    @admin.display
    def last_success(self, poll: models.Poll) -> str:
        return (
            f"{timesince(datetime.fromtimestamp(poll.succeeded_at, UTC))} ago"
            if poll.succeeded_at
            else "never"
        )

    def save_model(self, request: HttpRequest, obj: models.Poll, form: Any, change: bool) -> None:
        # A poller may be moving the cursor at this moment.
        obj.due_at = 0
        obj.save(update_fields=["is_on", "interval_seconds", "due_at"])

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False


@admin.register(models.CapacityEvent)
class CapacityEventAdmin(admin.ModelAdmin[models.CapacityEvent]):
    list_display = ["start", "end", "cluster", "kind", "name", "cores", "gpus", "reason"]
    list_filter = ["cluster", "kind"]
    ordering = ["-start"]

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return super().has_change_permission(request, obj) and not (obj and obj.from_scheduler)

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.has_change_permission(request, obj)


@admin.register(models.Association)
class AssociationAdmin(FactsAdmin):
    list_display = ["account", "user", "queue", "cluster", "limits"]
    search_fields = ["account", "user"]


@admin.register(models.Coordinator)
class CoordinatorAdmin(FactsAdmin):
    list_display = ["account", "user", "cluster"]


@admin.register(models.Qos)
class QosAdmin(FactsAdmin):
    list_display = ["name", "cluster", "usage_factor", "limits"]
