"""Saving a question, and changing one. Each form says how things should be, so it can be resent."""

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from reports.display.http import SignedInRequest
from reports.display.parameters import PERIOD_FIELDS, chosen_clusters, period_in_url
from reports.errors import BadRequestError
from reports.explore.question import Question
from reports.models.saved_questions import MAX_NAME_CHARACTERS, SavedQuestion

MAX_SAVED_QUESTIONS = 30


class SaveForm(forms.Form):
    name = forms.CharField(max_length=MAX_NAME_CHARACTERS)
    is_mailed = forms.BooleanField(required=False)


@require_POST
def save(request: SignedInRequest) -> HttpResponse:
    """The question is in the address, as on its page."""
    form = SaveForm(request.POST)
    if not form.is_valid():
        raise BadRequestError("name", f"it needs from 1 to {MAX_NAME_CHARACTERS} characters")
    question = SavedQuestion(user=request.user, parameters=_checked(request), **form.cleaned_data)
    messages.info(request, _store(question))
    return redirect(f"{_page_that_sent(request)}?{question.query_string}")


def _checked(request: SignedInRequest) -> dict[str, str]:
    """Return the parameters of a question that can be answered, or raise BadRequestError."""
    question = Question.read(*(request.GET.get(field, "") for field in ("by", "show", "where")))
    question.check()
    period_in_url(request, chosen_clusters(request, request.GET.get("cluster", "")))
    scope = {field: request.GET.get(field, "") for field in ("cluster", *PERIOD_FIELDS)}
    return question.parameters | {field: text for field, text in scope.items() if text}


def _store(question: SavedQuestion) -> str:
    """Return what to tell its owner."""
    saved = question.user.saved_questions
    if saved.exclude(name=question.name).count() >= MAX_SAVED_QUESTIONS:
        return f"It was not saved, as you have {MAX_SAVED_QUESTIONS} questions. Delete one first."
    stored, _ = saved.get_or_create(
        name=question.name, defaults={"parameters": question.parameters}
    )
    if stored.parameters != question.parameters:
        return f"It was not saved, as you have another question called “{stored}”."
    saved.filter(pk=stored.pk).update(is_mailed=question.is_mailed)
    if question.is_mailed:
        return (
            f"“{stored}” is saved. Each month you will be mailed its answer for the month before."
        )
    return f"“{stored}” is saved. Explore lists it on its first page."


@require_POST
def change(request: SignedInRequest, pk: int) -> HttpResponse:
    question = request.user.saved_questions.filter(pk=pk)
    if "delete" in request.POST:
        question.delete()
    else:
        question.update(is_mailed="mail" in request.POST)
    return redirect(_page_that_sent(request))


def _page_that_sent(request: SignedInRequest) -> str:
    under_groups = reverse("explore-groups")
    if request.POST.get("page") == under_groups:
        return under_groups
    return reverse("explore")
