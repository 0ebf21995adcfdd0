"""The Explore page: ready questions, the menus that make any other, and its answer."""

from typing import Any
from urllib.parse import urlencode

from django.http import HttpResponseBase, QueryDict
from django.shortcuts import redirect, render

from jobs.models import Cluster
from jobs.sums.time_steps import MONTH, TimeStep
from reports.coverage.recorded import Coverage, partly_covered
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import (
    PERIOD_FIELDS,
    chosen_clusters,
    chosen_period,
    period_in_url,
    wants_all_rows,
)
from reports.errors import BadRequestError
from reports.explore import ready
from reports.explore.answer import Answer
from reports.explore.charts import charts_of
from reports.explore.dimensions import every_dimension
from reports.explore.measures import measures_offered
from reports.explore.menus import Filters
from reports.explore.question import Question
from reports.explore.table import Table
from reports.mail.kinds.questions import why_never_mailed
from reports.models.labels import Labelling
from reports.notes.conditions import join_conditions
from reports.notes.variables import VARIABLES
from reports.periods import Period, today

_QUESTION_FIELDS = ("by", "show", "where")
_SCOPE_FIELDS = ("cluster", *PERIOD_FIELDS)
# The menus offer one more than the question has, up to this many.
_MOST_MENUS = 3


def explore(request: SignedInRequest, is_under_groups: bool = False) -> HttpResponseBase:
    if _is_from_the_menus(request.GET):
        return redirect(f"{request.path}?{urlencode(_joined(request.GET), safe=',')}")
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    question = Question.read(*(request.GET.get(field, "") for field in _QUESTION_FIELDS))
    period = period_in_url(request, clusters) or _fitting_period(request, clusters, question)
    if wants_csv(request):
        rows = map(question.plain_row, question.rows(request.user, clusters, period))
        return csv_response(f"{question.title} {period.dates}", question.row_type, rows)

    context = _menus_context(request, clusters, question) | {"period": period}
    if not any(field in request.GET for field in _QUESTION_FIELDS):
        context["ready"] = ready.about_groups() if is_under_groups else ready.about_the_cluster()
        context["saved"] = request.user.saved_questions.all()
        return render(request, "explore/start.html", context)

    try:
        context |= _answer_context(request, Answer(request.user, clusters, period, question))
    except BadRequestError as error:
        # The whole condition goes in the box, since the message counts its characters.
        context["filters"] = Filters(request.user, clusters, "")
        context["filters"].typed = question.where
        return render(request, "explore/answer.html", context | {"error": error}, status=400)
    return render(request, "explore/answer.html", context)


def _is_from_the_menus(parameters: QueryDict) -> bool:
    """The menus repeat a name, where the address of a question has each once."""
    return any(len(parameters.getlist(field)) > 1 for field in _QUESTION_FIELDS)


def _joined(parameters: QueryDict) -> dict[str, Any]:
    joined = {
        "by": ",".join(filter(None, parameters.getlist("by"))),
        "show": ",".join(filter(None, parameters.getlist("show"))),
        "where": join_conditions(parameters.getlist("where")),
    }
    others = {name: value for name, value in parameters.items() if name not in joined}
    return {name: value for name, value in (joined | others).items() if value}


def _fitting_period(
    request: SignedInRequest, clusters: list[Cluster], question: Question
) -> Period:
    """Thirty days would give a question by month only a bar or two."""
    steps = [each for each in question.by if isinstance(each, TimeStep) and each.is_whole_months]
    if not steps:
        return chosen_period(request, clusters)
    recent = Period.named("12m", today(clusters))
    coverages = [Coverage(cluster) for cluster in clusters]
    if steps == [MONTH] and any(each.spans and not each.is_partial(recent) for each in coverages):
        return recent
    return Period(preset="all")


def _menus_context(
    request: SignedInRequest, clusters: list[Cluster], question: Question
) -> dict[str, Any]:
    scope = {field: request.GET[field] for field in _SCOPE_FIELDS if request.GET.get(field)}
    return {
        "question": question,
        "scope": scope,
        "dimensions": every_dimension().values(),
        "measures": measures_offered(clusters, question.show),
        "chosen_dimensions": _with_a_free_menu([each.name for each in question.by]),
        "chosen_measures": _with_a_free_menu([each.name for each in question.show]),
        "filters": Filters(request.user, clusters, question.where),
        "variables": _variables(),
        "why_never_mailed": why_never_mailed(request.user),
    }


def _variables() -> list[tuple[str, str]]:
    """Return what a condition can name, each with its meaning."""
    labels = [(name, "A label of this site's") for name in Labelling.all()]
    return [*labels, *((name, variable.meaning) for name, variable in VARIABLES.items())]


def _with_a_free_menu(names: list[str]) -> list[str]:
    if len(names) >= _MOST_MENUS:
        return names
    return [*names, ""]


def _answer_context(request: SignedInRequest, answer: Answer) -> dict[str, Any]:
    context: dict[str, Any] = {
        "answer": answer,
        "partly_covered": partly_covered(answer.coverages, answer.period),
    }
    if answer.rows:
        table = Table(answer, shows_all=wants_all_rows(request))
        context |= {"table": table, "period_before": table.period_before}
        context["charts"] = charts_of(answer)
    return context
