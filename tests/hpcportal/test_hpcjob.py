"""The script that a real portal serves, run as on a login node."""

import ast
import re
import subprocess

import pytest

from hpcportal.client import source_of
from tests.support.data import DATA
from tests.support.services import free_port, oldest_python
from tests.support.site import Site

JOB_ID = "4101188"
WASTEFUL = b"#!/bin/sh\n#SBATCH -J align -p normal -c 16 --mem=64G -t 5:00:00\necho caf\xe9"
FIXED = WASTEFUL.replace(b"-c 16 --mem=64G", b"-c 4 --mem=16G")


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return tmp_path_factory.mktemp("étude")


def wasteful_runs(project):
    lines = [
        "JobID|JobName|User|Partition|State|Submit|Start|End|Elapsed|Timelimit|NNodes|NCPUS|ReqMem"
        "|TotalCPU|MaxRSS|WorkDir|SubmitLine"
    ]
    for day in (1, 2, 3):
        times = f"2026-03-0{day}T08:00:00|2026-03-0{day}T08:00:00|2026-03-0{day}T09:00:00|01:00:00"
        lines += [
            f"{day}|align|ana|normal|COMPLETED|{times}|05:00:00|1|16|64G|00:59:00|"
            f"|{project}|sbatch align.sh",
            f"{day}.batch|batch|||COMPLETED|{times}||1|16||00:59:00|4G||",
        ]
    return "\n".join([*lines, ""])


@pytest.fixture(scope="module")
def portal(tmp_path_factory, project):
    site = Site(tmp_path_factory.mktemp("portal"))
    site.run("ingest", DATA / "jobstats/sacct.txt", "--timezone", "UTC")
    site.run("ingest", "-", input=wasteful_runs(project))
    site.run("rates", "--example")
    with site.serving():
        yield site


@pytest.fixture(scope="module")
def token(portal):
    return portal.run("user", portal.runs()[JOB_ID]["user"], "--token").stdout.strip()


@pytest.fixture
def script(portal, tmp_path):
    path = tmp_path / "hpcjob"
    path.write_text(portal.browser().get("/client/hpcjob").text)
    return path


@pytest.fixture
def hpcjob(script, tmp_path):
    """Run the script with no packages, in the C locale."""

    def hpcjob(*arguments, typed="", **variables):
        return subprocess.run(
            [oldest_python(), "-IS", script, *arguments],
            env={"HOME": tmp_path, "LC_ALL": "C", **variables},
            input=typed,
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
        )

    return hpcjob


@pytest.fixture
def token_file(tmp_path):
    return tmp_path / ".config/hpcportal/token"


@pytest.mark.parametrize("name", ["hpcjob", "read_only"])
def test_the_scripts_keep_to_the_grammar_of_python_3_6(name):
    assert ast.parse(source_of(name), feature_version=(3, 6)).body


def test_it_lists_my_jobs(hpcjob, token):
    assert JOB_ID in hpcjob(HPCPORTAL_TOKEN=token).stdout


def test_it_prints_a_report(hpcjob, token, portal):
    printed = hpcjob(JOB_ID, HPCPORTAL_TOKEN=token).stdout

    assert printed.strip() == portal.run("report", JOB_ID).stdout.strip()


def test_it_prices_a_script(hpcjob, token, tmp_path):
    job_script = tmp_path / "job.sh"
    job_script.write_text("#!/bin/sh\n#SBATCH -p normal -c 4 --mem=16G -t 5:00:00\n")

    assert hpcjob("cost", job_script, HPCPORTAL_TOKEN=token).stdout.startswith("40 SU")


@pytest.fixture(scope="module")
def as_ana(portal):
    return {"HPCPORTAL_TOKEN": portal.run("user", "ana", "--token").stdout.strip()}


@pytest.fixture
def wasteful(project):
    path = project / "align.sh"
    path.write_bytes(WASTEFUL)
    path.chmod(0o750)
    return path


