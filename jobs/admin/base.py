"""What several admin pages share."""

from typing import Any

from django.contrib import admin
from django.forms import ModelForm
from django.http import HttpRequest


class FactsAdmin(admin.ModelAdmin[Any]):
    """For rows that can only be looked at."""

    show_full_result_count = False
    list_select_related = ["cluster"]
    list_filter = ["cluster"]

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False


class WordyHistoryAdmin(admin.ModelAdmin[Any]):
    """Its history gives the old and new values, where Django's would only name the fields."""

    def construct_change_message(  # type: ignore[override]
        self, request: HttpRequest, form: ModelForm[Any], formsets: Any, add: bool = False
    ) -> str:
        sentences = []
        for name in form.fields if add else form.changed_data:
            label = form[name].label
            new = form.cleaned_data[name]
            if add:
                sentences.append(f"{label}: {new}.")
            else:
                old = form.fields[name].to_python(form.initial[name])
                sentences.append(f"{label}: was {old}, now {new}.")
        return " ".join(sentences) or "Nothing changed."
