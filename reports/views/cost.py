"""The cost page."""

from dataclasses import asdict
from urllib.parse import urlencode

from django.http import HttpResponse
from django.shortcuts import render
from django_htmx.http import replace_url

from reports.cost.page import CostPage, Fields
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters


def cost(request: SignedInRequest) -> HttpResponse:
    """A link fills the form in. The form itself is posted, as a script is too long for a link."""
    values = request.GET.dict() | request.POST.dict()
    clusters = chosen_clusters(request, str(values.get("cluster", "")))
    if not clusters:
        return render(request, "display/empty_site.html")
    cluster = clusters[0]
    fields = Fields.among({name: str(value) for name, value in values.items()})
    page = CostPage(request.user, cluster, fields, request.POST.get("script", ""))
    response = render(request, "cost/page.html", {"page": page, "cluster": cluster})
    if request.htmx:
        replace_url(response, "?" + urlencode({"cluster": cluster.name, **asdict(page.fields)}))
    return response
