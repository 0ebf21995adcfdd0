"""Prometheus's HTTP API, and the PromQL that selects one job."""

import json
import ssl
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from string import Template
from typing import Any

import httpx

from jobs.sources.errors import SourceError
from jobs.sources.prometheus.presets import PRESETS, Preset
from jobs.sources.records import Run

ATTEMPTS = 3
Labels = dict[str, str]


class QueryRefusedError(SourceError):
    """The server is up, but this query was too much for it."""


@dataclass
class Prometheus:
    url: str
    exporter: str = "jobstats"
    site_labels: Labels = field(default_factory=dict)
    job_label: str = ""
    node_label: str = "instance"
    scrape_seconds: int = 30
    # Lines of `Name: value`, and `user:password`, in files so that no secret is stored with the cluster.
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
        # JSON's string escapes are also PromQL's.
        return ",".join(
            f"{name}={json.dumps(value, ensure_ascii=False)}"
            for name, value in self.site_labels.items()
        )

    def for_run(self, template: str, run: Run) -> str:
        """Fill in a preset's expression. Only letters and digits of a run's ids reach the query."""
        # Exporters know an array's task only by its own number. Without that, ask for one that no job has.
        number, sluid = run.raw_id or run.job_id, "".join(filter(str.isalnum, run.sluid))
        raw_id = number if number.isascii() and number.isdigit() else "-1"
        label = self.job_label or self.preset.job_label
        ids = f'{label}=~"{raw_id}|{sluid}"' if sluid else f'{label}="{raw_id}"'
        return Template(template).safe_substitute(
            job=",".join(filter(None, (self.site_selector, ids))),
            site=self.site_selector,
            raw_id=raw_id,
            node=self.node_label,
        )

    def node_of(self, labels: Labels) -> str:
        host, colon, port = labels.get(self.node_label, "").rpartition(":")
        return host if colon and port.isdigit() else host + colon + port

    def gpu_of(self, labels: Labels) -> tuple[str, ...]:
        return (self.node_of(labels), *(labels.get(name, "") for name in self.preset.gpu_labels))

    def instant(self, query: str) -> list[tuple[Labels, float]]:
        result = self._result("query", {"query": query})
        try:
            return [(series["metric"], float(series["value"][1])) for series in result]
        except (KeyError, IndexError, TypeError, ValueError):
            raise SourceError("Prometheus's reply is not a list of samples") from None

    def over_time(
        self, query: str, start: int, end: int, step: int
    ) -> list[tuple[Labels, dict[int, float]]]:
        result = self._result(
            "query_range", {"query": query, "start": start, "end": end, "step": step}
        )
        try:
            return [
                (series["metric"], {round(at): float(v) for at, v in series["values"]})
                for series in result
            ]
        except (KeyError, TypeError, ValueError):
            raise SourceError("Prometheus's reply is not a list of series") from None

    def close(self) -> None:
        if "_http" in self.__dict__:
            self._http.close()

    @cached_property
    def _http(self) -> httpx.Client:
        try:
            lines = _secret(self.headers_file).splitlines()
            headers = {
                name.strip(): value.strip()
                for name, _, value in (line.partition(":") for line in lines)
                if value
            }
            if self.token_file:
                headers["Authorization"] = f"Bearer {_secret(self.token_file)}"
            user, _, password = _secret(self.basic_auth_file).partition(":")
            return httpx.Client(
                base_url=self.url,
                headers=headers,
                auth=(user, password) if user else None,
                verify=ssl.create_default_context(cafile=self.ca_file or None),
                timeout=self.timeout_seconds,
            )
        except OSError as error:
            raise SourceError(
                f"a Prometheus credential or CA file cannot be read: {error}"
            ) from None
        except UnicodeError:
            raise SourceError(
                "a Prometheus header or token holds a character that HTTP does not allow"
            ) from None

    def _result(self, endpoint: str, form: dict[str, Any]) -> Any:
        reply = self._post(endpoint, form | {"dedup": "true", "partial_response": "false"})
        status = reply.status_code
        if status in (401, 403):
            raise SourceError(f"Prometheus refused the credentials (HTTP {status})")
        try:
            body = reply.json()
            problem = body.get("error")
            # From 2.48 to 2.53, hints on style come among the warnings.
            warnings = [
                text for text in body.get("warnings") or () if not text.startswith("PromQL info")
            ]
            result = None if problem else body["data"]["result"]
        except (ValueError, KeyError, TypeError, AttributeError):
            kind = QueryRefusedError if status == 413 else SourceError
            raise kind(
                f"the reply (HTTP {status}) is not from Prometheus; check the address and any proxy"
            ) from None
        if problem:
            is_limit = status in (400, 422) or body.get("errorType") == "timeout"
            raise (QueryRefusedError if is_limit else SourceError)(
                f"Prometheus said: {str(problem)[:300]}"
            )
        if warnings:
            raise SourceError(
                f"Prometheus warned that its answer may be incomplete: {str(warnings)[:300]}"
            )
        return result

    def _post(self, endpoint: str, form: dict[str, Any], attempt: int = 1) -> httpx.Response:
        self.requests_made += 1
        try:
            reply = self._http.post(f"api/v1/{endpoint}", data=form)
            if reply.status_code not in (429, 502, 503, 504) or attempt == ATTEMPTS:
                return reply
        except httpx.HTTPError as error:
            if attempt == ATTEMPTS or isinstance(error, httpx.TimeoutException):
                # Other errors can quote a header, and so a secret.
                detail = error if isinstance(error, httpx.ConnectError) else type(error).__name__
                raise SourceError(f"Prometheus did not answer: {detail}") from None
        time.sleep(0.2 * attempt)
        return self._post(endpoint, form, attempt + 1)


def _secret(path: str) -> str:
    return Path(path).read_text().strip() if path else ""


def gpu_names(gpus: list[tuple[str, ...]]) -> dict[tuple[str, ...], str]:
    """Name each GPU by its number, and each MIG slice by its card's number and its own."""
    names = {}
    for gpu in gpus:
        shares_card = sum(other[:2] == gpu[:2] for other in gpus) > 1
        slice_id = next(filter(None, gpu[2:] if shares_card else gpu[2:3]), "")
        names[gpu] = ".".join(filter(None, (gpu[1], slice_id))) or gpu[-1]
    return names
