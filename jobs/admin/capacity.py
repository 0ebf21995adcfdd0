"""What a cluster had, and what was down. Times are typed and shown in the cluster's zone."""

from datetime import datetime
from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest

from jobs.admin.fields import SizeField
from jobs.models import CapacityEvent, Cluster
from jobs.units import MIB

_TIMES = ("start", "end")


class CapacityEventForm(forms.ModelForm[CapacityEvent]):
    memory_mib = SizeField(label="Memory", required=False, help_text="In all, such as 12 TiB.")

    class Meta:
        help_texts = {"start": "Both times are in the cluster's time zone."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["memory_mib"] = self.instance.memory_mib * MIB or None
        for name in _TIMES:
            moment = getattr(self.instance, name)
            if moment:
                local = moment.astimezone(self.instance.cluster.zone)
                self.initial[name] = local.replace(tzinfo=None)

    def clean_memory_mib(self) -> int:
        return int(self.cleaned_data["memory_mib"] or 0) // MIB

    def clean(self) -> dict[str, Any] | None:
        cluster = self.cleaned_data.get("cluster")
        for name in _TIMES:
            moment = self.cleaned_data.get(name)
            if cluster and moment:
                # Django has read it in the site's zone.
                self.cleaned_data[name] = moment.replace(tzinfo=cluster.zone)
        return super().clean()


@admin.register(CapacityEvent)
class CapacityEventAdmin(admin.ModelAdmin[CapacityEvent]):
    form = CapacityEventForm
    list_display = ["starts", "ends", "cluster", "kind", "name", "cores", "gpus", "reason"]
    list_filter = ["cluster", "kind"]
    list_select_related = ["cluster"]
    ordering = ["-start"]

    @admin.display(ordering="start")
    def starts(self, event: CapacityEvent) -> str:
        return _local(event.start, event.cluster)

    @admin.display(ordering="end")
    def ends(self, event: CapacityEvent) -> str:
        return _local(event.end, event.cluster) if event.end else "still holds"

    def get_fields(self, request: HttpRequest, obj: CapacityEvent | None = None) -> list[Any]:
        times = ["starts", "ends"] if obj and obj.from_scheduler else _TIMES
        amounts = ["cores", "gpus", "memory_mib", "nodes", "billing"]
        return ["cluster", "kind", "name", *times, *amounts, "reason"]

    def has_change_permission(self, request: HttpRequest, obj: CapacityEvent | None = None) -> bool:
        if obj and obj.from_scheduler:
            return False
        return super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: CapacityEvent | None = None) -> bool:
        return self.has_change_permission(request, obj)


def _local(moment: datetime, cluster: Cluster) -> str:
    return f"{moment.astimezone(cluster.zone):%Y-%m-%d %H:%M %Z}"
