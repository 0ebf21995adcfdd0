"""Entering budgets."""

from django.contrib import admin

from jobs.admin.base import WordyHistoryAdmin
from reports.models import Budget


@admin.register(Budget)
class BudgetAdmin(WordyHistoryAdmin):
    list_display = ["account", "first_day", "last_day", "service_units"]
    list_filter = ["account__cluster"]
    list_select_related = ["account__cluster"]
    search_fields = ["account__name"]
    autocomplete_fields = ["account"]
