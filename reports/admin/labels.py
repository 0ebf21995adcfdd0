"""Entering labels one at a time. `hpcportal labels` loads a table of them."""

from django import forms
from django.contrib import admin

from jobs.admin.base import WordyHistoryAdmin
from jobs.sources.labels import label_name, tidy_value
from reports.explore.labels import problem_with_name
from reports.models.labels import Label


class LabelForm(forms.ModelForm[Label]):
    def clean_name(self) -> str:
        name = label_name(self.cleaned_data["name"])
        if problem := problem_with_name(name):
            raise forms.ValidationError("Choose another: %(problem)s.", params={"problem": problem})
        return name

    def clean_value(self) -> str:
        return tidy_value(self.cleaned_data["value"])


@admin.register(Label)
class LabelAdmin(WordyHistoryAdmin):
    form = LabelForm
    list_display = ["name", "value", "account", "user", "cluster"]
    list_filter = ["name", "cluster"]
    list_select_related = ["cluster"]
    search_fields = ["value", "account", "user"]
    save_as = True
