"""The portal's side of `hpcjob login`."""

import pytest
from django.test import Client

from hpcportal.models import MOST_CODES_FOR_AN_ADDRESS, MOST_WRONG_CODES, ApiToken
from jobs.models import User

PAST_A_CODES_LIFE_SECONDS = 601


@pytest.fixture
def wren(db, client):
    user = User.objects.create(username="wren")
    client.force_login(user)
    return user


def begin(login="wren", **options):
    return Client(enforce_csrf_checks=True).post(
        f"/client/login?login={login}&host=login1", **options
    )


def collect(secret):
    return Client(enforce_csrf_checks=True).post("/client/token", secret, "text/plain")


def test_an_approved_code_gives_one_token(client, wren):
    code, secret, _ = begin().json().values()

    page = client.post("/terminal/", {"code": f" {code.lower().replace('-', ' ')}"}).text
    assert "<b>wren</b>" in page
    assert "<b>login1</b>" in page
    assert collect(secret).json() == {"token": None}

    client.post("/terminal/", {"code": code, "action": "approve"})
    assert collect(code).status_code == 410
    assert ApiToken.authenticate(collect(secret).json()["token"]) == wren
    assert collect(secret).status_code == 410
    assert ApiToken.objects.get().name == "hpcjob on login1"


def test_a_refused_code_gives_nothing(client, wren):
    code, secret, _ = begin(login="<finch>").json().values()

    page = client.post("/terminal/", {"code": code}).text
    assert "&lt;finch&gt;" in page
    assert "not a login that the portal knows to be yours" in page

    client.post("/terminal/", {"code": code, "action": "refuse"})
    assert collect(secret).status_code == 410


def test_a_link_approves_nothing(client, wren):
    code, secret, _ = begin().json().values()

    client.get("/terminal/", {"code": code, "action": "approve"})

    assert collect(secret).json() == {"token": None}


def test_a_code_expires(client, wren, clock):
    code, secret, _ = begin().json().values()
    clock.shift(PAST_A_CODES_LIFE_SECONDS)

    page = client.post("/terminal/", {"code": code, "action": "approve"}).text

    assert "No terminal is waiting with that code" in page
    assert collect(secret).status_code == 410


def test_after_wrong_codes_even_a_right_one_has_to_wait(client, wren, clock):
    for _ in range(MOST_WRONG_CODES):
        client.post("/terminal/", {"code": "BBBB-BBBB"})
    assert client.post("/terminal/", {"code": begin().json()["code"]}).status_code == 429

    clock.shift(PAST_A_CODES_LIFE_SECONDS)
    assert "Approve" in client.post("/terminal/", {"code": begin().json()["code"]}).text


def test_one_address_can_have_only_so_many_codes_waiting(db, clock):
    for _ in range(MOST_CODES_FOR_AN_ADDRESS):
        begin()

    assert begin().status_code == 429
    assert begin(REMOTE_ADDR="192.0.2.7").status_code == 200
    clock.shift(PAST_A_CODES_LIFE_SECONDS)
    assert begin().status_code == 200
