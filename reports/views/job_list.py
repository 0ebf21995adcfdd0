"""The list of jobs, and the search box that leads to it or to one job."""

from django.db.models import Q
from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from jobs.models import Cluster, Job, Queue, User
from jobs.models.plain_queries import any_where, rows_where
from jobs.sources.queue_names import submitted_queue
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.links import url_with
from reports.display.parameters import chosen_clusters, period_in_url
from reports.job import search
from reports.job.filters import STATE_CHOICES, Selection
from reports.job.job_list import JobList
from reports.job.listing import MANY_RUNS, all_rows
from reports.job.ordering import DEFAULT_SORT, Place, Sort
from reports.job.rows import JobRow
from reports.periods import DEFAULT_PRESET, Period, today

ALL_TIME = Period(preset="all")
# These say whose jobs the list is of. If those have no recent run, the default period widens.
_SUBJECT_FILTERS = ("user", "account", "mine", "array", "pipeline", "job")
# These have no control in the form, which carries them along unseen.
_CARRIED = (
    *("period", "start", "end", "last", "sort"),
    *("array", "pipeline", "job", "workload", "ended", "failed", "outcome"),
)


def jobs(request: SignedInRequest) -> HttpResponseBase:
    viewer = request.user
    choices = request.GET
    clusters = chosen_clusters(request, choices.get("cluster", ""))
    requested_period = period_in_url(request, clusters)
    period = requested_period or _default_period(request, clusters)
    selection = Selection(viewer, clusters, period, choices)
    sort = Sort.parse(choices.get("sort") or DEFAULT_SORT)
    if wants_csv(request):
        return csv_response(f"jobs {period.dates}", JobRow, all_rows(selection, sort))

    after = Place.of_cursor(choices.get("after", ""))
    job_list = JobList(
        selection, sort, after, unfold="unfold" in choices, afresh="afresh" in choices
    )
    queues = rows_where(Queue, Q(cluster__in=clusters))
    context = {
        "list": job_list,
        "lines": job_list.rows,
        "filters": selection.filters,
        "period": period,
        "clusters": clusters,
        "sort": str(sort),
        "many_runs": MANY_RUNS,
        "is_widened": not requested_period and period == ALL_TIME,
        "is_filtered": bool(selection.filters or choices.get("cluster")),
        "sees_others": viewer.sees_everything or bool(viewer.access.led_accounts),
        "carried": {name: choices[name] for name in _CARRIED if name in choices},
        "states": STATE_CHOICES,
        "queues": sorted({submitted_queue(queue.name) for queue in queues}),
        "rules": sorted(selection.rules.rules, key=lambda rule: rule.label),
    }
    return render(request, "job/list.html", context)


def _default_period(request: SignedInRequest, clusters: list[Cluster]) -> Period:
    recent = Period.named(DEFAULT_PRESET, today(clusters))
    subject = {name: request.GET.get(name) for name in _SUBJECT_FILTERS}
    if any_where(Job, Selection(request.user, clusters, recent, subject).condition):
        return recent
    return ALL_TIME


def find(request: SignedInRequest) -> HttpResponse:
    """Find a job by its id or its log's name, a person (for staff), or jobs by their name."""
    text = request.GET.get("q", "").strip()
    typed_id = search.job_id_in(text)
    likely_ids = [typed_id] if typed_id else search.job_ids_of_log(text)
    for job_id in likely_ids:
        clusters = search.clusters_with(request.user, job_id)
        if len(clusters) == 1:
            return redirect("job", clusters[0].name, job_id)
        if clusters:
            return render(request, "job/find.html", {"job_id": job_id, "found_on": clusters})
    if typed_id:
        return render(request, "job/find.html", {"job_id": typed_id, "text": text}, status=404)
    if request.user.sees_everything and _is_a_person(text):
        return redirect("person", text)
    return redirect(url_with("jobs", name=search.name_in(text)))


def _is_a_person(name: str) -> bool:
    if not name:
        return False
    return Job.objects.filter(user=name).exists() or User.objects.filter(username=name).exists()
