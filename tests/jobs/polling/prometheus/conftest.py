"""A real Prometheus and a real VictoriaMetrics, which hold the same samples."""

import subprocess

import httpx
import pytest

from jobs.polling import runner
from tests.jobs.polling.prometheus.samples import all_samples
from tests.support.data import store
from tests.support.services import free_port, program, running, wait_for


def answers(url):
    return httpx.get(url, trust_env=False).is_success


@pytest.fixture(scope="package")
def prometheus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prometheus")
    lines = [f"{name} {value} {time}\n" for name, time, value in all_samples()]
    (folder / "data.om").write_text("".join(lines) + "# EOF\n")
    (folder / "prometheus.yml").write_text("global: {}")
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=500h", "data.om"]
    subprocess.run([program("promtool"), *backfill], cwd=folder, check=True, capture_output=True)
    port = free_port()
    options = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=data",
        "--storage.tsdb.retention.time=100y",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with running(program("prometheus"), *options, port=port, cwd=folder, stderr=subprocess.DEVNULL):
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: answers(f"{url}/-/ready"), "Prometheus")
        yield url


@pytest.fixture(scope="package")
def victoria_metrics(tmp_path_factory):
    port = free_port()
    options = [
        f"-storageDataPath={tmp_path_factory.mktemp('victoria-metrics')}",
        "-retentionPeriod=100y",
        f"-httpListenAddr=127.0.0.1:{port}",
    ]
    lines = [f"{name} {value} {time * 1000}\n" for name, time, value in all_samples()]
    with (
        running(program("victoria-metrics"), *options, port=port, stderr=subprocess.DEVNULL),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False, timeout=60) as client,
    ):

        def holds_the_last_series():
            client.get("/internal/force_flush")
            names = client.get("/api/v1/label/__name__/values", params={"start": 1}).json()
            return "slurm_job_utilization_gpu" in names["data"]

        client.post("/api/v1/import/prometheus", content="".join(lines)).raise_for_status()
        wait_for(holds_the_last_series, "VictoriaMetrics")
        yield f"http://127.0.0.1:{port}"


@pytest.fixture(params=["prometheus", "victoria_metrics"])
def server(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def poll(cluster, command):
    """Point the cluster at a server, store some runs, and poll once."""

    def poll_once(url, *runs, exporter="jobstats", options=(), source="metrics"):
        address = ["--prometheus", url, "--exporter", exporter, "--label", 'cluster=al"pha']
        command("cluster", "alpha", *address, *options)
        cluster.refresh_from_db()
        store(cluster, *runs)
        return runner.run_poll(cluster.polls.get(source=source).pk)

    return poll_once
