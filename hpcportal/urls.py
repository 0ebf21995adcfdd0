from django.conf import settings
from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.views import LoginView, LogoutView
from django.urls import URLPattern, URLResolver, include, path
from django.views.generic import RedirectView

from hpcportal import api
from hpcportal.client import views as client
from hpcportal.signin import account, terminal
from hpcportal.signin import views as signin
from hpcportal.status import health

handler500 = "hpcportal.serving.outages.server_error"

admin.autodiscover()
admin.site.site_url = f"{settings.URL_PREFIX}/"

urlpatterns: list[URLPattern | URLResolver] = [
    path("", include("reports.urls")),
    path("sign-in/", LoginView.as_view(template_name="signin/sign_in.html"), name="sign-in"),
    path("sign-in/link/<secret>", signin.by_link, name="sign-in-link"),
    path("sign-in/demo/<role>", signin.as_demo_role, name="demo-role"),
    path("sign-out/", LogoutView.as_view(), name="sign-out"),
    path("account/", account.account, name="account"),
    path("terminal/", terminal.approve, name="terminal"),
    path("status/", health.status, name="status"),
    path("client/hpcjob", client.hpcjob, name="hpcjob"),
    path("client/login", terminal.begin, name="terminal-begin"),
    path("client/token", terminal.collect, name="terminal-collect"),
    path("healthz", health.healthz, name="healthz"),
    path("metrics", health.metrics, name="metrics"),
    path("api/v1/docs", api.docs, name="api-docs"),
    path("api/v1/", api.urls()),
    path(
        "admin/login/",
        login_not_required(RedirectView.as_view(pattern_name="sign-in", query_string=True)),
    ),
    path("admin/", admin.site.urls),
]

if settings.OIDC_RP_CLIENT_ID:
    # This package is an optional extra.
    from mozilla_django_oidc import views as oidc

    start = login_not_required(oidc.OIDCAuthenticationRequestView.as_view())
    callback = login_not_required(oidc.OIDCAuthenticationCallbackView.as_view())
    urlpatterns += [
        path("oidc/start/", start, name="oidc_authentication_init"),
        path("oidc/callback/", callback, name="oidc_authentication_callback"),
    ]
