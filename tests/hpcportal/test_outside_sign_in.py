"""Identities that come from a proxy, a real LDAP server, or an OpenID Connect provider."""

import re
import socket
import subprocess
import time
from types import SimpleNamespace

import httpx
import pytest
from django.core.management import CommandError

from jobs.models import User
from tests.support.oidc import new_key, public_key, running_provider
from tests.support.services import certificate, free_port, program, running, wait_for
from tests.support.site import Site

SLAPD_CONF = """\
include /etc/ldap/schema/core.schema
include /etc/ldap/schema/cosine.schema
include /etc/ldap/schema/inetorgperson.schema
TLSCertificateFile {folder}/cert.pem
TLSCertificateKeyFile {folder}/key.pem
modulepath /usr/lib/ldap
moduleload back_mdb
database mdb
suffix "o=test"
directory {folder}
"""
LDAP_ROOT = "dn: o=test\nobjectClass: organization\no: test\n"
LDAP_PERSON = """
dn: uid={name},o=test
objectClass: inetOrgPerson
uid: {name}
cn: {name}
sn: {name}
mail: {name}@directory.example.org
userPassword: pw-{name}
"""


def who(client, **options):
    """Return the name on the account page, or None if it is not shown."""
    page = client.get("/account/", **options).text
    if "Sign out" not in page:
        return None
    return re.search("<h1>(.*)</h1>", page).group(1)


def through_proxy(client, name, secret="shared"):
    return who(client, headers={"X-Remote-User": name, "X-Proxy-Secret": secret})


@pytest.fixture
def proxy(db, settings):
    settings.PROXY_USER_HEADER = "X-Remote-User"
    settings.PROXY_SECRET = "shared"


def test_the_header_is_believed_with_the_secret(proxy, client):
    assert through_proxy(client, "wren") == "wren"


def test_the_header_is_not_believed_with_a_wrong_secret(proxy, client):
    assert through_proxy(client, "wren", "guess") is None


@pytest.mark.parametrize("unset", ["PROXY_USER_HEADER", "PROXY_SECRET"])
def test_the_header_is_not_believed_unless_both_settings_are_set(proxy, client, settings, unset):
    setattr(settings, unset, "")

    assert through_proxy(client, "wren", settings.PROXY_SECRET) is None


def test_refused_outside_sign_ins_lock_nobody_else_out(proxy, client, settings):
    secret = {"X-Proxy-Secret": settings.PROXY_SECRET}
    for _ in range(settings.AXES_FAILURE_LIMIT):
        client.get("/account/", headers={"X-Remote-User": "not a name", **secret})

    assert client.get("/account/", headers={"X-Remote-User": "wren", **secret}).status_code == 200


def test_what_is_no_user_name_is_refused(proxy, client):
    assert through_proxy(client, "a b") is None


def test_an_admins_name_is_refused_until_it_is_allowed(proxy, client, command):
    User.objects.create_superuser("boss")
    assert through_proxy(client, "boss") is None

    command("user", "boss", "--outside")
    assert through_proxy(client, "boss") == "boss"


def test_an_outside_identity_is_made_an_admin_only_on_purpose(proxy, client, command):
    through_proxy(client, "hpcadmin")

    with pytest.raises(CommandError, match="already signs in as hpcadmin from outside"):
        command("user", "hpcadmin", "--admin", "--link")
    command("user", "hpcadmin", "--admin", "--outside")

    assert User.objects.get().is_superuser


def test_the_header_is_believed_over_a_unix_socket_only_while_it_is_protected(tmp_path):
    site = Site(tmp_path / "data", PROXY_USER_HEADER="X-Remote-User")
    path = tmp_path / "s"

    def over_the_socket():
        transport = httpx.HTTPTransport(uds=str(path))
        with httpx.Client(transport=transport, base_url="http://localhost") as client:
            return who(client, headers={"X-Remote-User": "wren"})

    serve = site.argv("serve", "--bind", f"unix:{path}")
    with running(*serve, env=site.env, stdout=subprocess.DEVNULL):
        wait_for(path.exists, "the socket")
        assert over_the_socket() == "wren"

        path.chmod(0o777)
        assert over_the_socket() is None


def outside_email_of(name):
    return User.objects.get(username=name).outside_email


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    pytest.importorskip("django_auth_ldap")
    folder = tmp_path_factory.mktemp("ldap")
    cert, _ = certificate(folder)
    conf = folder / "slapd.conf"
    conf.write_text(SLAPD_CONF.format(folder=folder))
    entries = LDAP_ROOT + LDAP_PERSON.format(name="wren") + LDAP_PERSON.format(name="admin")
    subprocess.run([program("slapadd"), "-f", conf], input=entries, text=True, check=True)
    port = free_port()
    url = f"ldap://127.0.0.1:{port}"
    tls_url = f"ldaps://127.0.0.1:{free_port()}"
    with running(program("slapd"), "-d0", "-f", conf, "-h", f"{url} {tls_url}", port=port):
        yield SimpleNamespace(url=url, tls_url=tls_url, cert=cert)


