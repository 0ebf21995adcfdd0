"""Queues with their rates, and Slurm's QOS."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest

from jobs.admin.base import FactsAdmin
from jobs.admin.fields import BillingWeightsField, SizeField, TimeLimitField
from jobs.admin.prices import DatedFormSet, PricedAdmin
from jobs.models import Cluster, Qos, Queue, Rate
from jobs.storing.rates import usual_rule

_NODES = ["nodes", "cores_per_node", "threads_per_core", "memory_per_node_bytes", "gpus_per_node"]
_WATTS = ["watts_per_core", "watts_per_gpu"]
_DEFAULTS = [
    "default_seconds",
    "default_cores_per_gpu",
    "default_memory_per_core_bytes",
    "default_memory_per_node_bytes",
    "default_memory_per_gpu_bytes",
]
_LIMITS = [
    "max_seconds",
    "min_nodes",
    "max_nodes",
    "max_cores_per_node",
    "max_memory_per_core_bytes",
    "max_memory_per_node_bytes",
]
_ONLY_FROM_SLURM = [
    "gpu_types",
    "qos",
    "allowed_qos",
    "denied_qos",
    "allowed_accounts",
    "denied_accounts",
]


class QueueForm(forms.ModelForm[Queue]):
    billing_weights = BillingWeightsField(
        required=False,
        help_text="TRESBillingWeights, as in slurm.conf: CPU=1,Mem=0.25G,GRES/gpu=20. Estimates "
        "need them. A run is charged the billing that Slurm recorded for it.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["billing_weights"] = self.instance.billing_weights_text
        if self.instance.pk and self.instance.cluster.polls_slurm:
            for name, field in self.fields.items():
                field.disabled = name not in _WATTS

    def clean_watts_per_gpu(self) -> float | None:
        watts: float | None = self.cleaned_data["watts_per_gpu"]
        if watts and not self.cleaned_data.get("watts_per_core"):
            raise forms.ValidationError("An estimate needs the watts per core too.")
        return watts

    def clean_billing_weights(self) -> dict[str, float]:
        # The text that was shown is rounded, so it must not replace what is stored.
        if "billing_weights" not in self.changed_data:
            return dict(self.instance.billing_weights)
        return dict(self.cleaned_data["billing_weights"])


class RateInline(admin.StackedInline[Rate, Queue]):
    model = Rate
    fields = ["valid_from", "rule", "rate", "cores_per_node", "mem_gib_per_node"]
    formset = DatedFormSet
    extra = 0

    def get_formset(self, request: HttpRequest, obj: Queue | None = None, **kwargs: Any) -> Any:
        formset: Any = super().get_formset(request, obj, **kwargs)
        if obj:
            formset.form.base_fields["rule"].initial = usual_rule(obj)
        return formset


@admin.register(Queue)
class QueueAdmin(PricedAdmin):
    form = QueueForm
    list_display = ["name", "cluster", "is_open", "cores_per_node", "gpus_per_node", "latest_rate"]
    list_filter = ["cluster", "is_open"]
    inlines = [RateInline]
    fieldsets = [
        (
            None,
            {
                "description": "Where Slurm is polled, it supplies all but the rates and watts.",
                "fields": ["cluster", "name", "is_open", "is_default", "billing_weights"],
            },
        ),
        ("Nodes", {"fields": [*_NODES, "is_exclusive"]}),
        (
            "Energy",
            {
                "description": "These give an estimate for every run in the queue, past and "
                "future, that no meter covers.",
                "fields": [*_WATTS],
            },
        ),
        ("Defaults", {"classes": ["collapse"], "fields": [*_DEFAULTS]}),
        ("Limits", {"classes": ["collapse"], "fields": [*_LIMITS, *_ONLY_FROM_SLURM]}),
    ]

    @admin.display
    def latest_rate(self, queue: Queue) -> str:
        rates = list(queue.rates.all())
        if not rates:
            return "1, by default"
        return f"{rates[-1].rate.normalize():f}"

    def edited_cluster(self, request: HttpRequest, object_id: str | None) -> Cluster | None:
        if object_id:
            queue = self.get_object(request, object_id)
            return queue.cluster if queue else None
        chosen = request.POST.get("cluster")
        return next(
            (cluster for cluster in Cluster.objects.all() if str(cluster.pk) == chosen), None
        )

    def formfield_for_dbfield(self, db_field: Any, request: HttpRequest, **kwargs: Any) -> Any:
        if db_field.name.endswith("_bytes"):
            return db_field.formfield(form_class=SizeField, help_text="Such as 192 GiB.")
        if db_field.name.endswith("_seconds"):
            return db_field.formfield(form_class=TimeLimitField, help_text="Such as 48:00 hours.")
        return super().formfield_for_dbfield(db_field, request, **kwargs)

    def get_queryset(self, request: HttpRequest) -> QuerySet[Queue]:
        return super().get_queryset(request).select_related("cluster").prefetch_related("rates")

    def get_readonly_fields(self, request: HttpRequest, obj: Queue | None = None) -> list[str]:
        if obj is None:
            return _ONLY_FROM_SLURM
        return ["cluster", "name", *_ONLY_FROM_SLURM]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Qos)
class QosAdmin(FactsAdmin):
    list_display = ["name", "cluster", "usage_factor", "limits"]
