"""Each of these puts a proxy of its own in front of a real Prometheus."""

import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from jobs.models import Job
from jobs.polling import diagnosis
from jobs.sources.prometheus.client import Prometheus
from jobs.sources.prometheus.errors import PrometheusError, QueryRefusedError
from tests.jobs.polling.prometheus.samples import START, hour_long
from tests.support.services import certificate, free_port

TOO_MANY_SAMPLES = (422, b'{"errorType": "execution", "error": "too many samples"}')
TIMED_OUT = (503, b'{"errorType": "timeout", "error": "query timed out"}')
GATEWAY_TIMED_OUT = (504, b"<html>Gateway timeout</html>")
NOTHING_FOUND = (200, b'{"data": {"result": []}}')


@contextmanager
def proxy(reply, tls=None):
    """Answer each request with the status and body that `reply(headers, body)` returns."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            status, body = reply(self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            with suppress(ConnectionError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(body)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        scheme = "http"
        if tls:
            scheme = "https"
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"{scheme}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def forward(url, body):
    headers = {"Content-Type": "application/x-www-form-urlencoded"}
    reply = httpx.post(f"{url}/api/v1/query", content=body, headers=headers, trust_env=False)
    return reply.status_code, reply.content


def refusing(url, is_refused, refusal=TOO_MANY_SAMPLES):
    return proxy(lambda headers, body: refusal if is_refused(body) else forward(url, body))


def runs_of_job(job_id, count, **fields):
    return [hour_long(job_id, submit=START - number, **fields) for number in range(count)]


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (200, b"<html>Sign in</html>", "not from Prometheus"),
        (502, b"<html>Bad gateway</html>", "not from Prometheus"),
        (401, b"", "refused the credentials"),
        (200, b'{"data": {"result": []}, "warnings": ["a store is down"]}', "may be incomplete"),
        (200, b'{"data": {"result": []}, "isPartial": true}', "may be incomplete"),
        (200, b'{"data": {"result": [{"metric"', "not from Prometheus"),
        (*TIMED_OUT, "query timed out"),
    ],
)
def test_after_a_bad_reply_the_next_poll_makes_it_good(prometheus, poll, status, body, cause):
    with proxy(lambda *request: (status, body)) as url:
        assert cause in poll(url, hour_long("3")).message
    assert Job.objects.get().prometheus_status == "due"
    poll(prometheus)
    assert Job.objects.get().cpu_efficiency == 1


def test_a_hint_on_style_is_no_warning(prometheus, poll):
    def with_hint(headers, body):
        status, answer = forward(prometheus, body)
        return status, answer.removesuffix(b"}") + b', "warnings": ["PromQL info: no counter"]}'

    with proxy(with_hint) as url:
        poll(url, hour_long("3"))
    assert Job.objects.get().cpu_source == "prometheus"


def test_a_busy_server_is_tried_again(prometheus, poll):
    refusals = iter([True])
    with refusing(prometheus, lambda body: next(refusals, False), refusal=(429, b"")) as url:
        poll(url, hour_long("3"))
    assert Job.objects.get().cpu_source == "prometheus"


def test_an_outage_is_said_on_the_pages(poll, admin_client):
    poll(f"http://127.0.0.1:{free_port()}", hour_long("3"))
    assert "Prometheus has not answered for this run yet" in admin_client.get("/jobs/alpha/3/").text
    assert "Prometheus did not answer" in admin_client.get("/jobs/alpha/3/series/").text


@pytest.mark.parametrize("refusal", [TOO_MANY_SAMPLES, TIMED_OUT, GATEWAY_TIMED_OUT])
def test_a_batch_that_is_too_large_or_too_slow_is_halved(prometheus, poll, refusal):
    with refusing(prometheus, lambda body: len(body) > 3000, refusal) as url:
        poll(url, *runs_of_job("3", 10))
    assert Job.objects.filter(cpu_efficiency=1).count() == 10


def test_a_query_that_outlasts_the_client_counts_as_refused():
    def slow_unless_trivial(headers, body):
        if b"slow" in body:
            time.sleep(1.5)
        return NOTHING_FOUND

    with (
        proxy(slow_unless_trivial) as url,
        closing(Prometheus(url, timeout_seconds=1)) as client,
        pytest.raises(QueryRefusedError),
    ):
        client.instant("slow")


def test_the_server_is_told_to_give_up_before_the_client():
    def echo(headers, body):
        return 500, b'{"error": "%s"}' % body

    with (
        proxy(echo) as url,
        closing(Prometheus(url, timeout_seconds=60)) as client,
        pytest.raises(PrometheusError, match="timeout=54"),
    ):
        client.instant("up")


def test_one_run_that_is_too_large_costs_only_itself(prometheus, poll):
    with refusing(prometheus, lambda body: b"%224%22" in body) as url:
        poll(url, hour_long("3"), hour_long("4"))
    statuses = dict(Job.objects.values_list("job_id", "prometheus_status"))
    assert statuses == {"3": "done", "4": "refused"}


@pytest.mark.parametrize("count", [1, 10])
def test_a_refused_gpu_query_keeps_the_cpu_and_memory(prometheus, poll, count):
    with refusing(prometheus, lambda body: b"nvidia" in body) as url:
        poll(url, *runs_of_job("1", count, nodes=2, cores=8, gpus=2))
    kept = Job.objects.filter(cpu_source="prometheus", memory_source="prometheus")
    assert kept.filter(prometheus_status="refused").count() == count


@pytest.mark.parametrize("exporter", ["jobstats", "ceems"])
def test_no_query_reads_every_gpu_of_the_cluster(prometheus, poll, exporter):
    def selects_only_the_cluster(body):
        return b"pha%22%7D" in body

    with refusing(prometheus, selects_only_the_cluster) as url:
        poll(url, hour_long("1", nodes=2, cores=8, gpus=2), exporter=exporter)
    assert Job.objects.get().gpu_efficiency == pytest.approx(0.4)


@pytest.fixture
def tls(tmp_path):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate(tmp_path))
    return context


def test_an_unknown_ca_names_its_option(poll, cluster, tls):
    with proxy(lambda *request: NOTHING_FOUND, tls) as url:
        poll(url, hour_long("3"))
    assert "--prometheus-ca-file" in cluster.polls.get(source="metrics").fix


def test_a_private_ca_is_trusted(poll, tmp_path, tls):
    with proxy(lambda *request: NOTHING_FOUND, tls) as url:
        result = poll(url, hour_long("3"), options=["--prometheus-ca-file", tmp_path / "cert.pem"])
    assert not result.is_failure


@pytest.mark.parametrize(
    ("kind", "secret", "header", "value"),
    [
        ("token", "s3cret", "Authorization", "Bearer s3cret"),
        ("basic-auth", "a:b", "Authorization", "Basic YTpi"),
        ("headers", "X-Scope-OrgID: hpc", "X-Scope-OrgID", "hpc"),
    ],
)
def test_a_secret_is_sent_from_its_file(poll, tmp_path, kind, secret, header, value):
    (tmp_path / "secret").write_text(secret + "\n")
    options = [f"--prometheus-{kind}-file", tmp_path / "secret"]

    def guarded(headers, body):
        return NOTHING_FOUND if headers[header] == value else (401, b"")

    with proxy(guarded) as url:
        assert not poll(url, hour_long("3"), options=options).is_failure


def lately(body):
    """Doctor asks about the present, and the samples are of the tests' own day."""
    return body + b"&time=%d" % (START + 3600)


def finding_about_prometheus(cluster):
    [finding] = [found for found in diagnosis.examine(cluster) if found.subject == "Prometheus"]
    return finding


def test_doctor_names_the_label_that_would_work(prometheus, poll, cluster):
    with proxy(lambda headers, body: forward(prometheus, lately(body))) as url:
        poll(url, options=["--label", "cluster=beta"])
        finding = finding_about_prometheus(cluster)
    assert 'cgroup_cpus{cluster="beta",jobid!=""} finds nothing' in finding.message
    assert 'cluster=al"pha' in finding.fix


def test_doctor_names_the_preset_that_would_work(prometheus, poll, cluster):
    def without_cgroups(headers, body):
        return forward(prometheus, lately(body).replace(b"cgroup_", b"absent_"))

    with proxy(without_cgroups) as url:
        poll(url)
        assert "--exporter slurm-job-exporter" in finding_about_prometheus(cluster).fix
