"""Django's settings. Everything that a site chooses comes from the environment."""

import socket
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import urlsplit

import django_stubs_ext
from django.core.exceptions import ImproperlyConfigured

from hpcportal import connections, datadir, environment

django_stubs_ext.monkeypatch()


def _require_extra(extra: str, package: str) -> None:
    if find_spec(package) is None:
        raise ImproperlyConfigured(
            f"{package} is missing. Install hpcportal with its [{extra}] extra."
        )


def _folder_of(package: str) -> Path:
    """Find a package without importing it, which is slow for these."""
    spec = find_spec(package)
    if spec is None or spec.origin is None:
        raise ImproperlyConfigured(f"{package} is missing. Install hpcportal again.")
    return Path(spec.origin).parent


DEBUG = environment.switch("DEBUG")
IS_DEMO = False  # Only the demo command turns this on.
DATA_DIR = datadir.location()
COMMAND_TIMEOUT_SECONDS = environment.number("COMMAND_TIMEOUT_SECONDS", 300)
WEB_WORKERS = environment.number("WEB_WORKERS", 4)
METRICS_TOKEN = environment.text("METRICS_TOKEN")
HELP_CONTACT = environment.text("HELP_CONTACT")
REDIS_URL = environment.text("REDIS_URL")
TIME_ZONE = "UTC"
USE_I18N = False
FORMAT_MODULE_PATH = "hpcportal.formats"

# The database

_database_url = environment.text("DATABASE_URL")
if _database_url:
    DATABASES = {"default": connections.postgresql(_database_url)}
    SECRET_KEY = environment.required(
        "SECRET_KEY", "with PostgreSQL, so that every host signs with the same key"
    )
else:
    DATABASES = {"default": connections.sqlite(DATA_DIR)}
    SECRET_KEY = environment.text("SECRET_KEY") or datadir.secret_key(DATA_DIR)
if len(SECRET_KEY) < 32:
    raise environment.invalid(
        "SECRET_KEY", "needs 32 characters or more. `openssl rand -hex 32` makes one."
    )
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

# Apps, templates and static files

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
    "hpcportal.sent_forms.SentFormMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "hpcportal.signin.proxy.ProxyHeaderMiddleware",
    "hpcportal.signin.required.SignInRequiredMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "reports.display.http.BadRequestMiddleware",
    "axes.middleware.AxesMiddleware",
]
# After a double click the browser drops the first answer, and a message in its cookie with it.
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
ROOT_URLCONF = "hpcportal.urls"

# A wheel carries the templates inside this package. A checkout has them beside it.
_templates = Path(__file__).parent / "templates"
if not _templates.is_dir():
    _templates = Path(__file__).parent.parent / "templates"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_templates],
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

STATICFILES_DIRS = [
    ("plotly", _folder_of("plotly") / "package_data"),
    _folder_of("ninja") / "static",
]
WHITENOISE_USE_FINDERS = True
WHITENOISE_MAX_AGE = 3600

# The public address

_url = urlsplit(environment.text("URL"))
PUBLIC_ORIGIN = ""
CSRF_TRUSTED_ORIGINS = []
if environment.text("URL"):
    if _url.scheme not in ("http", "https") or not _url.hostname:
        raise environment.invalid(
            "URL", "must be the portal's address, such as https://hpc.example.org/portal."
        )
    PUBLIC_ORIGIN = f"{_url.scheme}://{_url.netloc}"
    CSRF_TRUSTED_ORIGINS = [PUBLIC_ORIGIN]
ALLOWED_HOSTS = ["localhost", "127.0.0.1", "[::1]", _url.hostname or socket.gethostname()]

URL_PREFIX = _url.path.rstrip("/")
FORCE_SCRIPT_NAME = URL_PREFIX or None
STATIC_URL = f"{URL_PREFIX}/static/"
SESSION_COOKIE_NAME = "hpcportal_session"
SESSION_COOKIE_PATH = URL_PREFIX or "/"
CSRF_COOKIE_NAME = "hpcportal_csrf"
CSRF_COOKIE_PATH = SESSION_COOKIE_PATH

if _url.scheme == "https":
    SESSION_COOKIE_SECURE = True
    CSRF_COOKIE_SECURE = True
    SECURE_SSL_REDIRECT = True
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]
    SECURE_HSTS_SECONDS = 365 * 86400
# These ask for HSTS on every subdomain and in preload lists, which is the domain owner's choice.
SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        # Plotly lays its charts out with inline styles.
        "style-src": ["'self'", "'unsafe-inline'"],
        "img-src": ["'self'", "data:", "blob:"],
        "base-uri": ["'none'"],
        "object-src": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# Mail

