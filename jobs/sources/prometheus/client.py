"""Prometheus's HTTP API, which VictoriaMetrics, Thanos and Mimir also speak."""

import json
import ssl
from dataclasses import dataclass, field
from functools import cached_property
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple

import httpx
import stamina

from jobs.sources.prometheus.errors import (
    CertificateError,
    CredentialsError,
    IncompleteAnswerError,
    PrometheusError,
    QueryRefusedError,
)
from jobs.sources.prometheus.presets import PRESETS, Preset

ATTEMPTS = 3
MAX_QUOTED_CHARACTERS = 300
# The server is told to give up first, so that it does not work on for nobody.
SERVER_SHARE_OF_TIMEOUT = 0.9
_BUSY = (
    HTTPStatus.TOO_MANY_REQUESTS,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.SERVICE_UNAVAILABLE,
)
_TOO_MUCH = (
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
    HTTPStatus.UNPROCESSABLE_ENTITY,
)
# The first two are for Thanos, and the third is for VictoriaMetrics.
_WHOLE_ANSWERS_ONLY = {"dedup": "true", "partial_response": "false", "deny_partial_response": "1"}

Labels = dict[str, str]


class Sample(NamedTuple):
    labels: Labels
    value: float


class TimeSeries(NamedTuple):
    labels: Labels
    value_at: dict[int, float]


class _BusyError(PrometheusError):
    """Another try may well succeed."""


class _TooSlowError(PrometheusError):
    """Either the query is too large, or the server has hung."""


@dataclass
class Prometheus:
    url: str
    exporter: str = "jobstats"
    site_labels: Labels = field(default_factory=dict)
    job_label: str = ""
    node_label: str = "instance"
    scrape_seconds: int = 30
    # Secrets stay in files, so that none is stored with the cluster.
    headers_file: str = ""
    basic_auth_file: str = ""
    token_file: str = ""
    ca_file: str = ""
    timeout_seconds: float = 60
    requests_made: int = 0

    @property
    def preset(self) -> Preset:
        return PRESETS[self.exporter]

    @property
    def site_selector(self) -> str:
        return ",".join(f"{name}={quoted(value)}" for name, value in self.site_labels.items())

    def instant(self, query: str) -> list[Sample]:
        result = self._ask("query", {"query": query})
        try:
            return [_sample(series) for series in result]
        except (KeyError, TypeError, ValueError):
            raise PrometheusError("Prometheus's reply is not a list of samples") from None

    def over_time(self, query: str, times: range) -> list[TimeSeries]:
        form = {"query": query, "start": times[0], "end": times[-1], "step": times.step}
        result = self._ask("query_range", form)
        try:
            return [_time_series(series) for series in result]
        except (KeyError, TypeError, ValueError):
            raise PrometheusError("Prometheus's reply is not a list of series") from None

    def close(self) -> None:
        if "_http" in vars(self):
            self._http.close()

    def _ask(self, endpoint: str, form: dict[str, Any]) -> Any:
        try:
            return self._post(endpoint, form)
        except _TooSlowError:
            # A server that has hung fails this too, and then the query is not to blame.
            self._post("query", {"query": "vector(1)"})
            raise QueryRefusedError("Prometheus took too long over a query") from None

    @stamina.retry(on=_BusyError, attempts=ATTEMPTS, wait_jitter=0.1)
    def _post(self, endpoint: str, form: dict[str, Any]) -> Any:
        self.requests_made += 1
        timeout = {"timeout": self.timeout_seconds * SERVER_SHARE_OF_TIMEOUT}
        try:
            reply = self._http.post(f"api/v1/{endpoint}", data=form | timeout | _WHOLE_ANSWERS_ONLY)
        except httpx.ReadTimeout:
            raise _TooSlowError("Prometheus did not answer in time") from None
        except httpx.ConnectTimeout:
            raise PrometheusError("Prometheus did not answer: the connection timed out") from None
        except httpx.ConnectError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise CertificateError(f"Prometheus is not trusted: {error}") from None
            raise _BusyError(f"Prometheus did not answer: {error}") from None
        except httpx.HTTPError as error:
            # Its own words could quote a header, and so a secret.
            raise _BusyError(f"Prometheus did not answer: {type(error).__name__}") from None
        return _result_of(reply)

    @cached_property
    def _http(self) -> httpx.Client:
        try:
            return httpx.Client(
                base_url=self.url,
                headers=self._headers(),
                auth=self._basic_auth(),
                verify=ssl.create_default_context(cafile=self.ca_file or None),
                timeout=self.timeout_seconds,
            )
        except OSError as error:
            message = f"a Prometheus credential or CA file cannot be read: {error}"
        except UnicodeError:
            message = "a Prometheus header or token holds a character that HTTP does not allow"
        raise CredentialsError(message)

    def _headers(self) -> dict[str, str]:
        headers = {}
        for line in _secret(self.headers_file).splitlines():
            name, _, value = line.partition(":")
            if value:
                headers[name.strip()] = value.strip()
        if self.token_file:
            headers["Authorization"] = f"Bearer {_secret(self.token_file)}"
        return headers

    def _basic_auth(self) -> httpx.BasicAuth | None:
        user, _, password = _secret(self.basic_auth_file).partition(":")
        return httpx.BasicAuth(user, password) if user else None


def quoted(text: str) -> str:
    """Return a PromQL string. Its escapes are the same as JSON's."""
    return json.dumps(text, ensure_ascii=False)


def _secret(path: str) -> str:
    return Path(path).read_text(encoding="utf-8-sig").strip() if path else ""


def _sample(series: dict[str, Any]) -> Sample:
    _, value = series["value"]
    return Sample(series["metric"], float(value))


def _time_series(series: dict[str, Any]) -> TimeSeries:
    value_at = {round(time): float(value) for time, value in series["values"]}
    return TimeSeries(series["metric"], value_at)


def _result_of(reply: httpx.Response) -> Any:
    status = reply.status_code
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        raise CredentialsError(f"Prometheus refused the credentials (HTTP {status})")
    try:
        body = reply.json()
        if body.get("error"):
            said = str(body["error"])[:MAX_QUOTED_CHARACTERS]
            raise _error_for(status, f"Prometheus said: {said}", body.get("errorType"))
        _check_is_whole(body)
        return body["data"]["result"]
    except (ValueError, KeyError, TypeError, AttributeError):
        message = f"the reply (HTTP {status}) is not from Prometheus; check the address and proxy"
        raise _error_for(status, message) from None


def _error_for(status: int, message: str, error_type: str | None = None) -> PrometheusError:
    if error_type == "timeout" or status == HTTPStatus.GATEWAY_TIMEOUT:
        return _TooSlowError(message)
    if status in _TOO_MUCH:
        return QueryRefusedError(message)
    if status in _BUSY:
        return _BusyError(message)
    return PrometheusError(message)


def _check_is_whole(body: dict[str, Any]) -> None:
    # From Prometheus 2.48 to 2.53, hints on style come among the warnings.
    warnings = [text for text in body.get("warnings") or [] if not text.startswith("PromQL info")]
    if body.get("isPartial"):
        warnings.append("a storage node did not answer")
    if warnings:
        said = "; ".join(warnings)[:MAX_QUOTED_CHARACTERS]
        raise IncompleteAnswerError(f"Prometheus warned that its answer may be incomplete: {said}")
