"""Addresses that carry a page's choices on to the next page."""

from urllib.parse import urlencode

from django.urls import reverse

from jobs.models import Cluster
from reports.periods import Period


def url_with(name: str, /, *path_parts: object, **parameters: object) -> str:
    """Return a page's address with a query. Blank values are left out, and a Period spelled out."""
    query: dict[str, object] = {}
    for key, value in parameters.items():
        if isinstance(value, Period):
            query |= value.parameters
        elif value is not None and value != "":
            query[key] = value
    path = reverse(name, args=path_parts)
    if not query:
        return path
    return f"{path}?{urlencode(query)}"


def url_of_pipeline(cluster: Cluster, user: str, pipeline_run: str) -> str:
    return url_with("pipeline", cluster.name, pipeline_run, user=user)
