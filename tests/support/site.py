"""A whole installation, driven from outside through its commands and HTTP."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.services import free_port, running, wait_for

BIN = Path(sys.executable).parent
CHECKOUT = Path(__file__).parents[2]
SECRET_KEY = "a key for tests alone, and long enough to be accepted"


class Site:
    program = BIN / "hpcportal"

    def __init__(self, folder, database_url="", **settings):
        self.folder = Path(folder)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HPCPORTAL_", "DJANGO_"))
        }
        self.set(DATA_DIR=folder, **settings)
        if database_url:
            self.set(DATABASE_URL=database_url, SECRET_KEY=SECRET_KEY)

    def set(self, **settings):
        for name, value in settings.items():
            self.env[f"HPCPORTAL_{name}"] = str(value)

    def set_clock(self, moment):
        """Make it this moment now, for every process that the site starts. Time runs on."""
        self.env["TEST_CLOCK_SHIFT_SECONDS"] = str(moment - time.time())
        self.env["PYTHONPATH"] = str(Path(__file__).parent / "shifted_clock")

    def argv(self, *arguments):
        return [str(self.program), *map(str, arguments)]

    def run(self, *arguments, status=0, **options):
        """Run a command. It must exit with `status`, unless that is None."""
        done = subprocess.run(
            self.argv(*arguments), env=self.env, capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        if status is not None:
            assert done.returncode == status, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json").stdout)

    def runs(self):
        """Return each job's latest run, by its id."""
        return {run["job_id"]: run for run in self.json("jobs")}

    def call(self, function, *arguments):
        """Call a test module's function inside the installation. Values travel as JSON."""
        return self.call_named(f"{function.__module__}:{function.__name__}", *arguments)

    def call_named(self, path, *arguments):
        argv = [sys.executable, "-m", "tests.support.inside", path, json.dumps(arguments)]
        output = subprocess.check_output(argv, env=self.env, cwd=CHECKOUT)
        return json.loads(output)

    def python(self, code):
        """Run code inside the installation, and return the JSON that it prints."""
        return json.loads(self.run("shell", "-v", "0", "-c", code).stdout or "null")

    def celery(self, role, **options):
        options = {"env": self.env, "stdout": subprocess.DEVNULL} | options
        return running(BIN / "celery", "-A", "hpcportal", role, **options)

    @contextmanager
    def serving(self, command="serve", port=None, **options):
        address = f"127.0.0.1:{port or free_port()}"
        self.url = f"http://{address}"
        options = {"env": self.env, "stdout": subprocess.DEVNULL} | options
        with running(*self.argv(command, "--bind", address), **options) as self.server:
            wait_for(self._is_up, "the server", 180)
            yield self

    def _is_up(self):
        assert self.server.poll() is None, "the server stopped at once"
        try:
            return httpx.get(f"{self.url}/healthz", trust_env=False).status_code == 200
        except httpx.TransportError:
            return False

    def link(self, user, *options):
        return self.url + self.run("user", user, *options, "--link").stdout.strip()

    def browser(self, user=None, *options):
        client = httpx.Client(
            base_url=self.url, follow_redirects=True, trust_env=False, timeout=120
        )
        if user:
            self.sign_in(client, self.link(user, *options))
        return client

    def sign_in(self, client, link):
        """Open a one-time link and press its button. Return the page that it leads to."""
        return self.submit(client, link).raise_for_status()

    def submit(self, client, url, **fields):
        """Open a page and send its form."""
        client.get(url).raise_for_status()
        fields["csrfmiddlewaretoken"] = client.cookies["hpcportal_csrf"]
        return client.post(url, data=fields)
