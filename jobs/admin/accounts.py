"""Accounts with their leads, and what Slurm says of who may charge to them."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest

from jobs.admin.base import FactsAdmin
from jobs.models import Account, Association, Coordinator, Lead


class LeadInline(admin.TabularInline[Lead, Account]):
    model = Lead
    autocomplete_fields = ["user"]
    extra = 0


@admin.register(Account)
class AccountAdmin(admin.ModelAdmin[Account]):
    list_display = ["name", "cluster", "parent"]
    list_filter = ["cluster"]
    search_fields = ["name"]
    inlines = [LeadInline]

    def get_readonly_fields(self, request: HttpRequest, obj: Account | None = None) -> list[str]:
        if obj is None:
            return []
        if obj.cluster.associations.exists():
            # The scheduler's next listing would undo a change of parent.
            return ["cluster", "name", "parent"]
        return ["cluster", "name"]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


@admin.register(Association)
class AssociationAdmin(FactsAdmin):
    list_display = ["account", "user", "queue", "cluster", "limits"]
    search_fields = ["account", "user"]


@admin.register(Coordinator)
class CoordinatorAdmin(FactsAdmin):
    list_display = ["account", "user", "cluster"]
