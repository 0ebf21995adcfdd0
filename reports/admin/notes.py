"""Writing, previewing, exporting and importing note rules."""

from typing import Any

from django import forms
from django.contrib import admin, messages
from django.core.exceptions import PermissionDenied, ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.views.decorators.http import require_POST

from reports.display.formatting import counted
from reports.display.http import SignedInRequest
from reports.job.note_preview import preview
from reports.models import NoteRule
from reports.notes import links, transfer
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
        links.check_no_loop(self.instance, self.cleaned_data["supersedes"])
        return self.cleaned_data["supersedes"]


class DraftForm(forms.ModelForm[NoteRule]):
    class Meta:
        model = NoteRule
        fields = ["condition", "text", "severity", "clusters"]


@admin.register(NoteRule)
class NoteRuleAdmin(admin.ModelAdmin[NoteRule]):
    form = RuleForm
    list_display = ["slug", "summary", "severity", "is_on", "is_mailed", "order"]
    list_editable = ["is_on", "is_mailed", "order"]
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
        "is_mailed",
        "clusters",
        "supersedes",
        "superseded_by",
    ]
    readonly_fields = ["superseded_by"]
    autocomplete_fields = ["supersedes"]
    actions = ["export"]

    class Media:
        css = {"all": ["hpcportal/rules.css"]}

    @admin.display(description="title and condition", ordering="title")
    def summary(self, rule: NoteRule) -> str:
        return format_html(
            "{}<code>{}</code><strong>{}</strong>", rule.title, rule.condition, _problem_of(rule)
        )

    @admin.display
    def superseded_by(self, rule: NoteRule) -> str:
        if rule.pk is None:
            return "None"
        return ", ".join(other.slug for other in links.superseding(rule)) or "None"

    @admin.action(description="Export selected rules to a file")
    def export(self, request: HttpRequest, rules: QuerySet[NoteRule]) -> HttpResponse:
        content = transfer.export_rules(rules.prefetch_related("clusters", "supersedes"))
        headers = {"Content-Disposition": 'attachment; filename="hpcportal-rules.json"'}
        return HttpResponse(content, "application/json", headers=headers)

    def save_model(self, request: HttpRequest, obj: NoteRule, form: Any, change: bool) -> None:
        obj.error = ""
        super().save_model(request, obj, form, change)
        # The form in the list has no clusters.
        if "clusters" in form.cleaned_data:
            obj.limit_to(form.cleaned_data["clusters"])

    def render_change_form(
        self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any
    ) -> HttpResponse:
        context["variables"] = VARIABLES
        context["constants"] = CONSTANTS
        context["placeholders"] = EXTRA_PLACEHOLDERS
        if context["original"]:
            context["problem"] = _problem_of(context["original"])
        return super().render_change_form(request, context, *args, **kwargs)

    def get_urls(self) -> list[URLPattern]:
        preview_view = self.admin_site.admin_view(require_POST(self.preview_view))
        import_view = self.admin_site.admin_view(require_POST(self.import_view))
        return [
            path("preview/", preview_view, name="rule-preview"),
            path("import/", import_view, name="rule-import"),
            *super().get_urls(),
        ]

    def preview_view(self, request: SignedInRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        # Other rules may supersede the saved rule that is being edited.
        saved = self.get_object(request, request.GET.get("rule", ""))
        form = DraftForm(request.POST, instance=saved)
        context: dict[str, Any] = {"form": form}
        if form.is_valid():
            cluster_ids = [cluster.pk for cluster in form.cleaned_data["clusters"]]
            context["preview"] = preview(request.user, form.instance, cluster_ids)
        return render(request, "admin/reports/noterule/preview.html", context)

    def import_view(self, request: SignedInRequest) -> HttpResponse:
        if not self.has_change_permission(request):
            raise PermissionDenied
        try:
            imported = transfer.import_rules(_uploaded_rules(request))
        except ValidationError as error:
            messages.error(request, f"Nothing was imported. {' '.join(error.messages)}")
            return redirect("admin:reports_noterule_changelist")
        messages.success(request, f"Imported {counted(imported.rules, 'rule')}.")
        if imported.absent_slugs:
            absent = ", ".join(imported.absent_slugs)
            messages.warning(
                request, f"Links from rules that are not here were left out: {absent}."
            )
        return redirect("admin:reports_noterule_changelist")


def _uploaded_rules(request: HttpRequest) -> bytes:
    upload = request.FILES.get("rules")
    if upload is None or (upload.size or 0) > transfer.MAX_FILE_BYTES:
        raise ValidationError("Choose a file of exported rules, of at most 1 MiB.")
    return bytes(upload.read())


def _problem_of(rule: NoteRule) -> str:
    if rule.error:
        return f"Skipped: {rule.error}"
    if rule.is_for_some_clusters and not rule.clusters.exists():
        return "Skipped: its clusters were removed. Choose others, or save it to use it everywhere."
    return ""
