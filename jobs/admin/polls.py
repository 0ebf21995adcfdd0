"""Switching periodic work on and off, and how often it runs."""

from datetime import UTC, datetime
from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.utils.timesince import timesince

from jobs.models import Poll


@admin.register(Poll)
class PollAdmin(admin.ModelAdmin[Poll]):
    list_display = ["__str__", "is_on", "interval_seconds", "last_result"]
    list_editable = ["is_on", "interval_seconds"]
    list_filter = ["cluster"]
    list_select_related = ["cluster"]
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
    def last_result(self, poll: Poll) -> str:
        if poll.failures:
            return f"Failed, {poll.failures} in a row"
        if poll.succeeded_at is None:
            return "Not run yet"
        return f"Succeeded {self.last_success(poll)}"

    @admin.display
    def last_success(self, poll: Poll) -> str:
        if poll.succeeded_at is None:
            return "never"
        return f"{timesince(datetime.fromtimestamp(poll.succeeded_at, UTC), depth=1)} ago"

    def save_model(self, request: HttpRequest, obj: Poll, form: Any, change: bool) -> None:
        # A poller may be moving the cursor at this moment, so the other columns are left alone.
        obj.due_at = 0
        obj.save(update_fields=["is_on", "interval_seconds", "due_at"])

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False
