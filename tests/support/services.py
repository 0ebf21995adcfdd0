"""Real servers for tests, each on a free loopback port with its state in a temporary folder."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg
import pytest

_ELSEWHERE = [
    "/usr/sbin",
    *sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True),
]


def program(*names):
    path = os.pathsep.join([os.environ["PATH"], *_ELSEWHERE])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or pytest.skip(f"{names[0]} is not installed")


def oldest_python():
    """Return Python 3.6, which old login nodes have, or else the one that runs the tests."""
    installed = [*Path.home().glob(".pyenv/versions/3.6*/bin/python"), Path("/usr/bin/python3.6")]
    return next((path for path in installed if path.exists()), Path(sys.executable))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(condition, what, seconds=90, pause=0.2):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1):
        return True
    return False


@contextmanager
def running(*argv, port=None, **options):
    """Run a program in a process group of its own, and end that group afterwards."""
    process = subprocess.Popen(
        list(map(str, argv)), stdin=subprocess.DEVNULL, start_new_session=True, **options
    )
    try:
        if port:
            wait_for(lambda: is_listening(port) or process.poll() is not None, argv[0])
            assert process.poll() is None, f"{argv[0]} stopped at once"
        yield process
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(15)
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def certificate(folder):
    """Make a self-signed certificate for loopback, and return its path and its key's."""
    cert, key = folder / "cert.pem", folder / "key.pem"
    argv = [
        program("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
        "-out",
        cert,
    ]
    subprocess.run(
        [*argv, "-keyout", key, "-addext", "subjectAltName=IP:127.0.0.1"],
        check=True,
        capture_output=True,
    )
    return cert, key


def redis_server(port):
    argv = [program("redis-server"), "--port", port, "--bind", "127.0.0.1", "--save", ""]
    return running(*argv, port=port, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())


class Postgres:
    def __init__(self):
        self.bin = Path(program("pg_ctl")).resolve().parent
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="hpcportal-pg-"))
        self.user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def _run(self, name, *arguments):
        argv = [self.bin / name, "-D", self.folder / "data", *arguments]
        subprocess.run(argv, user=self.user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)

    def __enter__(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run("initdb", "-U", "portal", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        options = (
            f"-p {self.port} -h 127.0.0.1 -k {self.folder} -c fsync=off -c shared_buffers=256MB"
        )
        self._run("pg_ctl", "-w", "-l", self.folder / "log", "-o", options, "start")

    def stop(self):
        self._run("pg_ctl", "-w", "-m", "immediate", "stop")

    def url(self, database="postgres"):
        return f"postgresql://portal@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"db_{uuid.uuid4().hex[:8]}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


if __name__ == "__main__":
    # `make test DATABASE=postgresql` runs pytest through this.
    with Postgres() as server:
        status = subprocess.call(sys.argv[1:], env=os.environ | {"TEST_DATABASE_URL": server.url()})
    sys.exit(status)
