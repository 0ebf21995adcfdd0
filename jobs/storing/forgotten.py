"""Keeps the names of forgotten people out of whatever is stored."""

import secrets
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import lru_cache
from hashlib import sha256
from typing import Protocol, TypeVar

from django.db.models import Max, Q

from jobs import present
from jobs.models import Cluster, ForgottenLogin, Job, PendingJob
from jobs.sources.pbs.entry import Entry
from jobs.sources.records import Run, TaskLine
from jobs.sources.slurm.queue import WaitingJob
from jobs.storing.table import copy_of

# Any other text of a run is erased, so that a field that is added later cannot keep a name.
_KEPT_TEXTS = """
    job_id raw_id sluid state outcome account queue qos wckey gpu_type node_list cancelled_by
    read_in_zone accounted_cpu_doubt accounted_memory_basis accounted_memory_doubt
    jobstats_json prometheus_json prometheus_status
""".split()
_ERASED_TEXTS = [
    field.name for field in fields(Run) if field.type is str and field.name not in _KEPT_TEXTS
]


class _NamesUser(Protocol):
    @property
    def user(self) -> str: ...


_Line = TypeVar("_Line", bound=_NamesUser)


@lru_cache(maxsize=4096)
def _digest(login: str) -> str:
    return sha256(f"forgotten login {login}".encode(errors="replace")).hexdigest()


def was_forgotten(login: str) -> bool:
    return ForgottenLogin.objects.filter(login_digest=_digest(login)).exists()


def note_forgotten(login: str, cluster: Cluster | None) -> str:
    """Return the login's alias. From now on its runs so far are stored under that."""
    digest = _digest(login)
    earlier = ForgottenLogin.objects.filter(login_digest=digest, cluster=cluster).first()
    # No login or mail address can have this form.
    alias = f"(forgotten {secrets.token_hex(4)})"
    forgotten = earlier or ForgottenLogin(login_digest=digest, cluster=cluster, alias=alias)
    # The cluster's clock may be ahead of ours.
    forgotten.forgotten_at = present.now()
    for table in (Job, PendingJob):
        last_submit = table.objects.filter(user=login).aggregate(last=Max("submit"))["last"]
        forgotten.forgotten_at = max(forgotten.forgotten_at, last_submit or 0)
    forgotten.save()
    return forgotten.alias


def nameless(run: Run, alias: str) -> Run:
    erased = copy_of(run)
    for name in _ERASED_TEXTS:
        setattr(erased, name, "")
    erased.user = alias
    # With no names, unrelated runs would pass for one workload.
    erased.is_left_out = True
    if run.cancelled_by and run.cancelled_by == run.user:
        erased.cancelled_by = alias
    return erased


class ForgottenPeople:
    """Those of one cluster. A login that is used again afterwards is like any other from then."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        rows = ForgottenLogin.objects.filter(Q(cluster=cluster) | Q(cluster=None))
        self._rows = list(rows.order_by("forgotten_at", "pk"))
        self._digests = {row.login_digest for row in self._rows}
        self._aliases = {row.alias for row in self._rows}

    def alias_of(self, login: str, moment: int | None) -> str:
        """Return "" unless whoever had the login at that moment has been forgotten."""
        if not self._rows or _digest(login) not in self._digests:
            return ""
        for row in self._rows:
            if row.login_digest == _digest(login) and (moment or 0) <= row.forgotten_at:
                return row.alias
        return ""

    def erased_from(self, run: Run) -> Run:
        if not self._rows:
            return run
        if alias := self.alias_of(run.user, run.submit):
            run = nameless(run, alias)
        if alias := self.alias_of(run.cancelled_by, run.until):
            run = replace(run, cancelled_by=alias)
        return run

    def erased_from_task(self, task: TaskLine) -> TaskLine:
        if alias := self.alias_of(task.user, task.start):
            return replace(task, user=alias)
        return task

    def erased_from_waiting(self, job: WaitingJob) -> WaitingJob:
        if alias := self.alias_of(job.user, job.submit):
            return replace(job, user=alias, name="")
        return job

    def owns_pbs_entry(self, text: str) -> bool:
        if not self._rows:
            return False
        entry = Entry(text)
        submit = entry.get("ctime")
        return self.alias_of(entry.get("user"), int(submit) if submit.isdecimal() else None) != ""

    def is_alias(self, login: str) -> bool:
        return login in self._aliases

    def is_absent(self, login: str) -> bool:
        """Tell whether the login was forgotten, and has not run a job since."""
        is_forgotten = self.alias_of(login, moment=None) != ""
        return is_forgotten and not self._cluster.jobs.filter(user=login).exists()

    def left_out_of(self, lines: Iterable[_Line]) -> list[_Line]:
        return [line for line in lines if not self.is_absent(line.user)]
