"""Which association or QOS limit a reason code names, whose it is, and its value."""

import re
from functools import cached_property

from jobs.models import Association, Cluster, PendingJob, Qos, Queue
from jobs.models.accounts import AccountTree
from jobs.sources.parsing.values import MIB, duration_seconds, size_bytes
from jobs.sources.slurm import tres

_Listed = list[tuple[str, dict[str, str]]]


def limit_name(code: str) -> str:
    """Return sacctmgr's column for the limit that a code such as QOSMaxCpuPerUserLimit names."""
    if "Grp" in code:
        words = {
            "RunMinutes": "grptresrunmins",
            "Minutes": "grptresmins",
            "Job": "grpjobs",
            "Wall": "grpwall",
        }
        return next((name for word, name in words.items() if word in code), "grptres")
    if re.match("QOSMin[A-Z]", code):
        return "mintres"
    per = "pu" if "PerUser" in code else "pa" if "PerAccount" in code else ""
    if "Max" not in code or "Jobs" in code:
        return f"maxjobs{per}" if "Max" in code else ""
    words = {
        "Wall": "maxwall",
        "RunMin": f"maxtresrunmins{per}",
        "Min": "maxtresmins",
        "PerNode": "maxtrespernode",
    }
    return next((name for word, name in words.items() if word in code), f"maxtres{per}")


class Limits:
    """What holds for some of one cluster's waiting jobs. Each table is read at most once."""

    def __init__(self, cluster: Cluster, jobs: list[PendingJob]) -> None:
        self._cluster, self._jobs = cluster, jobs

    @cached_property
    def queues(self) -> dict[str, Queue]:
        return {queue.name: queue for queue in self._cluster.queues.all()}

    @cached_property
    def _qos_levels(self) -> dict[str, Qos]:
        return {qos.name: qos for qos in self._cluster.qos_levels.all()}

    @cached_property
    def _tree(self) -> AccountTree:
        return AccountTree.of(self._cluster.pk)

    @cached_property
    def _associations(self) -> list[Association]:
        accounts = {name for job in self._jobs for name in self._tree.lineage(job.account)}
        users = {"", *(job.user for job in self._jobs)}
        return list(self._cluster.associations.filter(account__in=accounts, user__in=users))

    def tightest(
        self, job: PendingJob, is_of_qos: bool, name: str, resource: str
    ) -> tuple[str, float | None]:
        """Return whose limit it is and, where that is plain, its value."""
        amounts = []
        for owner, limits in self._of_qos(job) if is_of_qos else self._of_associations(job):
            text = limits.get(name, "")
            if "tres" in name:
                listed = tres.pairs(text)
                if resource == "gres/gpu" and any(
                    key.startswith("gres/") and key != resource for key in listed
                ):
                    return (
                        owner,
                        None,
                    )  # the code does not say which type of GPU, or which other GRES
                text = listed.get(resource, "")
            amount = (
                duration_seconds(text)
                if "wall" in name
                else size_bytes(text, MIB if resource == "mem" else 1)
            )
            amounts += [(amount, owner)] if amount is not None else []
        if not amounts:
            return f"the {job.qos} QOS" if is_of_qos else f"the {job.account} account", None
        # The first limit that is set overrides the rest, except that every account's Grp limit applies.
        if is_of_qos or not name.startswith("grp") or len(amounts) == 1:
            return amounts[0][1], amounts[0][0]
        amount, owner = min(amounts)
        return f"{owner}, or a larger one at another level", amount

    def _of_qos(self, job: PendingJob) -> _Listed:
        own, queue = self._qos_levels.get(job.qos), self.queues.get(job.queue)
        of_queue = self._qos_levels.get(queue.qos) if queue else None
        listed = [(f"the {job.queue} queue", of_queue.limits)] if of_queue else []
        if own:
            listed.insert(
                0 if own.overrides_queue else len(listed), (f"the {job.qos} QOS", own.limits)
            )
        return listed

    def _of_associations(self, job: PendingJob) -> _Listed:
        return [
            (
                f"its owner in the {account} account" if user else f"the {account} account",
                row.limits,
            )
            for account, user in [
                (job.account, job.user),
                *((name, "") for name in self._tree.lineage(job.account)),
            ]
            for row in self._associations
            if (row.account, row.user) == (account, user) and row.queue in ("", job.queue)
        ]
