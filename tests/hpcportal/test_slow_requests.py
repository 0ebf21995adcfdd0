"""A slow client, or a server that has hung, holds up no other request."""

import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.support.site import Site

# This is more than the one worker has threads for.
CLIENTS = 16
RUNS = 1500
JOBS_CSV = "/jobs/?format=csv&start=2025-01-01&end=2025-02-01"


@pytest.fixture(scope="module")
def hung_server():
    """It takes connections and never says a word."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.fixture(scope="module")
def site(tmp_path_factory, hung_server):
    pytest.importorskip("django_auth_ldap")
    folder = tmp_path_factory.mktemp("slow")
    ldap_url = f"ldap://127.0.0.1:{hung_server.getsockname()[1]}"
    site = Site(folder / "data", WEB_WORKERS=1, LDAP_URL=ldap_url, LDAP_BASE_DN="o=test")
    # The long names make the CSV larger than what the kernel holds for a socket.
    lines = ["JobID|User|State|Submit|Start|End|AllocCPUS|JobName"]
    for job_id in range(1, RUNS + 1):
        lines.append(f"{job_id}|wren|COMPLETED|1736000000|1736000000|1736000060|1|{'𝑥' * 1000}")
    site.run(
        "ingest", "-", "--cluster", "alpha", "--timezone", "UTC", input="\n".join(lines) + "\n"
    )
    with site.serving():
        yield site


@pytest.fixture(scope="module")
def browser(site):
    return site.browser("wren")


@pytest.fixture
def connect(site):
    """Send some bytes to the site, and keep the connection open until the test is over."""
    with ExitStack() as connections:

        def send(text):
            address = urlsplit(site.url)
            connection = socket.create_connection((address.hostname, address.port), timeout=60)
            connection.sendall(text.encode())
            return connections.enter_context(connection)

        yield send


def test_paused_downloads_stop_neither_pages_nor_other_downloads(browser, connect):
    cookie = f"hpcportal_session={browser.cookies['hpcportal_session']}"
    request = f"GET {JOBS_CSV} HTTP/1.0\r\nHost: localhost\r\nCookie: {cookie}\r\n\r\n"
    paused = [connect(request) for _ in range(CLIENTS)]
    for connection in paused:
        assert connection.recv(12) == b"HTTP/1.0 200"

    assert browser.get("/account/").status_code == 200
    whole = browser.get(JOBS_CSV).content

    assert whole.count(b"\n") == RUNS + 1
    with paused[0].makefile("rb") as resumed:
        assert resumed.read().endswith(whole)


@pytest.mark.parametrize(
    "sent",
    [
        pytest.param("GET / HTTP/1.1\r\nHost: loc", id="half a header"),
        pytest.param(
            "POST /sign-in/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nuser",
            id="half a body",
        ),
        pytest.param(
            "GET /static/plotly/plotly.min.js HTTP/1.1\r\nHost: localhost\r\n\r\n",
            id="a large file that is not read",
        ),
    ],
)
def test_stalled_clients_do_not_stop_the_site(browser, connect, sent):
    for _ in range(CLIENTS):
        connect(sent)

    assert browser.get("/account/").status_code == 200


def test_a_body_past_the_limit_is_refused_before_it_is_sent(connect):
    request = f"POST /sign-in/ HTTP/1.1\r\nHost: localhost\r\nContent-Length: {2**30}\r\n\r\n"

    assert connect(request).recv(12) == b"HTTP/1.1 413"


def test_the_answer_to_head_has_no_body(connect):
    with connect("HEAD /sign-in/ HTTP/1.0\r\nHost: localhost\r\n\r\n").makefile("rb") as answer:
        head, _, body = answer.read().partition(b"\r\n\r\n")

    assert head.startswith(b"HTTP/1.0 200")
    assert body == b""


def test_a_hung_directory_holds_up_only_its_own_sign_ins(site, browser, hung_server):
    def sign_in(name):
        return site.submit(site.browser(), "/sign-in/", username=name, password="secret")

    hung_server.settimeout(60)
    with ThreadPoolExecutor() as pool:
        sign_ins = [pool.submit(sign_in, name) for name in ("ibis", "kite")]
        with hung_server.accept()[0], hung_server.accept()[0]:
            assert browser.get("/account/").status_code == 200
            assert not any(each.done() for each in sign_ins)
            pages = [each.result().text for each in sign_ins]

    for page in pages:
        assert "could not be checked" in page
        assert "do not match" not in page
