"""Against a real Prometheus, back-filled with series of known totals."""

import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from jobs.models import Job, JobSeries, User
from jobs.polling import diagnosis, runner
from jobs.sources.prometheus.presets import PRESETS
from reports.job.report import JobReport
from reports.job.series import series_of
from tests.support.data import HOUR, NOW, run, store
from tests.support.services import certificate, free_port, program, running, wait_for

START, GIB, MANY = (NOW - 9 * HOUR) // 30 * 30, 2**30, 200
SITE = 'cluster="al\\"pha"'


def node_series(job, node, cores_busy):
    """Four cores and 16 GiB. Memory is 2 GiB but for one spike of 8."""

    def cpu(seconds):
        return cores_busy * seconds

    def memory(seconds):
        return 8 * GIB if seconds == 1500 else 2 * GIB

    on = f'{SITE},instance="{node}:9000"'
    cgroup, exporter, ceems = (f'{on},{label}="{job}"' for label in ("jobid", "slurmjobid", "uuid"))
    return {
        f"cgroup_cpu_total_seconds{{{cgroup}}}": cpu,
        f'cgroup_cpu_total_seconds{{{cgroup},step="0"}}': lambda s: 9 * s,
        f"cgroup_cpus{{{cgroup}}}": lambda s: 4,
        f"cgroup_memory_rss_bytes{{{cgroup}}}": lambda s: memory(s) - GIB,
        f"cgroup_memory_shmem_bytes{{{cgroup}}}": lambda s: GIB,
        f"cgroup_memory_total_bytes{{{cgroup}}}": lambda s: 16 * GIB,
        **{
            f'slurm_job_core_usage_total{{{exporter},core="{core}"}}': lambda s: cpu(s) / 4 * 1e9
            for core in range(4)
        },
        f"slurm_job_memory_rss{{{exporter}}}": memory,
        f"slurm_job_memory_limit{{{exporter}}}": lambda s: 16 * GIB,
        f"ceems_compute_unit_cpu_user_seconds_total{{{ceems}}}": lambda s: 0.75 * cpu(s),
        f"ceems_compute_unit_cpu_system_seconds_total{{{ceems}}}": lambda s: 0.25 * cpu(s),
        f"ceems_compute_unit_cpus{{{ceems}}}": lambda s: 4,
        f"ceems_compute_unit_memory_rss_bytes{{{ceems}}}": memory,
        f"ceems_compute_unit_memory_total_bytes{{{ceems}}}": lambda s: 16 * GIB,
    }


def gpu_series(job, card, percent, slice_id=""):
    """20 of 80 GiB. One sample is NaN, and one of dcgm-exporter's is its huge "no value"."""
    on = f'{SITE},instance="n1:9400"'
    nvidia = f'{on},jobid="{job}",minor_number="{card}",uuid="u{job}{card}{slice_id}",GPU_I_ID="{slice_id}"'
    exporter = f'{on},slurmjobid="{job}",gpu="{card}{"." * bool(slice_id)}{slice_id}"'
    dcgm = f'{on},hpc_job="{job}",gpu="{card}",UUID="u{job}{card}",GPU_I_ID="{slice_id}"'

    def busy(seconds):
        return "NaN" if seconds == 600 else percent

    return {
        f"nvidia_gpu_{'graphics_util_percent' if slice_id else 'duty_cycle'}{{{nvidia}}}": (
            lambda s: percent / 100
        )
        if slice_id
        else busy,
        f"nvidia_gpu_memory_used_bytes{{{nvidia}}}": lambda s: 20 * GIB,
        f"nvidia_gpu_memory_total_bytes{{{nvidia}}}": lambda s: 80 * GIB,
        f"slurm_job_utilization_gpu{{{exporter}}}": busy,
        f"slurm_job_memory_usage_gpu{{{exporter}}}": lambda s: 20 * GIB,
        f"slurm_job_memory_total_gpu{{{exporter}}}": lambda s: 80 * GIB,
        f"DCGM_FI_{'PROF_GR_ENGINE_ACTIVE' if slice_id else 'DEV_GPU_UTIL'}{{{dcgm}}}": (
            lambda s: percent / 100
        )
        if slice_id
        else busy,
        f"DCGM_FI_DEV_FB_USED{{{dcgm}}}": lambda s: 9.2e18 if s == 900 else 20 * 1024,
        f"DCGM_FI_DEV_FB_FREE{{{dcgm}}}": lambda s: 60 * 1024,
        f'ceems_compute_unit_gpu_index_flag{{{on},uuid="{job}",gpuuuid="u{job}{card}",gpuiid="{slice_id}"}}': lambda s: (  # noqa: E501
            1
        ),
    }


