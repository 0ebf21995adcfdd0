import json
import re
import subprocess
import threading
import time
from datetime import timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx
import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import rsa
from django.core.management import CommandError
from django.utils import timezone

from hpcportal.models import ApiToken, SignInLink
from hpcportal.signin.outside import outside_user
from jobs.models import User
from tests.support.services import free_port, program, running, wait_for
from tests.support.site import Site


def who(client, **options):
    match = re.search(r'class="me"[^>]*>([^<]*)', client.get("/account/", **options).text)
    return match and match[1]


def test_a_link_works_once_and_expires(command, client):
    first, second = (command("user", "wren", "--link").strip() for _ in range(2))
    assert (client.head(first).status_code, client.get(first).status_code, who(client)) == (
        405,
        302,
        "wren",
    )
    client.logout()
    SignInLink.objects.update(created=timezone.now() - timedelta(hours=25))
    assert (client.get(first).status_code, client.get(second).status_code, who(client)) == (
        404,
        404,
        None,
    )


def test_people_make_and_revoke_their_own_tokens_which_are_stored_hashed(db, client):
    def status():
        return client.get("/api/v1/jobs", headers={"Authorization": f"Bearer {token}"}).status_code

    client.force_login(wren := User.objects.create(username="wren"))
    token = client.post("/account/", {"action": "create", "name": "script"}).context["new_token"]
    revoke = {"action": "revoke", "token": ApiToken.objects.get().pk}
    assert (
        status(),
        token in str(list(ApiToken.objects.values())),
        token in client.get("/account/").text,
    ) == (
        200,
        False,
        False,
    )
    client.force_login(User.objects.create(username="ibis"))
    assert (client.post("/account/", revoke).status_code, status()) == (404, 200)
    client.force_login(wren)
    client.post("/account/", revoke)
    assert status() == 401


def test_password_attempts_are_throttled_without_locking_others_out(db, client):
    url = "/sign-in/"
    for name in ("wren", "ibis"):
        User.objects.create_user(name, password="the right password")
    for name in ("wren", "WREN", "Wren", "wren", "wren"):
        client.post(url, {"username": name, "password": "wrong"})
    assert (
        client.post(url, {"username": "wren", "password": "the right password"}).status_code == 429
    )
    assert (
        client.post(url, {"username": "ibis", "password": "the right password"}).status_code == 302
    )


def test_the_header_is_believed_only_with_the_secret(db, client, settings):
    def as_seen(name, secret="shared"):
        client.logout()
        return who(client, headers={"X-Remote-User": name, "X-Proxy-Secret": secret})

    User.objects.create_superuser("boss")
    assert as_seen("wren") is None
    settings.PROXY_USER_HEADER = "X-Remote-User"
    assert as_seen("wren", "") is None
    settings.PROXY_SECRET = "shared"
    assert (as_seen("wren", "guess"), as_seen("wren"), as_seen("boss"), as_seen("a b")) == (
        None,
        "wren",
        None,
        None,
    )
    User.objects.filter(username="boss").update(signs_in_outside=True)
    assert as_seen("boss") == "boss"


def test_an_outside_identity_is_not_made_an_admin_by_accident(command):
    outside_user("hpcadmin")
    with pytest.raises(CommandError, match="already signs in as hpcadmin from outside"):
        command("user", "hpcadmin", "--admin", "--link")
    command("user", "hpcadmin", "--admin", "--outside")
    assert outside_user("hpcadmin").is_superuser


def test_the_header_is_believed_over_a_protected_unix_socket(tmp_path):
    site, path = Site(tmp_path / "data", PROXY_USER_HEADER="X-Remote-User"), tmp_path / "s"

    def as_seen():
        with httpx.Client(
            transport=httpx.HTTPTransport(uds=str(path)), base_url="http://localhost"
        ) as client:
            return who(client, headers={"X-Remote-User": "wren"})

    with running(
        *site.argv("serve", "--bind", f"unix:{path}"), env=site.env, stdout=subprocess.DEVNULL
    ):
        wait_for(path.exists, "the socket")
        assert as_seen() == "wren"
        path.chmod(0o777)
        assert as_seen() is None


