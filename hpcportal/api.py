"""Mounts the reports' API behind bearer tokens."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import URLPattern, URLResolver
from ninja import NinjaAPI
from ninja.renderers import JSONRenderer
from ninja.security import HttpBearer

from hpcportal.models import ApiToken
from jobs.models import User
from reports.api import router
from reports.display import export
from reports.display.http import RETRY_AFTER_SECONDS
from reports.errors import BadRequestError, NotReadyError


class BearerToken(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        user = ApiToken.authenticate(token)
        if user:
            request.user = user
        return user


class Renderer(JSONRenderer):
    """Writes JSON as the commands do."""

    def render(self, request: HttpRequest, data: Any, *, response_status: int) -> str:
        return export.to_json(data)


api = NinjaAPI(
    title="hpcportal",
    version="1",
    description=(
        "Make a token on your account page. It sees what you see. Unknown figures are null."
    ),
    auth=BearerToken(),
    renderer=Renderer(),
    docs_url=None,
    urls_namespace="api",
)
api.add_router("", router)


@api.exception_handler(BadRequestError)
def bad_request(request: HttpRequest, error: BadRequestError) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=400)


@api.exception_handler(NotReadyError)
def not_ready(request: HttpRequest, error: NotReadyError) -> HttpResponse:
    response = api.create_response(request, {"detail": str(error)}, status=503)
    response["Retry-After"] = RETRY_AFTER_SECONDS
    return response


def urls() -> tuple[list[URLResolver | URLPattern], str, str]:
    """The API answers 401 where a page would redirect to the sign-in form."""
    patterns, app_name, namespace = api.urls
    for pattern in patterns:
        if isinstance(pattern, URLPattern):
            login_not_required(pattern.callback)
    return patterns, app_name, namespace


@login_not_required
def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api_docs.html")