@pytest.fixture(scope="module")
def ldap_site(tmp_path_factory, directory):
    site = Site(tmp_path_factory.mktemp("site"), LDAP_URL=directory.url, LDAP_BASE_DN="o=test")
    with site.serving():
        yield site


def by_password(site, name, password):
    browser = site.browser()
    site.submit(browser, "/sign-in/", username=name, password=password)
    return who(browser)


def test_ldap_gives_the_directorys_spelling_and_address(ldap_site):
    assert by_password(ldap_site, "WREN", "pw-wren") == "wren"
    assert ldap_site.call(outside_email_of, "wren") == "wren@directory.example.org"


@pytest.mark.parametrize(
    ("name", "password"),
    [("wren", "wrong"), ("*", "pw-wren"), ("admin", "pw-admin")],
    ids=["a wrong password", "a wildcard", "the local admin's name"],
)
def test_ldap_refuses(ldap_site, name, password):
    assert by_password(ldap_site, name, password) is None


def test_an_ldaps_server_that_has_hung_is_passed_over(tmp_path, directory):
    with socket.create_server(("127.0.0.1", 0)) as hung_server:
        urls = f"ldaps://127.0.0.1:{hung_server.getsockname()[1]} {directory.tls_url}"
        site = Site(tmp_path, LDAP_URL=urls, LDAP_BASE_DN="o=test", WEB_WORKERS=1)
        site.env["LDAPTLS_CACERT"] = str(directory.cert)
        with site.serving():
            assert by_password(site, "wren", "pw-wren") == "wren"


@pytest.fixture(scope="module")
def provider():
    with running_provider() as provider:
        yield provider


@pytest.fixture(scope="module")
def oidc_site(tmp_path_factory, provider):
    with Site(tmp_path_factory.mktemp("oidc"), **provider.portal_settings()).serving() as site:
        yield site


@pytest.fixture
def by_oidc(oidc_site, provider):
    """Go through the provider as someone, and return the browser's last page."""

    def sign_in(claims, takes_secret_by="form"):
        provider.claims = claims
        provider.takes_secret_by = takes_secret_by
        return oidc_site.browser().get("/oidc/start/?next=/account/")

    yield sign_in
    provider.reset()


def test_the_sign_in_page_offers_oidc(oidc_site):
    assert "Sign in with your organisation" in oidc_site.browser().get("/").text


@pytest.mark.parametrize("takes_secret_by", ["form", "basic"])
def test_oidc_signs_in_however_the_provider_takes_the_secret(by_oidc, takes_secret_by):
    assert "<h1>wren</h1>" in by_oidc({"preferred_username": "wren"}, takes_secret_by).text


def test_a_provider_that_refuses_the_portal_leads_to_a_message(by_oidc):
    page = by_oidc({"preferred_username": "wren"}, takes_secret_by=None)

    assert "That sign-in was refused" in page.text


@pytest.mark.parametrize(
    "claims",
    [
        pytest.param({}, id="no name"),
        pytest.param({"preferred_username": "admin"}, id="the local admin's name"),
        pytest.param({"preferred_username": "wren", "aud": "other"}, id="another client's token"),
        pytest.param({"preferred_username": "wren", "exp": 1}, id="an expired token"),
        pytest.param({"preferred_username": "wren", "nbf": 2**33}, id="a token for years hence"),
        pytest.param({"preferred_username": "wren", "nonce": "x"}, id="another sign-in's token"),
    ],
)
def test_oidc_refuses(by_oidc, claims):
    assert "That sign-in was refused" in by_oidc(claims).text


@pytest.mark.parametrize("ahead_seconds", [2, 240, -240])
def test_oidc_allows_for_the_providers_clock(by_oidc, ahead_seconds):
    its_now = int(time.time()) + ahead_seconds
    times = {"iat": its_now, "nbf": its_now, "exp": its_now + 60}

    assert "<h1>wren</h1>" in by_oidc({"preferred_username": "wren", **times}).text


@pytest.mark.parametrize("token_header", [{}, {"kid": "k"}], ids=["unnamed", "named"])
def test_oidc_finds_a_key_that_has_no_kid(by_oidc, provider, token_header):
    provider.token_header = token_header
    of_unknown_kind = {"kty": "future"}
    provider.published_keys = [public_key(new_key()), of_unknown_kind, public_key(provider.key)]

    assert "<h1>wren</h1>" in by_oidc({"preferred_username": "wren"}).text


@pytest.mark.parametrize("published", ["no key", "another key", "a key for encrypting"])
def test_oidc_refuses_a_token_that_no_signing_key_signed(by_oidc, provider, published):
    provider.published_keys = {
        "no key": [],
        "another key": [public_key(new_key(), kid="k")],
        "a key for encrypting": [public_key(provider.key, kid="k", use="enc")],
    }[published]

    assert "That sign-in was refused" in by_oidc({"preferred_username": "wren"}).text


def test_oidc_gives_an_address_unless_it_is_unverified(by_oidc, oidc_site):
    by_oidc({"preferred_username": "ibis", "email": "ibis@example.org"})
    by_oidc({"preferred_username": "ibis", "email": "x@example.org", "email_verified": False})

    assert oidc_site.call(outside_email_of, "ibis") == "ibis@example.org"
