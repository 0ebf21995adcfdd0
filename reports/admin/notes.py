"""Writing, previewing, exporting and importing note rules."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.views.decorators.http import require_POST

from reports.display.http import SignedInRequest
from reports.models import NoteRule
from reports.notes import transfer
from reports.notes.preview import preview
from reports.notes.texts import EXTRA_PLACEHOLDERS
from reports.notes.variables import CONSTANTS, VARIABLES


class RuleForm(forms.ModelForm[NoteRule]):
    class Meta:
        widgets = {
            "condition": forms.Textarea({"rows": 4, "spellcheck": "false"}),
            "text": forms.Textarea({"rows": 4}),
            "clusters": forms.CheckboxSelectMultiple,
        }

    def clean_supersedes(self) -> Any:
        transfer.check_no_loop(self.instance, self.cleaned_data["supersedes"])
        return self.cleaned_data["supersedes"]


@admin.register(NoteRule)
class NoteRuleAdmin(admin.ModelAdmin[NoteRule]):
    form = RuleForm
    list_display = ["slug", "title", "severity", "is_on", "order", "condition", "problem"]
    list_editable = ["is_on", "order"]
    list_filter = ["is_on", "severity"]
    search_fields = ["slug", "title", "condition", "text"]
    fields = [
        "slug",
        "title",
        "condition",
        "text",
        "severity",
        "help_url",
        "order",
        "is_on",
        "clusters",
        "supersedes",
    ]
    autocomplete_fields = ["supersedes"]
    actions = ["export"]

    @admin.display
    def problem(self, rule: NoteRule) -> str:
        return rule.error and f"Skipped: {rule.error}"

    @admin.action(description="Export selected rules to a file")
    def export(self, request: HttpRequest, rules: QuerySet[NoteRule]) -> HttpResponse:
        headers = {"Content-Disposition": 'attachment; filename="hpcportal-rules.json"'}
        return HttpResponse(
            transfer.export_rules(rules.prefetch_related("clusters", "supersedes")),
            "application/json",
            headers=headers,
        )

    def save_model(self, request: HttpRequest, obj: NoteRule, form: Any, change: bool) -> None:
        obj.error = ""
        super().save_model(request, obj, form, change)

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context |= {
            "variables": VARIABLES,
            "constants": CONSTANTS,
            "placeholders": EXTRA_PLACEHOLDERS,
        }
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        views = {"preview": self.preview_view, "import": self.import_view}
        own = [
            path(f"{name}/", self.admin_site.admin_view(require_POST(view)), name=f"rule-{name}")
            for name, view in views.items()
        ]
        return own + super().get_urls()

    def preview_view(self, request: SignedInRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        form = forms.modelform_factory(
            NoteRule, fields=["condition", "text", "severity", "clusters"]
        )(request.POST)
        found = form.is_valid() and preview(
            request.user, form.instance, [cluster.pk for cluster in form.cleaned_data["clusters"]]
        )
        return render(
            request, "admin/reports/noterule/preview.html", {"form": form, "preview": found}
        )

    def import_view(self, request: SignedInRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        upload = request.FILES.get("rules")
        try:
            if upload is None or (upload.size or 0) > transfer.MAX_FILE_BYTES:
                raise ValidationError("Choose a file of exported rules, of at most 1 MiB.")
            self.message_user(request, f"Imported {transfer.import_rules(upload.read())} rules.")
        except ValidationError as error:
            self.message_user(
                request, f"Nothing was imported. {' '.join(error.messages)}", messages.ERROR
            )
        return redirect("admin:reports_noterule_changelist")
