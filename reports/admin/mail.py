"""The admin's pages for the mail settings, with their preview and test, and for the outbox."""

from copy import copy
from datetime import UTC, datetime
from typing import Any, cast

from django.contrib import admin, messages
from django.contrib.admin.helpers import AdminForm
from django.db import models
from django.db.models import QuerySet
from django.forms import Textarea
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import format_html

from jobs.models import User
from reports.display.formatting import counted
from reports.mail import preview
from reports.mail.recipients import address_of
from reports.mail.server import MailServerError
from reports.models.mail import Mail, MailSettings


@admin.register(MailSettings)
class MailSettingsAdmin(admin.ModelAdmin[MailSettings]):
    formfield_overrides = {models.TextField: {"widget": Textarea({"rows": 3, "cols": 70})}}
    fieldsets = [
        (
            None,
            {
                "description": "Nothing is sent until “send mail” is ticked for a cluster.",
                "fields": ["opening_words", "reply_to"],
            },
        ),
        (
            "When",
            {
                "fields": [
                    "avoidable_service_units",
                    "avoidable_cool_down_days",
                    "notes_cool_down_days",
                    "budget_warning_percent",
                    "max_per_run",
                ]
            },
        ),
        (
            "Exemptions",
            {
                "description": "Nobody is mailed about avoidable charge, idleness or notes for "
                "these jobs. Separate names with spaces, commas or new lines.",
                "fields": ["exempt_logins", "exempt_accounts", "exempt_queues"],
            },
        ),
    ]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_object(self, request: HttpRequest, *args: Any, **kwargs: Any) -> MailSettings:
        return MailSettings.current()

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:reports_mailsettings_change", MailSettings.current().pk)

    def change_view(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        """The preview and the test use what is in the form, and save nothing."""
        if "_back" in request.POST:
            return self._form_as_it_was_left(request)
        if "_preview" not in request.POST and "_test" not in request.POST:
            return super().change_view(request, *args, **kwargs)
        form = self.get_form(request)(request.POST, instance=MailSettings.current())
        if not form.is_valid():
            return super().change_view(request, *args, **kwargs)
        if "_test" in request.POST:
            self._send_test(request, form.instance)
        context = {
            **self.admin_site.each_context(request),
            "title": "What these settings would send now",
            "form": form,
            "previews": preview.preview(form.instance),
        }
        return render(request, "admin/reports/mailsettings/preview.html", context)

    def _form_as_it_was_left(self, request: HttpRequest) -> HttpResponse:
        form = self.get_form(request)(request.POST, instance=MailSettings.current())
        fieldsets: Any = self.fieldsets
        context = {"adminform": AdminForm(form, fieldsets, {}, model_admin=self)}
        # Django would save what is posted, so it is asked for the page that a GET would give.
        fetching = copy(request)
        fetching.method = "GET"
        return super().change_view(fetching, str(form.instance.pk), extra_context=context)

    def _send_test(self, request: HttpRequest, site_settings: MailSettings) -> None:
        user = cast(User, request.user)
        address = address_of(user)
        if not address:
            messages.error(request, "You have no address. Give yourself one under Users.")
            return
        try:
            sent = preview.send_test(site_settings, user)
        except MailServerError as error:
            messages.error(request, f"The test was not sent. {error} {error.fix}")
        else:
            messages.success(request, f"{counted(sent, 'test mail')} went to {address}.")


@admin.register(Mail)
class MailAdmin(admin.ModelAdmin[Mail]):
    list_display = ["mail", "outcome", "queued"]
    list_display_links = None
    list_filter = ["state", "kind"]
    search_fields = ["recipient", "to", "subject"]
    actions = ["try_again", "withdraw"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        # A deleted mail would be due again.
        return False

    def mail(self, mail: Mail) -> str:
        return format_html(
            '<a href="{}">{}</a><br>{}', mail.get_absolute_url(), mail.subject, mail.to
        )

    @admin.display(description="state", ordering="state")
    def outcome(self, mail: Mail) -> str:
        return format_html("<b>{}</b><br>{}", mail.get_state_display(), mail.reason)

    @admin.display(ordering="created_at")
    def queued(self, mail: Mail) -> datetime:
        return datetime.fromtimestamp(mail.created_at, UTC)

    @admin.action(description="Try again")
    def try_again(self, request: HttpRequest, mails: QuerySet[Mail]) -> None:
        # A mail without topics was no longer due. If it becomes due, it is drafted anew.
        unsent = mails.exclude(state=Mail.State.SENT).exclude(text="").exclude(topics=None)
        changed = unsent.update(state=Mail.State.WAITING, due_at=0, failures=0, error="", fix="")
        messages.success(request, f"{counted(changed, 'mail')} will be tried within a minute.")

    @admin.action(description="Withdraw")
    def withdraw(self, request: HttpRequest, mails: QuerySet[Mail]) -> None:
        waiting = mails.filter(state=Mail.State.WAITING)
        changed = waiting.update(
            state=Mail.State.WITHDRAWN, error=f"withdrawn by {request.user}", fix=""
        )
        messages.success(request, f"{counted(changed, 'mail')} will not be sent.")