def samples():
    old_gpu = f'{SITE},instance="n9:9445",minor_number="0"'
    gappy = next(name for name in gpu_series(7, 0, 80) if "GPU_UTIL" in name)
    spans = [
        (
            START,
            node_series(1, "n1", 3)
            | node_series(1, "n2", 1)
            | gpu_series(1, 0, 80)
            | gpu_series(1, 1, 0),
        ),
        (START, gpu_series(2, 0, 90, "3") | gpu_series(2, 0, 10, "4")),
        (START, node_series(3, "n1", 4)),
        (START, gpu_series(7, 0, 80) | {gappy: lambda s: 80 if s > 600 else 9.2e18}),
        (START + HOUR + 120, node_series(3, "n1", 1)),
        (
            START,
            {
                name: (lambda s: 2 * (s % 1830)) if "seconds" in name else f
                for name, f in node_series(4, "n1", 0).items()
            },
        ),
        (
            START,
            {
                f"nvidia_gpu_duty_cycle{{{old_gpu}}}": lambda s: 55,
                f"nvidia_gpu_jobId{{{old_gpu}}}": lambda s: 5,
            },
        ),
        (
            START,
            {
                k: f
                for n in range(12)
                for k, f in node_series(6, f"m{n}", n / 4).items()
                if k.startswith("cgroup")
            },
        ),
    ]
    lines = sorted(
        (name, start + s, f(s))
        for start, series in spans
        for name, f in series.items()
        for s in range(30, HOUR + 1, 30)
    )
    return "".join(f"{name} {value} {at}\n" for name, at, value in lines) + "# EOF\n"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("prometheus"), free_port()
    (folder / "data.om").write_text(samples())
    (folder / "config.yml").write_text("global: {}")
    subprocess.run(
        [program("promtool"), "tsdb", "create-blocks-from", "openmetrics", "data.om", "data"],
        cwd=folder,
        check=True,
        capture_output=True,
    )
    argv = [
        program("prometheus"),
        "--config.file=config.yml",
        "--storage.tsdb.path=data",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    with running(*argv, port=port, cwd=folder, stderr=subprocess.DEVNULL):
        url = f"http://127.0.0.1:{port}"
        wait_for(lambda: httpx.get(f"{url}/-/ready", trust_env=False).is_success, "Prometheus")
        yield url


@pytest.fixture
def summarise(cluster, command):
    def poll(url, *runs, exporter="jobstats", options=(), source="metrics"):
        command(
            "cluster",
            "alpha",
            "--prometheus",
            url,
            "--exporter",
            exporter,
            "--label",
            'cluster=al"pha',
            *options,
        )
        cluster.refresh_from_db()
        store(cluster, *runs)
        return runner.run_poll(cluster.polls.get(source=source).pk)

    return poll


def hour(job_id, **fields):
    return run(job_id, **{"start": START, "seconds": HOUR} | fields)


@pytest.mark.parametrize("exporter", PRESETS)
def test_each_preset_gives_the_known_totals(server, summarise, exporter):
    assert not summarise(
        server, hour("1", nodes=2, cores=8, gpus=2), hour("2", gpus=2), exporter=exporter
    ).is_failure
    job, sliced = Job.objects.order_by("job_id")
    assert (job.gpu_efficiency, job.gpu_memory_efficiency, job.idle_gpus) == (
        pytest.approx(0.4),
        0.25,
        1,
    )
    assert [(g.gpu, g.efficiency) for g in JobReport(User.operator(), sliced).per_gpu] == [
        ("0.3", pytest.approx(0.9)),
        ("0.4", pytest.approx(0.1)),
    ]
    if exporter == "dcgm":
        assert job.cpu_source == "accounting"
    else:
        assert (job.cpu_source, job.cpu_efficiency) == ("prometheus", pytest.approx(0.5))
        assert (job.memory_used_bytes, job.memory_efficiency) == (16 * GIB, 0.5)
    series = series_of(job)
    assert series["gpu"]["lines"]["n1 GPU 0"][50] == 80
    assert exporter == "dcgm" or (
        series["cpu"]["lines"]["n2"][50],
        max(series["memory"]["lines"]["n1"]),
    ) == (
        1,
        8 * GIB,
    )
    assert JobSeries.objects.count() == 1


def test_two_runs_of_one_job_a_reset_counter_and_an_old_gpu_exporter(server, summarise):
    summarise(
        server,
        hour("3", state="REQUEUED"),
        hour("3", start=START + HOUR + 120),
        hour("4"),
        hour("5", gpus=1),
    )
    first, second, reset, old = Job.objects.order_by("job_id", "start")
    assert (first.cpu_efficiency, second.cpu_efficiency, old.gpu_efficiency) == (1, 0.25, 0.55)
    assert reset.cpu_efficiency == pytest.approx(0.5, abs=0.01)


def test_series_that_cover_little_of_a_run_give_way_to_accounting(server, summarise):
    summarise(server, hour("1", seconds=5 * HOUR, nodes=2, cores=8, gpus=2))
    job = Job.objects.get()
    assert (job.cpu_source, job.cpu_efficiency, job.gpu_efficiency) == ("accounting", 0.9, None)


def test_a_gap_in_one_of_a_gpus_series_loses_nothing(server, summarise):
    summarise(server, hour("7", gpus=1), exporter="dcgm")
    assert Job.objects.get().gpu_efficiency == pytest.approx(0.8)


def test_a_task_with_no_number_of_its_own_gets_no_other_jobs_series(server, summarise):
    summarise(server, hour("_3", raw_id=""))
    assert Job.objects.get().cpu_source == "accounting"


def test_a_hint_on_style_is_no_warning(server, summarise):
    def with_hint(headers, body):
        return 200, forward(server, body)[1][
            :-1
        ] + b', "warnings": ["PromQL info: metric might not be a counter"]}'

    with answering(with_hint) as url:
        assert not summarise(url, hour("3")).is_failure
    assert Job.objects.get().cpu_source == "prometheus"


def test_a_running_job_is_refreshed(server, summarise):
    summarise(
        server,
        hour("1", state="RUNNING", seconds=1200, nodes=2, cores=8, cpu=None),
        source="running",
    )
    assert Job.objects.get().cpu_efficiency == 0.5


def test_many_nodes_are_drawn_as_a_spread(server, summarise):
    summarise(server, hour("6", nodes=12, cores=48))
    cpu = series_of(Job.objects.get())["cpu"]
    assert (cpu["count"], {name: line[50] for name, line in cpu["lines"].items()}) == (
        12,
        {"lowest": 0, "mean": 1.38, "highest": 2.75},
    )


def test_batching_takes_at_least_twenty_times_fewer_requests(server, summarise):
    result = summarise(server, *(hour(str(100 + n), gpus=1) for n in range(MANY)))
    assert result.message == f"{MANY} runs in {7 * MANY // 50} requests"


def test_no_data_falls_back_to_accounting_and_says_so(server, summarise, admin_client):
    summarise(server, hour("77", gpus=1, name='x"} or up{a="'), hour("78", seconds=20))
    job = Job.objects.get(job_id="77")
    assert (
        job.cpu_efficiency,
        job.gpu_efficiency,
        Job.objects.get(job_id="78").prometheus_status,
    ) == (
        0.9,
        None,
        "short",
    )
    assert "Prometheus has no data for it" in admin_client.get(job.get_absolute_url()).text


def test_doctor_names_the_selector_and_the_fix(server, summarise, cluster):
    summarise(server, options=["--label", "cluster=beta"])
    finding = list(diagnosis.examine(cluster))[-1]
    assert 'cgroup_cpus{cluster="beta",jobid!=""} finds nothing' in finding.message
    assert '--label cluster=al"pha' in finding.fix


@contextmanager
def answering(reply, tls=None):
    """Stands in for a proxy in front of Prometheus."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = reply(self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as proxy:
        if tls:
            proxy.socket = tls.wrap_socket(proxy.socket, server_side=True)
        threading.Thread(target=proxy.serve_forever, args=[0.02]).start()
        try:
            yield f"http{'s' * bool(tls)}://127.0.0.1:{proxy.server_port}"
        finally:
            proxy.shutdown()


def forward(server, body):
    reply = httpx.post(
        f"{server}/api/v1/query",
        content=body,
        headers={"Content-Type": "application/x-www-form-urlencoded"},
        trust_env=False,
    )
    return reply.status_code, reply.content


def test_doctor_names_the_preset_that_would_work(server, summarise, cluster):
    with answering(
        lambda headers, body: forward(server, body.replace(b"cgroup_", b"absent_"))
    ) as url:
        summarise(url)
        assert "--exporter slurm-job-exporter" in list(diagnosis.examine(cluster))[-1].fix


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, b"<html>Sign in</html>", "not from Prometheus"),
        (502, b"<html>Bad gateway</html>", "not from Prometheus"),
        (401, b"", "refused the credentials"),
        (200, b'{"data": {"result": []}, "warnings": ["a store is down"]}', "may be incomplete"),
        (200, b'{"data": {"result": [{"metric"', "not from Prometheus"),
    ],
)
def test_a_bad_reply_loses_no_job_and_the_next_poll_makes_it_good(
    server, summarise, status, body, cause
):
    with answering(lambda *request: (status, body)) as url:
        assert cause in summarise(url, hour("3")).message
    assert Job.objects.values_list("cpu_efficiency", "prometheus_status").get() == (0.9, "due")
    summarise(server)
    assert Job.objects.values_list("cpu_efficiency", "prometheus_status").get() == (1, "done")


def test_an_outage_is_said_on_the_page(summarise, admin_client):
    assert "did not answer" in summarise(f"http://127.0.0.1:{free_port()}", hour("3")).message
    assert "Prometheus has not answered for this run yet" in admin_client.get("/jobs/alpha/3/").text
    assert "Prometheus did not answer" in admin_client.get("/jobs/alpha/3/series/").text


def test_a_limit_halves_the_batch(server, summarise):
    with answering(
        lambda headers, body: (
            forward(server, body) if len(body) < 3000 else (422, b'{"error": "too long"}')
        )
    ) as url:
        assert not summarise(url, hour("3"), *(hour(str(100 + n)) for n in range(30))).is_failure
    assert Job.objects.get(job_id="3").cpu_efficiency == 1


@pytest.mark.parametrize(
    ("kind", "secret", "header"),
    [("token", "s3cret", "Bearer s3cret"), ("basic-auth", "a:b", "Basic YTpi")],
)
def test_credentials_headers_and_a_private_ca(server, summarise, tmp_path, kind, secret, header):
    (tmp_path / "secret").write_text(secret + "\n")
    (tmp_path / "headers").write_text("X-Scope-OrgID: hpc\n")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate(tmp_path))

    def reply(headers, body):
        return (
            forward(server, body)
            if (headers["Authorization"], headers["X-Scope-OrgID"]) == (header, "hpc")
            else (401, b"")
        )

    options = [
        f"--prometheus-{kind}-file",
        tmp_path / "secret",
        "--prometheus-headers-file",
        tmp_path / "headers",
    ]
    with answering(reply, tls) as url:
        assert "CERTIFICATE" in summarise(url, hour("3"), options=options).message
        assert not summarise(
            url, options=["--prometheus-ca-file", tmp_path / "cert.pem"]
        ).is_failure
    assert Job.objects.get().cpu_source == "prometheus"
