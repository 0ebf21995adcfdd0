import re
from dataclasses import replace
from urllib.parse import urlencode

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render
from django.urls import reverse

from jobs.models import Job, PendingJob, Queue, User
from jobs.sources.queue_names import submitted_queue
from jobs.sources.records import State
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import chosen_clusters, period_in_url
from reports.job import listing
from reports.job.listing import JobQuery
from reports.job.lookup import part_of, runs_named
from reports.job.rows import JobRow
from reports.job.table import table_rows
from reports.notes.matching import RuleBook
from reports.periods import DEFAULT_PRESET, Period, today
from reports.waiting.priority import entries_named
from reports.waiting.queues import WaitingList

PAGE_SIZE = 50
_TEXT_FILTERS = ("user", "account", "queue", "state", "name", "array", "workload", "rule")


def jobs(request: SignedInRequest) -> HttpResponseBase:
    viewer, asked = request.user, request.GET
    clusters = chosen_clusters(request, asked.get("cluster", ""))
    period, rules = period_in_url(request, clusters), RuleBook()
    query = JobQuery(
        clusters,
        period or Period.named(DEFAULT_PRESET, today(clusters)),
        only_mine="mine" in asked,
        only_inefficient="inefficient" in asked,
        sort=asked.get("sort") or listing.DEFAULT_SORT,
        **{name: asked.get(name, "").strip() for name in _TEXT_FILTERS},
    )
    whose = JobQuery(
        clusters,
        query.period,
        query.user,
        query.account,
        array=query.array,
        only_mine=query.only_mine,
    )
    is_widened = not period and not listing.matching(viewer, whose).exists()
    if is_widened:
        query = replace(query, period=Period(preset="all"))
    found = listing.matching(viewer, query, rules)
    if wants_csv(request):
        return csv_response(f"jobs {query.period.dates}", JobRow, listing.all_rows(found, query))
    page = listing.page(
        found, query, asked.get("after", ""), PAGE_SIZE, fold_arrays="fold" in asked
    )
    waiting = PendingJob.objects.visible_to(viewer).filter(cluster__in=clusters)
    queues = Queue.objects.filter(cluster__in=clusters).values_list("name", flat=True)
    context = {
        "query": query,
        "period": query.period,
        "sort": query.sort,
        "is_widened": is_widened,
        "is_filtered": any(
            asked.get(name) for name in (*_TEXT_FILTERS, "inefficient", "mine", "cluster")
        ),
        "lines": table_rows(page.jobs, rules, page.arrays),
        "next": page.next,
        "waiting": WaitingList.of(
            waiting.filter(user=query.user) if query.user else waiting.owned_by(viewer), 3
        ),
        "sees_others": viewer.sees_everything or bool(viewer.access.led_accounts),
        "queues": sorted({submitted_queue(name) for name in queues}),
        "states": [state.value for state in State],
        "rules": sorted(rules.rules.values(), key=lambda rule: rule.label),
    }
    return render(request, "job/list.html", context)


def find(request: SignedInRequest) -> HttpResponse:
    """The search box: a job's id, a person (for support staff), or part of a job's name."""
    viewer, text = request.user, request.GET.get("q", "").strip()
    if match := re.fullmatch(r"(\d+(?:[_+][\d\[\],%:-]+|\[\d+\])?)(?:\.[\w.-]+)?", text):
        job_id, clusters = (
            re.sub(r"(?<=\d)\[(\d+)\]", r"_\1", match[1]),
            chosen_clusters(request, ""),
        )
        found: list[Job | PendingJob] = [
            *entries_named(viewer, clusters, job_id),
            *runs_named(viewer, clusters, job_id),
            *filter(None, (part_of(viewer, [cluster], job_id) for cluster in clusters)),
        ]
        names = sorted({viewer.access.clusters[job.cluster_id].name for job in found})
        if len(names) == 1:
            return redirect("job", names[0], job_id)
        return render(
            request,
            "job/find.html",
            {"job_id": job_id, "names": names},
            status=200 if names else 404,
        )
    may_be_person = text and viewer.sees_everything
    if may_be_person and (
        Job.objects.filter(user=text).exists() or User.objects.filter(username=text).exists()
    ):
        return redirect("person", text)
    return redirect(f"{reverse('jobs')}?{urlencode({'name': text})}")
