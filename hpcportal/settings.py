"""Every setting comes from an HPCPORTAL_ variable, or from the file that HPCPORTAL_..._FILE names."""

import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import django_stubs_ext
import environ
from django.core.exceptions import ImproperlyConfigured

from hpcportal import datadir

django_stubs_ext.monkeypatch()
_env = environ.FileAwareEnv()


def _text(name: str, default: str = "") -> str:
    return str(_env.ENVIRON.get(f"HPCPORTAL_{name}", "")).strip() or default


def _required(name: str, because: str) -> str:
    if not _text(name):
        raise ImproperlyConfigured(f"HPCPORTAL_{name} must be set {because}.")
    return _text(name)


def _number(name: str, default: int) -> int:
    text = _text(name, str(default))
    if not text.isdecimal() or not int(text):
        raise ImproperlyConfigured(
            f"HPCPORTAL_{name} must be a whole number above 0, not {text!r}."
        )
    return int(text)


def _switch(name: str) -> bool:
    text = _text(name, "false").lower()
    if text not in ("true", "false", "1", "0"):
        raise ImproperlyConfigured(f"HPCPORTAL_{name} must be true or false, not {text!r}.")
    return text in ("true", "1")


def _package(name: str, extra: str = "") -> Path:
    spec = find_spec(name)
    if spec is None or spec.origin is None:
        raise ImproperlyConfigured(
            f"{name} is missing. Install hpcportal with its [{extra}] extra."
        )
    return Path(spec.origin).parent


DEBUG = _switch("DEBUG")
IS_DEMO = False  # only the demo command turns this on
DATA_DIR = datadir.location()
COMMAND_TIMEOUT_SECONDS = _number("COMMAND_TIMEOUT_SECONDS", 300)
WEB_WORKERS = _number("WEB_WORKERS", 2)
METRICS_TOKEN = _text("METRICS_TOKEN")
HELP_CONTACT = _text("HELP_CONTACT")
REDIS_URL = _text("REDIS_URL")

_WRITE_AHEAD = "page_size=16384; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=4000"
DATABASES: dict[str, dict[str, Any]]
if _text("DATABASE_URL"):
    if not _text("DATABASE_URL").startswith(("postgres://", "postgresql://")):
        raise ImproperlyConfigured(
            "HPCPORTAL_DATABASE_URL must start with postgresql://. For SQLite, leave it unset."
        )
    SECRET_KEY = _required(
        "SECRET_KEY", "with PostgreSQL, so that every host signs with the same key"
    )
    try:
        DATABASES = {"default": _env.db_url_config(_text("DATABASE_URL"))}
    except ValueError:  # its message can quote the password
        raise ImproperlyConfigured(
            "HPCPORTAL_DATABASE_URL cannot be read. In a password, write / as %2F, # as %23 and ? as %3F."
        ) from None
    # Compiling a short query just in time takes longer than running it.
    DATABASES["default"]["OPTIONS"] = {"connect_timeout": 10, "options": "-c jit=off"} | DATABASES[
        "default"
    ].get("OPTIONS", {})
else:
    SECRET_KEY = _text("SECRET_KEY") or datadir.secret_key(DATA_DIR)
    _journal = "journal_mode=DELETE" if datadir.is_on_network(DATA_DIR) else _WRITE_AHEAD
    DATABASES = {
        "default": {
            "ENGINE": "django.db.backends.sqlite3",
            "NAME": datadir.private_file(DATA_DIR, "hpcportal.sqlite3"),
            "OPTIONS": {
                "transaction_mode": "IMMEDIATE",
                "timeout": 300,
                "init_command": f"PRAGMA {_journal}; PRAGMA cache_size=-48000; PRAGMA temp_store=MEMORY",
            },
        }
    }
DATABASES["default"] |= {"CONN_MAX_AGE": 300, "CONN_HEALTH_CHECKS": True}
if len(SECRET_KEY) < 32:
    raise ImproperlyConfigured(
        "HPCPORTAL_SECRET_KEY needs 32 characters or more. `openssl rand -hex 32` makes one."
    )
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "hpcportal",
    "reports",
    "jobs",
    # The admin's modules load with the URLs, so that commands start without them.
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "hpcportal.signin.proxy.ProxyHeaderMiddleware",
    "django.contrib.auth.middleware.LoginRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "reports.display.http.BadRequestMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "hpcportal.urls"

_here = Path(__file__).parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel carries the templates inside this package; a checkout has them beside it.
        "DIRS": [
            _here / "templates" if (_here / "templates").is_dir() else _here.parent / "templates"
        ],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": ["reports.display.templatetags", "django.templatetags.static"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "hpcportal.context.site",
            ],
        },
    }
]

