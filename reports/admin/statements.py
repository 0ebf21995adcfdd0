"""Giving credits, and the record of closed months."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from jobs.admin.base import FactsAdmin, WordyHistoryAdmin
from jobs.models import Cluster
from reports.models.statements import ClosedMonth, Credit
from reports.periods import today


@admin.register(Credit)
class CreditAdmin(WordyHistoryAdmin):
    list_display = ["account", "day", "service_units", "reason"]
    list_filter = ["account__cluster"]
    list_select_related = ["account__cluster"]
    search_fields = ["account__name", "reason"]
    autocomplete_fields = ["account"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        # This day has begun on every cluster.
        day = min((today([cluster]) for cluster in Cluster.objects.all()), default=None)
        return {"day": day} | super().get_changeform_initial_data(request)

    def has_change_permission(self, request: HttpRequest, obj: Credit | None = None) -> bool:
        return not (obj and obj.is_billed) and super().has_change_permission(request, obj)

    def has_delete_permission(self, request: HttpRequest, obj: Credit | None = None) -> bool:
        return self.has_change_permission(request, obj)


@admin.register(ClosedMonth)
class ClosedMonthAdmin(FactsAdmin):
    list_display = ["__str__", "closed_at", "closed_by", "currency"]
    fields = ["cluster", "month", "closed_at", "closed_by", "timezone", "currency"]