def test_fix_prints_the_prices_and_a_diff_that_patch_applies(hpcjob, as_ana, wasteful):
    printed = hpcjob("fix", wasteful, **as_ana).stdout

    assert "costs 40 SU instead of 160 SU" in printed
    assert wasteful.read_bytes() == WASTEFUL
    subprocess.run(["patch", wasteful], input=printed.encode(errors="surrogateescape"), check=True)
    assert wasteful.read_bytes() == FIXED


def test_fix_writes_through_a_link_and_keeps_the_mode(hpcjob, as_ana, wasteful, tmp_path):
    link = tmp_path / "link.sh"
    link.symlink_to(wasteful)

    assert hpcjob("fix", "--write", link, **as_ana).returncode == 0
    assert wasteful.read_bytes() == FIXED
    assert wasteful.stat().st_mode & 0o777 == 0o750
    assert list(wasteful.parent.iterdir()) == [wasteful]

    again = hpcjob("fix", wasteful, "--write", **as_ana)
    assert (again.returncode, again.stdout) == (0, "It already asks for what align is advised.\n")


def test_a_copy_that_has_never_run_is_not_fixed(hpcjob, as_ana, wasteful, tmp_path):
    copy = tmp_path / "align.sh"
    copy.write_bytes(WASTEFUL)

    done = hpcjob("fix", "--write", copy, **as_ana)
    assert done.returncode == 1
    assert "has never run" in done.stderr
    assert copy.read_bytes() == WASTEFUL

    wasteful.unlink()
    hpcjob("fix", "--write", copy, **as_ana)
    assert copy.read_bytes() == FIXED


def test_cost_mentions_the_advice(hpcjob, as_ana, wasteful):
    printed = " ".join(hpcjob("cost", wasteful, **as_ana).stdout.split())

    assert "Ask for 4 cores and 16 GiB instead of 16 cores and 64 GiB." in printed
    assert "run `hpcjob fix align.sh`" in printed


def test_a_job_that_is_not_read_yet_is_a_failure(hpcjob, token):
    done = hpcjob("99999999", HPCPORTAL_TOKEN=token)

    assert done.returncode == 1
    assert "not read yet" in done.stderr


def test_login_keeps_the_token_private_and_uses_it(hpcjob, token, token_file):
    hpcjob("login", typed=token)

    assert token_file.stat().st_mode & 0o777 == 0o600
    assert JOB_ID in hpcjob().stdout


def test_login_waits_for_its_code_to_be_approved(portal, script, tmp_path, token_file, hpcjob):
    with subprocess.Popen(
        [oldest_python(), "-IS", script, "login"],
        env={"HOME": tmp_path},
        stdin=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as login:
        shown = "".join(login.stderr.readline() for _ in range(3))
        link, code = re.search(r"(http\S+).*\s+(\S+)", shown).groups()
        portal.submit(portal.browser("ana"), link, code=code, action="approve")
        assert "You are signed in as ana." in login.stderr.read()

    assert token_file.stat().st_mode & 0o777 == 0o600
    assert "align" in hpcjob().stdout


def test_a_wrong_token_does_not_replace_a_good_one(hpcjob, token, token_file):
    hpcjob("login", typed=token)

    assert "does not take this token" in hpcjob("login", typed="0123").stderr
    assert token_file.read_text().strip() == token


def test_a_token_that_others_can_read_is_not_used(hpcjob, token, token_file):
    hpcjob("login", typed=token)
    token_file.chmod(0o644)

    assert "chmod 600" in hpcjob().stderr


def test_without_a_token_it_says_where_to_get_one(hpcjob, portal):
    assert f"{portal.url}/account/" in hpcjob().stderr


def test_a_portal_that_is_down_is_named(hpcjob, script, portal, token):
    nowhere = f"http://127.0.0.1:{free_port()}"
    script.write_text(script.read_text().replace(portal.url, nowhere))

    assert hpcjob(HPCPORTAL_TOKEN=token).stderr.startswith(f"hpcjob: {nowhere} cannot be reached")


def test_the_script_has_the_public_address(db, client, settings):
    settings.PUBLIC_ORIGIN = "https://hpc.example.org"
    settings.URL_PREFIX = "/portal"

    assert "PORTAL_URL = 'https://hpc.example.org/portal'" in client.get("/client/hpcjob").text