def sign_in(site, name, password):
    client = site.browser()
    client.get("/sign-in/")
    client.post(
        "/sign-in/",
        data={
            "username": name,
            "password": password,
            "csrfmiddlewaretoken": client.cookies["hpcportal_csrf"],
        },
    )
    return who(client)


def test_ldap(tmp_path):
    slapd, port = program("slapd"), free_port()
    if not find_spec("django_auth_ldap"):
        pytest.skip("django-auth-ldap is not installed")
    schemas = "".join(f"include /etc/ldap/schema/{name}.schema\n" for name in ("core", "cosine"))
    (tmp_path / "conf").write_text(
        f'{schemas}modulepath /usr/lib/ldap\nmoduleload back_mdb\ndatabase mdb\nsuffix "o=test"\ndirectory {tmp_path}\n'
    )
    entry = (
        "dn: uid={0},o=test\nobjectClass: account\nobjectClass: simpleSecurityObject\n"
        "uid: {0}\nuserPassword: pw-{0}\n\n"
    )
    entries = (
        "dn: o=test\nobjectClass: organization\no: test\n\n"
        + entry.format("wren")
        + entry.format("admin")
    )
    subprocess.run(
        [program("slapadd"), "-f", tmp_path / "conf"], input=entries, text=True, check=True
    )
    site = Site(tmp_path / "data", LDAP_URL=f"ldap://127.0.0.1:{port}", LDAP_BASE_DN="o=test")
    with (
        running(slapd, "-d0", "-f", tmp_path / "conf", "-h", f"ldap://127.0.0.1:{port}", port=port),
        site.serving(),
    ):
        assert (
            sign_in(site, "WREN", "pw-wren"),
            sign_in(site, "wren", "wrong"),
            sign_in(site, "*", "pw-wren"),
        ) == (
            "wren",
            None,
            None,
        )
        assert sign_in(site, "admin", "pw-admin") is None


class Provider(BaseHTTPRequestHandler):
    """An OpenID Connect provider that signs in whoever `claims` describes."""

    key, claims = rsa.generate_private_key(65537, 2048), {}

    def reply(self, body):
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def do_GET(self):
        url = urlsplit(self.path)
        asked = dict(parse_qsl(url.query))
        if url.path == "/authorize":
            self.send_response(302)
            self.send_header(
                "Location",
                f"{asked['redirect_uri']}?{urlencode({'code': asked['nonce'], 'state': asked['state']})}",
            )
            self.end_headers()
        elif url.path == "/jwks":
            self.reply(
                {
                    "keys": [
                        jwt.algorithms.RSAAlgorithm.to_jwk(self.key.public_key(), as_dict=True)
                        | {"kid": "k", "alg": "RS256"}
                    ]
                }
            )
        else:
            self.reply({"sub": "1"} | self.claims)

    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        claims = {
            "sub": "1",
            "aud": "portal",
            "nonce": form["code"],
            "exp": time.time() + 60,
        } | self.claims
        self.reply(
            {
                "access_token": "a",
                "id_token": jwt.encode(claims, self.key, "RS256", headers={"kid": "k"}),
            }
        )

    def log_message(self, *arguments):
        pass


def test_openid_connect(tmp_path):
    def as_seen(**claims):
        Provider.claims = claims
        client = site.browser()
        assert client.get("/oidc/start/").status_code == 200
        return who(client)

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        threading.Thread(target=provider.serve_forever, daemon=True).start()
        paths = {
            "AUTHORIZATION": "authorize",
            "TOKEN": "token",
            "USERINFO": "userinfo",
            "JWKS": "jwks",
        }
        urls = {
            f"OIDC_{name}_URL": f"http://127.0.0.1:{provider.server_port}/{path}"
            for name, path in paths.items()
        }
        site = Site(tmp_path, OIDC_CLIENT_ID="portal", OIDC_CLIENT_SECRET="s", **urls)
        with site.serving():
            assert "Sign in with your organisation" in site.browser().get("/").text
            assert as_seen(preferred_username="wren") == "wren"
            assert [
                as_seen(preferred_username="admin"),
                as_seen(),
                as_seen(preferred_username="wren", aud="other"),
            ] == [None] * 3
        provider.shutdown()
