"""A whole installation, driven from outside through its commands and HTTP."""

import json
import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support.services import free_port, running, wait_for

BIN = Path(sys.executable).parent


class Site:
    def __init__(self, folder, database_url="", **settings):
        self.folder = Path(folder)
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("HPCPORTAL_", "DJANGO_"))
        }
        self.set(DATA_DIR=folder, **settings)
        if database_url:
            self.set(
                DATABASE_URL=database_url,
                SECRET_KEY="a key for tests alone, and long enough to be accepted",
            )

    def set(self, **settings):
        self.env |= {f"HPCPORTAL_{name}": str(value) for name, value in settings.items()}

    def argv(self, *arguments):
        return [str(BIN / "hpcportal"), *map(str, arguments)]

    def run(self, *arguments, status=0, **options):
        done = subprocess.run(
            self.argv(*arguments), env=self.env, capture_output=True, text=True, **options
        )
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status or status is None, done.stdout + done.stderr
        return done

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--format", "json").stdout)

    def python(self, code):
        """Run code inside the installation, and return the JSON that it prints."""
        return json.loads(self.run("shell", "-v", "0", "-c", code).stdout or "null")

    def celery(self, role, **options):
        return running(
            BIN / "celery",
            "-A",
            "hpcportal",
            role,
            **{"env": self.env, "stdout": subprocess.DEVNULL} | options,
        )

    @contextmanager
    def serving(self, command="serve", port=None, **options):
        port = port or free_port()
        self.url = f"http://127.0.0.1:{port}"
        options = {"env": self.env, "stdout": subprocess.DEVNULL} | options
        with running(*self.argv(command, "--bind", f"127.0.0.1:{port}"), **options) as self.server:
            wait_for(lambda: self.server.poll() is not None or self._is_up(), "the server", 180)
            assert self.server.poll() is None, "the server stopped at once"
            yield self

    def _is_up(self):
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
            client.get(self.link(user, *options)).raise_for_status()
        return client