_url = urlsplit(_text("URL"))
if _text("URL") and (_url.scheme not in ("http", "https") or not _url.hostname):
    raise ImproperlyConfigured(
        "HPCPORTAL_URL must be the portal's address, such as https://hpc.example.org/portal."
    )
PUBLIC_ORIGIN = f"{_url.scheme}://{_url.netloc}" if _url.hostname else ""
FORCE_SCRIPT_NAME = _url.path.rstrip("/") or None
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _url.hostname or socket.gethostname()]
CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN] if PUBLIC_ORIGIN else []
SESSION_COOKIE_NAME, CSRF_COOKIE_NAME = "hpcportal_session", "hpcportal_csrf"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = FORCE_SCRIPT_NAME or "/"
if _url.scheme == "https":
    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 86400
# These two ask for HSTS on every subdomain and in browsers' preload lists: a choice for the domain's owner.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly lays its charts out with inline styles
        "img-src": ["'self'", "data:", "blob:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

STATIC_URL = f"{FORCE_SCRIPT_NAME or ''}/static/"
# django-ninja is not listed as an app because importing it is slow.
STATICFILES_DIRS = [("plotly", _package("plotly") / "package_data"), _package("ninja") / "static"]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600

AUTH_USER_MODEL = "jobs.User"
LOGIN_URL, LOGIN_REDIRECT_URL, LOGOUT_REDIRECT_URL = "sign-in", "overview", "sign-in"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "hpcportal.signin.proxy.ProxyHeaderBackend",
]
# Behind a proxy everyone has the same address, so locking an address alone would lock out the whole site.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "hpcportal.signin.outside.throttled_name"
AXES_FAILURE_LIMIT, AXES_COOLOFF_TIME, AXES_RESET_ON_SUCCESS = 5, 0.25, True
AXES_LOCKOUT_TEMPLATE = "signin/locked_out.html"
AXES_DISABLE_ACCESS_LOG, AXES_ENABLE_ADMIN = True, False

PROXY_USER_HEADER, PROXY_SECRET = _text("PROXY_USER_HEADER"), _text("PROXY_SECRET")

if OIDC_RP_CLIENT_ID := _text("OIDC_CLIENT_ID"):
    _package("mozilla_django_oidc", "oidc")
    AUTHENTICATION_BACKENDS.append("hpcportal.signin.oidc.OidcBackend")
    OIDC_RP_CLIENT_SECRET = _required("OIDC_CLIENT_SECRET", "for OpenID Connect")
    OIDC_OP_AUTHORIZATION_ENDPOINT = _required("OIDC_AUTHORIZATION_URL", "for OpenID Connect")
    OIDC_OP_TOKEN_ENDPOINT = _required("OIDC_TOKEN_URL", "for OpenID Connect")
    OIDC_OP_USER_ENDPOINT = _required("OIDC_USERINFO_URL", "for OpenID Connect")
    OIDC_OP_JWKS_ENDPOINT = _required("OIDC_JWKS_URL", "for OpenID Connect")
    OIDC_RP_SIGN_ALGO, OIDC_RP_SCOPES, OIDC_USE_PKCE, OIDC_TIMEOUT = (
        "RS256",
        "openid profile",
        True,
        10,
    )
    LOGIN_REDIRECT_URL_FAILURE = f"{FORCE_SCRIPT_NAME or ''}/sign-in/?refused=1"
    LOGIN_REDIRECT_URL = f"{FORCE_SCRIPT_NAME or ''}/"
OIDC_USERNAME_CLAIM = _text("OIDC_USERNAME_CLAIM", "preferred_username")

LDAP_BASE_DN, LDAP_USERNAME_ATTRIBUTE = (
    _text("LDAP_BASE_DN"),
    _text("LDAP_USERNAME_ATTRIBUTE", "uid"),
)
if AUTH_LDAP_SERVER_URI := _text("LDAP_URL"):
    _package("django_auth_ldap", "ldap")
    _required("LDAP_BASE_DN", "for LDAP")
    AUTHENTICATION_BACKENDS.append("hpcportal.signin.directory.LdapBackend")
    AUTH_LDAP_BIND_DN, AUTH_LDAP_BIND_PASSWORD = _text("LDAP_BIND_DN"), _text("LDAP_BIND_PASSWORD")
    AUTH_LDAP_START_TLS = _switch("LDAP_START_TLS")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # A warning for each 404 would copy mistyped sign-in links into the log.
    "loggers": {"django": {"handlers": [], "level": "ERROR"}, "axes": {"level": "ERROR"}},
}
