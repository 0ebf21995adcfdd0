"""The set-ups of docs/deployment.md, from that page's own settings, units and nginx block."""

import re
import shlex
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, settle, watched_page
from tests.support.lab import ZONE
from tests.support.services import certificate, free_port, program, redis_server, running, wait_for
from tests.support.site import BIN, Site

PAGE = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
BURN = Path(__file__).with_name("burn.py")
POLLER = "lab_dev"
POLLERS_PROGRAMS = (
    "sacct",
    "sacctmgr",
    "scontrol",
    "sinfo",
    "sprio",
    "squeue",
    "sshare",
    "id",
    "date",
)
CPU_SECONDS = 4
PYTHONS_OWN_MIB = 10


@dataclass(frozen=True)
class Load:
    cores: int
    mib: int


class Deployment:
    """A host that does everything. Or a web host with no Slurm, and a worker that has it."""

    def __init__(self, folder, database_url, workers_path):
        self.folder = folder
        self.https_port = free_port()
        self.redis_port = free_port()
        self.origin = f"https://127.0.0.1:{self.https_port}"
        cert, key = certificate(folder)
        self.replacements = {
            "postgresql://hpcportal:$password@127.0.0.1/hpcportal": database_url,
            "$(openssl rand -hex 32)": "0123456789abcdef" * 4,
            "127.0.0.1:6379": f"127.0.0.1:{self.redis_port}",
            "https://hpc.example.org": self.origin,
            "listen 443": f"listen 127.0.0.1:{self.https_port}",
            "/etc/ssl/certs/hpcportal.pem": cert,
            "/etc/ssl/private/hpcportal.key": key,
            "/run/hpcportal": folder,
            "/opt/hpcportal/bin": BIN,
        }
        settings = self._file("/etc/hpcportal.env")
        with_redis = settings + self._file("/etc/hpcportal.env", redirection=">>")
        self.single = self._host("single", settings, path=workers_path)
        self.web = self._host("web", with_redis, path=folder / "no-slurm-here")
        self.worker = self._host("worker", with_redis, path=workers_path)

    def _host(self, name, settings, path):
        site = Site(self.folder / name)
        site.env["PATH"] = str(path)
        for line in settings.splitlines():
            variable, _, value = line.partition("=")
            site.env[variable] = value
        return site

    def _file(self, path, redirection=">"):
        """Return what the page writes to a path, changed to suit this test."""
        here_document = rf"cat {redirection} {re.escape(path)} <<'?END'?\n(.*?)^END$"
        text = re.search(here_document, PAGE, re.DOTALL | re.MULTILINE)[1]
        for theirs, ours in self.replacements.items():
            text = text.replace(theirs, str(ours))
        return text

    def _unit(self, name, site, instance=""):
        unit = self._file(f"/etc/systemd/system/{name}.service")
        command = re.search("ExecStart=(.*)", unit)[1].replace("%i", instance)
        return running(*shlex.split(command), env=site.env, stdout=subprocess.DEVNULL)

    def _nginx(self):
        block = self._file("/etc/nginx/conf.d/hpcportal.conf")
        settings = self.folder / "nginx.conf"
        settings.write_text(
            f"user root; daemon off; pid {self.folder}/pid; events {{}} "
            f"http {{ access_log off; {block} }}"
        )
        return running(program("nginx"), "-e", "stderr", "-c", settings, port=self.https_port)

    @contextmanager
    def started_as_one_service(self):
        with self._unit("hpcportal-web", self.single), self._nginx():
            yield

    @contextmanager
    def started_with_celery(self):
        with ExitStack() as stack:
            stack.enter_context(redis_server(self.redis_port))
            stack.enter_context(self._unit("hpcportal-web", self.web))
            stack.enter_context(self._unit("hpcportal@", self.worker, instance="worker"))
            stack.enter_context(self._unit("hpcportal@", self.web, instance="beat"))
            stack.enter_context(self._nginx())
            yield

    def sign_in(self, page, *user):
        page.goto(self.origin + self.web.run("user", *user, "--link").stdout.strip())
        page.locator("main").get_by_role("button").click()
        settle(page)


def restart(lab):
    lab.script("stop", "slurmctld")
    lab.script("stop", "slurmdbd")
    lab.script("start", "slurmdbd")
    wait_for(lambda: lab.succeeds("sacctmgr", "show", "qos"), "slurmdbd")
    lab.script("start", "slurmctld")
    wait_for(lambda: lab.succeeds("squeue"), "slurmctld")


