"""The set-up of docs/deployment.md, from that page's own settings, units and nginx block."""

import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, settle, watched_page
from tests.support.lab import ZONE
from tests.support.services import certificate, free_port, program, redis_server, running, wait_for
from tests.support.site import BIN, Site

PAGE = (Path(__file__).parents[2] / "docs/deployment.md").read_text()
BURN = """#!/usr/bin/python3
import sys, time
held = b"x" * (int(sys.argv[2]) << 20)
while time.process_time() < float(sys.argv[1]):
    sum(range(100000))
time.sleep(3)
"""


def written_to(path, replacements):
    text = re.search(
        rf"cat > {re.escape(path)} <<'?END'?\n(.*?)^END$", PAGE, re.DOTALL | re.MULTILINE
    )[1]
    for theirs, ours in replacements.items():
        text = text.replace(theirs, str(ours))
    return text


@pytest.fixture
def private_lab(lab, tmp_path):
    """The lab under PrivateData, and a folder of its commands that run as lab_dev: the poller, who is not root."""

    def restart(text):
        for daemon in ("slurmctld", "slurmdbd"):
            lab.script("stop", daemon)
        for path, original in originals.items():
            path.write_text(original + text)
        for daemon, probe in (("slurmdbd", ["sacctmgr", "show", "qos"]), ("slurmctld", ["squeue"])):
            lab.script("start", daemon)
            wait_for(
                lambda probe=probe: (
                    not subprocess.run(probe, env=lab.env, capture_output=True).returncode
                ),
                daemon,
            )

    originals = {path: path.read_text() for path in (lab.conf, lab.conf.with_name("slurmdbd.conf"))}
    (commands := tmp_path / "as-poller").mkdir()
    for name in (
        "sacct",
        "sacctmgr",
        "scontrol",
        "sinfo",
        "sprio",
        "squeue",
        "sshare",
        "id",
        "date",
    ):
        (commands / name).write_text(
            f'#!/bin/sh\ncd /; exec {program("runuser")} -u lab_dev -- {program(name)} "$@"\n'
        )
        (commands / name).chmod(0o755)
    restart("PrivateData=accounts,events,jobs,usage,users\n")
    yield commands
    lab.run("sacctmgr", "-i", "modify", "user", "lab_dev", "set", "AdminLevel=None")
    restart("")


def test_real_jobs_reach_their_pages_through_a_worker_redis_postgresql_and_nginx(
    lab, private_lab, postgres, tmp_path
):
    (burn := lab.folder / "jobs/burn").write_text(BURN)
    burn.chmod(0o755)
    loads = {
        lab.submit("lab_ana", "known", f"./burn 4 {mib}", f"-c{cores}", "--mem=1G"): (cores, mib)
        for cores, mib in ((1, 500), (4, 200))
    }
    https, redis, (cert, key) = free_port(), free_port(), certificate(tmp_path)
    ours = {
        "postgresql://hpcportal:$password@127.0.0.1/hpcportal": postgres.new_database(),
        "$(openssl rand -hex 32)": "0123456789abcdef" * 4,
        "127.0.0.1:6379": f"127.0.0.1:{redis}",
        "https://hpc.example.org": f"https://127.0.0.1:{https}",
        "listen 443": f"listen 127.0.0.1:{https}",
        "/etc/ssl/certs/hpcportal.pem": cert,
        "/etc/ssl/private/hpcportal.key": key,
        "/run/hpcportal": tmp_path,
        "/opt/hpcportal/bin": BIN,
    }
    web, worker = Site(tmp_path / "web"), Site(tmp_path / "worker")
    for site, path in ((web, tmp_path / "no-slurm-here"), (worker, private_lab)):
        site.env |= dict(
            line.split("=", 1) for line in written_to("/etc/hpcportal.env", ours).splitlines()
        ) | {"PATH": str(path)}
    web.run("migrate")
    web.run("cluster", "lab", "--slurm-conf", lab.conf, "--timezone", ZONE, "--interval", "jobs=3")
    assert (
        "AdminLevel=Operator"
        in re.search(r"partial view\.\n.*", worker.run("doctor", status=1).stdout)[0]
    )
    lab.run("sacctmgr", "-i", "modify", "user", "lab_dev", "set", "AdminLevel=Operator")

    block = written_to("/etc/nginx/conf.d/hpcportal.conf", ours)
    (tmp_path / "nginx.conf").write_text(
        f"user root; daemon off; pid {tmp_path}/pid; events {{}} http {{ access_log off; {block} }}"
    )
    with ExitStack() as stack:
        stack.enter_context(redis_server(redis))
        for unit, site in (("web", web), ("worker", worker), ("beat", web)):
            command = re.search(
                "ExecStart=(.*)", written_to(f"/etc/systemd/system/hpcportal-{unit}.service", ours)
            )[1]
            stack.enter_context(
                running(*shlex.split(command), env=site.env, stdout=subprocess.DEVNULL)
            )
        stack.enter_context(
            running(program("nginx"), "-e", "stderr", "-c", tmp_path / "nginx.conf", port=https)
        )
        wait_for(
            lambda: set(loads) <= {run["job_id"] for run in web.json("jobs") if run["end"]},
            "the worker's polls",
            180,
        )
        wait_for(lambda: not worker.run("doctor", status=None).returncode, "a clean bill of health")

        origin = f"https://127.0.0.1:{https}"
        page = stack.enter_context(
            watched_page(stack.enter_context(chromium()), ignore_https_errors=True)
        )
        page.goto(origin + web.run("user", "lab_ana", "--link").stdout.strip())
        settle(page)
        for job_id, (cores, mib) in loads.items():
            page.get_by_role("searchbox").fill(job_id)
            page.keyboard.press("Enter")
            expect(page).to_have_url(f"{origin}/portal/jobs/lab/{job_id}/")
            seconds = int(lab.run("sacct", "-nPX", "-o", "ElapsedRaw", "-j", job_id))
            cpu, memory, time = (
                int(text.rstrip("%")) for text in page.locator(".meter b").all_inner_texts()
            )
            assert cpu == pytest.approx(100 * 4 / (cores * seconds), rel=0.1, abs=1)
            assert memory == pytest.approx(100 * (mib + 10) / 1024, abs=2)
            assert time == pytest.approx(100 * seconds / 600, abs=0.51)
        page.get_by_role("link", name="lab_ana").click()
        page.get_by_role("button", name="Sign out").click()
        expect(page).to_have_url(f"{origin}/portal/sign-in/")
        page.goto(origin + web.run("user", "admin", "--admin", "--link").stdout.strip())
        page.get_by_role("link", name="Status").click()
        expect(page.locator("main")).to_contain_text("but not from lab_dev")
