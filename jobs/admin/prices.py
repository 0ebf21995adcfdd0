"""What the pages that edit rates and prices share: the preview, the history and the dates."""

from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db import transaction
from django.forms import BaseInlineFormSet
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import render

from jobs.models import Cluster
from jobs.storing.price_preview import preview_lines
from jobs.storing.repricing import PriceChange, changing_prices

PREVIEW_BUTTON = "_preview"
EFFECT_PANEL = "admin/jobs/price_effect.html"


class DatedFormSet(BaseInlineFormSet[Any, Any, Any]):
    """Django lets two blank dates through, and the database would then refuse them."""

    @property
    def kept_forms(self) -> list[Any]:
        return [form for form in self.forms if form.cleaned_data and form not in self.deleted_forms]

    def clean(self) -> None:
        if any(self.errors):
            return
        kept = self.kept_forms
        days = [form.cleaned_data["valid_from"] for form in kept]
        if days.count(None) > 1:
            raise ValidationError(
                "Only one row can have a blank date. Give the others a first day."
            )
        if len(set(days)) < len(days):
            raise ValidationError("Two rows start on the same day. Change or delete one of them.")

        # Rows are saved one by one, so none can move to a day that another has yet to leave.
        stored_days = {form.initial["valid_from"] for form in self.initial_forms}
        for form in self.initial_forms:
            has_moved = form in kept and "valid_from" in form.changed_data
            if has_moved and form.cleaned_data["valid_from"] in stored_days:
                raise ValidationError("That day is taken by another row. Change that one first.")


class PricedAdmin(admin.ModelAdmin[Any]):
    """For a page whose edits can change what runs are charged."""

    change_form_template = "admin/jobs/priced_form.html"

    def edited_cluster(self, request: HttpRequest, object_id: str | None) -> Cluster | None:
        raise NotImplementedError

    def changeform_view(
        self, request: HttpRequest, object_id: str | None = None, *args: Any, **kwargs: Any
    ) -> HttpResponse:
        cluster = self.edited_cluster(request, object_id) if request.method == "POST" else None
        if cluster is None:
            return super().changeform_view(request, object_id, *args, **kwargs)

        # A preview makes the very edit that Save would, and then rolls it back.
        is_preview = PREVIEW_BUTTON in request.POST
        with transaction.atomic():
            with changing_prices(cluster, request.user) as change:  # type: ignore[arg-type]
                response = super().changeform_view(request, object_id, *args, **kwargs)
            is_valid = isinstance(response, HttpResponseRedirect)
            if is_valid and is_preview:
                transaction.set_rollback(True)

        if is_preview and not is_valid and _is_for_panel(request):
            return render(request, EFFECT_PANEL, {"errors": _errors_in(response)})
        if not is_valid:
            return response
        if is_preview:
            return self._preview(request, change)
        self._say_what_follows(request, change)
        return response

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        if PREVIEW_BUTTON in request.POST:
            # Django would announce that it has been saved.
            return HttpResponseRedirect(request.path)
        return super().response_change(request, obj)

    def _preview(self, request: HttpRequest, change: PriceChange) -> HttpResponse:
        if _is_for_panel(request):
            return render(request, EFFECT_PANEL, {"lines": preview_lines(change)})
        posted = request.POST.copy()
        del posted[PREVIEW_BUTTON]
        context = self.admin_site.each_context(request) | {
            "title": "What this change would do",
            "lines": preview_lines(change),
            "posted": list(posted.lists()),
        }
        return render(request, "admin/jobs/price_preview.html", context)

    def _say_what_follows(self, request: HttpRequest, change: PriceChange) -> None:
        cluster = change.cluster
        if not cluster.currency and cluster.prices.exists():
            messages.warning(request, "Money is shown once the price has a currency too.")
        count = (change.runs() | change.runs_with_other_energy()).count()
        if not count:
            return
        runs = "1 run" if count == 1 else f"{count:,} runs"
        if cluster.polls.filter(source="upkeep", is_on=False).exists():
            warning = f"The upkeep poll is off. Switch it on to reprice {runs}."
            messages.warning(request, warning)
        else:
            messages.info(request, f"The next poll will reprice {runs}.")


def _is_for_panel(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def _errors_in(refused_page: Any) -> list[str]:
    """Return each complaint of the form that Django would have shown again, with its field."""
    context = refused_page.context_data
    forms = [context["adminform"].form]
    errors = []
    for inline in context["inline_admin_formsets"]:
        forms += inline.formset.forms
        errors += inline.formset.non_form_errors()
    for form in forms:
        errors += form.non_field_errors()
        errors += [f"{field.label}: {error}" for field in form for error in field.errors]
    return errors
