"""The patterns that name a run's program, and the names that none of them fits."""

from typing import Any

from django.contrib import admin
from django.db import models
from django.db.models import Count, F, Sum
from django.forms import ModelForm, Textarea
from django.http import HttpRequest, HttpResponse

from jobs.admin.base import WordyHistoryAdmin
from jobs.models import Job, Program
from jobs.storing.programs import name_stored_runs_again

LATEST_RUNS_LOOKED_AT = 20_000
UNKNOWN_NAMES_SHOWN = 10


@admin.register(Program)
class ProgramAdmin(WordyHistoryAdmin):
    list_display = ["name", "whole_names", "words"]
    list_filter = ["is_general"]
    search_fields = ["name", "whole_names", "words"]
    formfield_overrides = {models.TextField: {"widget": Textarea({"rows": 3, "cols": 80})}}
    actions = None

    def has_delete_permission(self, request: HttpRequest, obj: Program | None = None) -> bool:
        # The next upgrade would bring a shipped one back. Emptying its patterns switches it off.
        return obj is not None and not obj.shipped_as

    def save_model(
        self, request: HttpRequest, obj: Program, form: ModelForm[Any], change: bool
    ) -> None:
        if not form.has_changed():
            return
        obj.is_edited = True
        obj.save()
        self._name_runs_again(request)

    def delete_model(self, request: HttpRequest, obj: Program) -> None:
        obj.delete()
        self._name_runs_again(request)

    def _name_runs_again(self, request: HttpRequest) -> None:
        name_stored_runs_again()
        self.message_user(request, "The stored runs will be named again, from the next poll.")

    def changelist_view(
        self, request: HttpRequest, extra_context: dict[str, Any] | None = None
    ) -> HttpResponse:
        return super().changelist_view(request, _what_is_not_known())


def _what_is_not_known() -> dict[str, Any]:
    latest = Job.objects.order_by("-until").values("pk")[:LATEST_RUNS_LOOKED_AT]
    runs = Job.objects.filter(pk__in=latest)
    sums = {"runs": Count("*"), "core_seconds": Sum(F("cores") * F("elapsed_seconds"), default=0)}
    unknown = runs.filter(program="")
    by_name = unknown.values("workload").annotate(**sums).order_by(F("core_seconds").desc())
    return {
        "latest": runs.aggregate(**sums),
        "unknown": unknown.aggregate(**sums),
        "unknown_names": by_name[:UNKNOWN_NAMES_SHOWN],
    }