EMAIL_URL = environment.text("EMAIL_URL")
if EMAIL_URL:
    globals().update(connections.mail_server(EMAIL_URL))
EMAIL_TIMEOUT = 30
EMAIL_DOMAIN = environment.text("EMAIL_DOMAIN").removeprefix("@")
DEFAULT_FROM_EMAIL = environment.text(
    "EMAIL_FROM", f"hpcportal@{EMAIL_DOMAIN or _url.hostname or socket.gethostname()}"
)

# Sign-in

AUTH_USER_MODEL = "jobs.User"
LOGIN_URL = "sign-in"
LOGIN_REDIRECT_URL = f"{URL_PREFIX}/"
LOGOUT_REDIRECT_URL = "sign-in"
CSRF_FAILURE_VIEW = "hpcportal.signin.required.form_expired"
AUTH_PASSWORD_VALIDATORS = [
    {
        "NAME": "django.contrib.auth.password_validation.MinimumLengthValidator",
        "OPTIONS": {"min_length": 12},
    },
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
# Stored sessions name these paths, so moving a backend would sign its users out.
AUTHENTICATION_BACKENDS = [
    "axes.backends.AxesStandaloneBackend",
    "django.contrib.auth.backends.ModelBackend",
    "hpcportal.signin.proxy.ProxyHeaderBackend",
]

# Behind a proxy everyone has one address, so locking an address alone would lock out the site.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_USERNAME_CALLABLE = "hpcportal.signin.outside.throttled_name"
AXES_WHITELIST_CALLABLE = "hpcportal.signin.outside.is_unthrottled"
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "signin/locked_out.html"
AXES_DISABLE_ACCESS_LOG = True
AXES_ENABLE_ADMIN = False

PROXY_USER_HEADER = environment.text("PROXY_USER_HEADER")
PROXY_SECRET = environment.text("PROXY_SECRET")

OIDC_RP_CLIENT_ID = environment.text("OIDC_CLIENT_ID")
OIDC_USERNAME_CLAIM = environment.text("OIDC_USERNAME_CLAIM", "preferred_username")
if OIDC_RP_CLIENT_ID:
    _require_extra("oidc", "mozilla_django_oidc")
    AUTHENTICATION_BACKENDS.append("hpcportal.signin.oidc.OidcBackend")
    _for_oidc = "for OpenID Connect"
    OIDC_RP_CLIENT_SECRET = environment.required("OIDC_CLIENT_SECRET", _for_oidc)
    OIDC_OP_AUTHORIZATION_ENDPOINT = environment.required("OIDC_AUTHORIZATION_URL", _for_oidc)
    OIDC_OP_TOKEN_ENDPOINT = environment.required("OIDC_TOKEN_URL", _for_oidc)
    OIDC_OP_USER_ENDPOINT = environment.required("OIDC_USERINFO_URL", _for_oidc)
    OIDC_OP_JWKS_ENDPOINT = environment.required("OIDC_JWKS_URL", _for_oidc)
    OIDC_RP_SIGN_ALGO = "RS256"
    OIDC_USE_PKCE = True
    OIDC_TIMEOUT = 10
    LOGIN_REDIRECT_URL_FAILURE = f"{URL_PREFIX}/sign-in/?refused=1"
    OIDC_RP_SCOPES = "openid profile"
    # A provider may refuse a scope that it has not granted, so this is asked for only if needed.
    if EMAIL_URL:
        OIDC_RP_SCOPES += " email"

LDAP_URL = environment.text("LDAP_URL")
LDAP_BASE_DN = environment.text("LDAP_BASE_DN")
LDAP_USERNAME_ATTRIBUTE = environment.text("LDAP_USERNAME_ATTRIBUTE", "uid")
if LDAP_URL:
    _require_extra("ldap", "django_auth_ldap")
    environment.required("LDAP_BASE_DN", "for LDAP")
    AUTHENTICATION_BACKENDS.append("hpcportal.signin.directory.LdapBackend")
    AUTH_LDAP_BIND_DN = environment.text("LDAP_BIND_DN")
    AUTH_LDAP_BIND_PASSWORD = environment.text("LDAP_BIND_PASSWORD")
    AUTH_LDAP_START_TLS = environment.switch("LDAP_START_TLS")

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        # A warning for each 404 would copy mistyped sign-in links into the log.
        "django": {"handlers": [], "level": "ERROR"},
        "axes": {"level": "ERROR"},
        "stamina": {"level": "ERROR"},
    },
}
