"""A database made by each release opens whole: people see what that release showed them."""

from dataclasses import dataclass

import pytest

from tests.support.data import DATA
from tests.support.release import WORDING_KEYS, Release, as_rows
from tests.support.site import Site

CASES = [(release, engine) for release in Release.kept() for engine in ("sqlite", "postgresql")]


@dataclass
class Upgraded:
    site: Site
    record: dict


@pytest.fixture(scope="module", params=CASES, ids=lambda case: "-".join(map(str, case)))
def upgraded(request, tmp_path_factory):
    release, engine = request.param
    folder = tmp_path_factory.mktemp("upgraded")
    if engine == "sqlite":
        site = release.on_sqlite(folder)
    else:
        site = release.on_postgresql(folder, request.getfixturevalue("postgres"))
        site.run("migrate")
    # With Redis set, the server does not poll, so the data stays as the upgrade left it.
    site.set(REDIS_URL=f"unix://{folder}/absent")
    with site.serving():
        yield Upgraded(site, release.record())


@pytest.fixture
def admin(upgraded):
    """A browser that was signed in before the upgrade."""
    browser = upgraded.site.browser()
    browser.cookies["hpcportal_session"] = upgraded.record["admin's session"]
    return browser


def without_newer_keys(value, recorded):
    if isinstance(recorded, dict):
        return {key: without_newer_keys(value[key], recorded[key]) for key in recorded}
    if isinstance(recorded, list):
        return [without_newer_keys(*pair) for pair in zip(value, recorded, strict=True)]
    if isinstance(value, float):
        # Adding up in another order changes the last digit.
        return pytest.approx(value, rel=1e-12)
    return value


def test_commands_give_the_answers_that_the_release_gave(upgraded):
    for command, rows in upgraded.record["answers"].items():
        recorded = [{key: row[key] for key in row.keys() - WORDING_KEYS} for row in rows]
        answer = as_rows(upgraded.site.json(*command.split()))

        assert without_newer_keys(answer, recorded) == recorded, command


def test_a_token_still_sees_its_owners_jobs(upgraded):
    token = upgraded.record["lead's token"]

    listed = upgraded.site.browser().get(
        "/api/v1/jobs", headers={"Authorization": f"Bearer {token}"}
    )

    assert [row["job_id"] for row in listed.json()["items"]] == upgraded.record["lead's job ids"]


def test_a_session_is_still_signed_in(admin):
    assert admin.get("/account/").url.path == "/account/"


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("/admin/reports/budget/1/change/", "2026-12-31"),
        ("/admin/jobs/user/1/change/", "lab_ana"),
        ("/admin/jobs/coordinator/", "lab_ben"),
        ("/jobs/alpha/4102629/", "own words"),
        ("/jobs/alpha/4101188/", "EUR"),
        ("/jobs/lab/5221/", "Put back in the queue"),
    ],
)
def test_pages_show_what_was_stored(admin, page, text):
    assert text in admin.get(page).text


def test_a_file_that_the_release_loaded_is_not_stored_twice(upgraded):
    loaded = upgraded.site.run("ingest", DATA / "cases/requeued-job.sacct", "--cluster", "lab")

    assert loaded.stdout.startswith("0 new")
