"""A job's page while it waits."""

from django.http import HttpResponse
from django.shortcuts import render

from jobs.models import Job, PendingJob
from reports.display import charts
from reports.display.http import SignedInRequest
from reports.waiting.priority import MAX_ENTRIES_SHOWN, Waiting


def waiting_page(
    request: SignedInRequest, entries: list[PendingJob], earlier_runs: list[Job]
) -> HttpResponse:
    choices = Waiting.each_of(entries)
    by_key = {choice.key: choice for choice in choices}
    waiting = by_key.get(request.GET.get("entry", ""), choices[0])
    context = {
        "cluster": waiting.job.cluster,
        "job": waiting.job,
        "waiting": waiting,
        "choices": choices,
        "may_have_more_choices": len(choices) == MAX_ENTRIES_SHOWN,
        "other_runs": earlier_runs,
        "is_stale": waiting.is_stale,
        "chart": _priority_chart(waiting),
    }
    return render(request, "waiting/job.html", context)


def _priority_chart(waiting: Waiting) -> charts.Chart:
    terms = waiting.breakdown.terms
    labels = [term.label for term in terms] + ["Priority"]
    bars: dict[str, list[int | None]] = {
        "Points": [*(term.points for term in terms), None],
        "Total": [*(None for _ in terms), waiting.job.priority],
    }
    title = "What is its priority made of?"
    chart = charts.by_category(title, "points", "Term", labels, bars, {"Total": "muted"})
    chart.layout["showlegend"] = False
    return chart
