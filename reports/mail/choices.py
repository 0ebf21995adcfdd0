"""The account page's form for which mail a person gets."""

from django import forms
from django.http import QueryDict

from jobs.models import User
from reports.mail.recipients import choose, recipient_named
from reports.models.mail import MailKind


class MailChoicesForm(forms.Form):
    def __init__(self, user: User, data: QueryDict | None) -> None:
        super().__init__(data)
        self.recipient = recipient_named(user.username)
        for kind in _kinds_for(user):
            self.fields[kind.value] = forms.BooleanField(
                label=kind.label, required=False, initial=self.recipient.wants(kind)
            )

    def save(self) -> None:
        for kind in self.changed_data:
            choose(self.recipient.name, kind, is_wanted=self.cleaned_data[kind])


def _kinds_for(user: User) -> list[MailKind]:
    kinds = [MailKind.AVOIDABLE, MailKind.IDLE, MailKind.NOTES, MailKind.ENDED]
    if user.access.top_led_accounts:
        kinds += [MailKind.BUDGET, MailKind.SUMMARY]
    if user.saved_questions.exists():
        kinds.append(MailKind.QUESTIONS)
    if user.is_superuser:
        kinds.append(MailKind.SOURCE)
    return kinds