def set_pollers_level(lab, level):
    lab.run("sacctmgr", "-i", "modify", "user", POLLER, "set", f"AdminLevel={level}")


@pytest.fixture
def private_lab(lab):
    originals = {path: path.read_text() for path in (lab.conf, lab.conf.with_name("slurmdbd.conf"))}
    for path, text in originals.items():
        path.write_text(text + "PrivateData=accounts,events,jobs,usage,users\n")
    restart(lab)
    yield lab
    set_pollers_level(lab, "None")
    for path, text in originals.items():
        path.write_text(text)
    restart(lab)


@pytest.fixture
def pollers_path(tmp_path):
    """A folder of Slurm's commands that run as the poller, who is not root."""
    folder = tmp_path / "as-poller"
    folder.mkdir()
    for name in POLLERS_PROGRAMS:
        as_poller = f"{program('runuser')} -u {POLLER} -- {program(name)}"
        (folder / name).write_text(f'#!/bin/sh\ncd /; exec {as_poller} "$@"\n')
        (folder / name).chmod(0o755)
    return folder


@pytest.fixture
def deployment(private_lab, pollers_path, postgres, tmp_path):
    deployment = Deployment(tmp_path, postgres.new_database(), pollers_path)
    deployment.web.run("migrate")
    reach = ["--slurm-conf", private_lab.conf, "--timezone", ZONE]
    deployment.web.run("cluster", "lab", *reach, "--interval", "jobs=3")
    return deployment


def submit_known_loads(lab):
    (lab.folder / "jobs/burn.py").write_text(BURN.read_text())
    loads = {}
    for load in (Load(cores=1, mib=500), Load(cores=4, mib=200)):
        script = f"/usr/bin/python3 burn.py {CPU_SECONDS} {load.mib}"
        loads[lab.submit("lab_ana", "known", script, f"-c{load.cores}", "--mem=1G")] = load
    return loads


def check_meters(page, load, elapsed_seconds):
    cpu, memory, time = (
        int(text.rstrip("%")) for text in page.locator(".meter b").all_inner_texts()
    )
    assert cpu == pytest.approx(100 * CPU_SECONDS / (load.cores * elapsed_seconds), rel=0.1, abs=1)
    assert memory == pytest.approx(100 * (load.mib + PYTHONS_OWN_MIB) / 1024, abs=2)
    assert time == pytest.approx(100 * elapsed_seconds / 600, abs=0.51)


def test_doctor_names_the_rights_that_private_data_calls_for(deployment):
    findings = deployment.worker.run("doctor", status=1).stdout

    assert re.search(r"partial view\.\n.*AdminLevel=Operator", findings)


def test_one_service_polls_and_serves_with_no_redis(lab, deployment):
    set_pollers_level(lab, "Operator")
    job_id = lab.submit("lab_ana", "brief", "true")
    lab.wait_until_ended(job_id)

    with (
        deployment.started_as_one_service(),
        chromium() as browser,
        watched_page(browser, ignore_https_errors=True) as page,
    ):
        wait_for(lambda: job_id in deployment.single.runs(), "the built-in poller", 180)
        deployment.sign_in(page, "lab_ana")
        page.goto(f"{deployment.origin}/portal/jobs/lab/{job_id}/")
        expect(page.locator("h1")).to_contain_text("brief")


def test_real_jobs_reach_their_pages_through_a_worker_redis_postgresql_and_nginx(lab, deployment):
    set_pollers_level(lab, "Operator")
    loads = submit_known_loads(lab)
    lab.wait_until_ended(*loads)
    portal = f"{deployment.origin}/portal"

    with (
        deployment.started_with_celery(),
        chromium() as browser,
        watched_page(browser, ignore_https_errors=True) as page,
    ):
        wait_for(lambda: loads.keys() <= deployment.web.runs().keys(), "the worker's polls", 180)
        wait_for(lambda: deployment.worker.run("doctor", status=None).returncode == 0, "no fault")

        deployment.sign_in(page, "lab_ana")
        for job_id, load in loads.items():
            page.get_by_role("searchbox").fill(job_id)
            page.keyboard.press("Enter")
            expect(page).to_have_url(f"{portal}/jobs/lab/{job_id}/")
            check_meters(
                page, load, int(lab.run("sacct", "-nPX", "-o", "ElapsedRaw", "-j", job_id))
            )
        page.goto(f"{portal}/account/")
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{portal}/sign-in/")

        deployment.sign_in(page, "admin", "--admin")
        page.goto(f"{portal}/status/")
        expect(page.locator("main")).to_contain_text(f"but not from {POLLER}")
