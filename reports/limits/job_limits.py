"""The limits on one job: what its queue, its QOS and its owner's association allow."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Q

from jobs.models import Association, Cluster, Qos, Queue
from jobs.models.accounts import AccountTree
from jobs.models.gate import ROOT
from jobs.models.plain_queries import all_of, rows_where
from jobs.sources.queue_names import submitted_queue
from reports.display.formatting import counted, duration, size
from reports.limits.policy import Level, Limit, Policy, tightest

__all__ = ["ClusterLimits", "JobLimits", "JobSize", "Level", "Limit"]


@dataclass(frozen=True)
class JobSize:
    """What one job would hold, over all of its nodes. A figure that is None is not checked."""

    nodes: int = 1
    cores: int | None = None
    gpus: int | None = None
    memory_bytes: int | None = None
    seconds: int | None = None


@dataclass(frozen=True)
class JobLimits:
    """The most that one job may ask for. None means that no limit is known.

    The limits for each node include the size of the queue's largest node. Slurm does not refuse
    a job above `memory_per_core_bytes`: it gives it more cores, and charges for them.
    """

    seconds: Limit | None = None
    nodes: Limit | None = None
    cores: Limit | None = None
    gpus: Limit | None = None
    memory_bytes: Limit | None = None
    cores_per_node: Limit | None = None
    gpus_per_node: Limit | None = None
    memory_per_node_bytes: Limit | None = None
    memory_per_core_bytes: Limit | None = None
    core_minutes: Limit | None = None
    gpu_minutes: Limit | None = None
    fewest_nodes: Limit | None = None
    fewest_cores: Limit | None = None
    fewest_gpus: Limit | None = None
    least_memory_bytes: Limit | None = None
    # Why no job of this user, account and QOS may run in the queue, whatever its size.
    refusals: tuple[str, ...] = ()

    def problems(self, job: JobSize) -> list[str]:
        """Return a sentence for each limit that the job breaks. With none, it is accepted."""
        minutes = (job.seconds or 0) / 60
        cores = job.cores or 0
        gpus = job.gpus or 0
        memory_bytes = job.memory_bytes or 0
        sentences = [
            *self.refusals,
            _too_much(job.seconds or 0, self.seconds, "time"),
            _too_much(job.nodes, self.nodes, "node"),
            _too_much(cores, self.cores, "core"),
            _too_much(gpus, self.gpus, "GPU"),
            _too_much(memory_bytes, self.memory_bytes, "memory"),
            _too_much(cores / job.nodes, self.cores_per_node, "core", " on a node"),
            _too_much(gpus / job.nodes, self.gpus_per_node, "GPU", " on a node"),
            _too_much(memory_bytes / job.nodes, self.memory_per_node_bytes, "memory", " on a node"),
            _too_much(cores * minutes, self.core_minutes, "core-minute"),
            _too_much(gpus * minutes, self.gpu_minutes, "GPU-minute"),
            _too_little(job.nodes, self.fewest_nodes, "node"),
            _too_little(job.cores, self.fewest_cores, "core"),
            _too_little(job.gpus, self.fewest_gpus, "GPU"),
            _too_little(job.memory_bytes, self.least_memory_bytes, "memory"),
        ]
        return [sentence for sentence in sentences if sentence]


def _too_much(requested: float, limit: Limit | None, unit: str, where: str = "") -> str:
    if limit is None or requested <= limit.amount:
        return ""
    return (
        f"It needs {_spelled(requested, unit)}{where}, "
        f"and {limit.set_by} allows {_spelled(limit.amount, unit)}."
    )


def _too_little(requested: int | None, limit: Limit | None, unit: str) -> str:
    if limit is None or requested is None or requested >= limit.amount:
        return ""
    return (
        f"It has {_spelled(requested, unit)}, "
        f"and {limit.set_by} takes no job with less than {_spelled(limit.amount, unit)}."
    )


def _spelled(amount: float, unit: str) -> str:
    if unit == "time":
        return duration(amount)
    if unit == "memory":
        return f"{size(amount)} of memory"
    return counted(amount, unit)


class ClusterLimits:
    """Answers for any number of jobs of the given users, reading each table at most once."""

    def __init__(self, cluster: Cluster, users: Iterable[str] = ()) -> None:
        self._cluster = cluster
        self._users = set(users)
        self._answers: dict[tuple[str, str, str, str], JobLimits] = {}

    @cached_property
    def queues(self) -> dict[str, Queue]:
        return {queue.name: queue for queue in all_of(self._cluster.queues)}

    @cached_property
    def qos_by_name(self) -> dict[str, Qos]:
        return {qos.name: qos for qos in all_of(self._cluster.qos_levels)}

    @cached_property
    def _tree(self) -> AccountTree:
        return AccountTree.of(self._cluster.pk)

    @cached_property
    def _associations_by_account(self) -> dict[str, list[Association]]:
        by_account = defaultdict(list)
        rows = rows_where(Association, Q(cluster=self._cluster, user__in={"", *self._users}))
        # An association for one queue comes before the one for every queue, which it overrides.
        for association in sorted(rows, key=lambda row: not row.queue):
            by_account[association.account].append(association)
        return by_account

    def of(self, *, queue: str, user: str = "", account: str = "", qos: str = "") -> JobLimits:
        question = (queue, user, account, qos)
        if question not in self._answers:
            self._answers[question] = self._work_out(queue, user, account, qos)
        return self._answers[question]

    def qos_levels(self, *, queue: str, qos: str) -> list[Level]:
        """Return the queue's QOS and the job's, with the one that Slurm prefers first."""
        levels = []
        if queue in self.queues and self.queues[queue].qos in self.qos_by_name:
            of_queue = self.qos_by_name[self.queues[queue].qos]
            levels.append(Level(f"the {queue} queue", of_queue.limits))
        if qos in self.qos_by_name:
            of_job = self.qos_by_name[qos]
            levels.append(Level(f"the {qos} QOS", of_job.limits))
            if of_job.overrides_queue:
                levels.reverse()
        return levels

    def association_levels(self, *, queue: str, user: str, account: str) -> list[Level]:
        """Return the user's association, then the account's, and so on up to the root."""
        levels = []
        for association in self._lineage(queue, user, account):
            name = f"the {association.account} account"
            if association.user:
                name = f"the user's membership of {name}"
            levels.append(Level(name, association.limits))
        return levels

    def _lineage(self, queue: str, user: str, account: str) -> list[Association]:
        if not account:
            return []
        found = []
        if user:
            found.append(self._association(queue, user, account))
        for name in self._tree.lineage(account):
            found.append(self._association(queue, "", name))
        return [association for association in found if association]

    def _association(self, queue: str, user: str, account: str) -> Association | None:
        for association in self._associations_by_account.get(account, []):
            if association.user == user and association.queue in ("", queue):
                return association
        return None

    def accounts_of(self, user: str) -> set[str]:
        return {
            account
            for account, associations in self._associations_by_account.items()
            if user in {association.user for association in associations}
        }

    def default_qos(self, *, queue: str, user: str, account: str) -> str:
        """Return the QOS that Slurm gives a job which names none, or "" if that is not known."""
        for association in self._lineage(queue, user, account or ROOT):
            if association.default_qos:
                return association.default_qos
            if len(association.allowed_qos) == 1:
                return str(association.allowed_qos[0])
        return "normal" if "normal" in self.qos_by_name else ""

    def _work_out(self, queue_name: str, user: str, account: str, qos: str) -> JobLimits:
        queue = self.queues.get(submitted_queue(queue_name)) or self.queues.get(queue_name)
        if queue is None:
            queue = Queue(name=queue_name)
        policy = self._policy(queue.name, user, account, qos)
        qos_flags = self.qos_by_name[qos].flags if qos in self.qos_by_name else []

        def of_queue(amount: int | None, lifted_by: str = "") -> Limit | None:
            """`lifted_by` is the flag with which a QOS frees its jobs from this limit."""
            if amount is None or lifted_by in qos_flags:
                return None
            return Limit(amount, f"the {queue.name} queue")

        return JobLimits(
            seconds=tightest(
                of_queue(queue.max_seconds, lifted_by="PartitionTimeLimit"),
                policy.first("maxwall"),
            ),
            nodes=tightest(
                of_queue(queue.nodes),
                of_queue(queue.max_nodes, lifted_by="PartitionMaxNodes"),
                policy.most_for_a_job("node"),
            ),
            cores=policy.most_for_a_job("cpu"),
            gpus=policy.most_for_a_job("gres/gpu"),
            memory_bytes=policy.most_for_a_job("mem"),
            cores_per_node=tightest(
                of_queue(queue.cores_per_node),
                of_queue(queue.max_cores_per_node),
                policy.first("maxtrespernode", "cpu"),
            ),
            gpus_per_node=tightest(
                of_queue(queue.gpus_per_node), policy.first("maxtrespernode", "gres/gpu")
            ),
            memory_per_node_bytes=tightest(
                of_queue(queue.memory_per_node_bytes),
                of_queue(queue.max_memory_per_node_bytes),
                policy.first("maxtrespernode", "mem"),
            ),
            memory_per_core_bytes=of_queue(queue.max_memory_per_core_bytes),
            core_minutes=self._most_minutes(policy, "cpu"),
            gpu_minutes=self._most_minutes(policy, "gres/gpu"),
            fewest_nodes=(
                policy.first("mintres", "node")
                or of_queue(queue.min_nodes, lifted_by="PartitionMinNodes")
            ),
            fewest_cores=policy.first("mintres", "cpu"),
            fewest_gpus=policy.first("mintres", "gres/gpu"),
            least_memory_bytes=policy.first("mintres", "mem"),
            refusals=tuple(self._refusals(queue, user, account, qos)),
        )

    def _policy(self, queue: str, user: str, account: str, qos: str) -> Policy:
        if not self._enforces("limits"):
            return Policy(qos_levels=[], association_levels=[])
        return Policy(
            qos_levels=self.qos_levels(queue=queue, qos=qos),
            association_levels=self.association_levels(queue=queue, user=user, account=account),
        )

    def _most_minutes(self, policy: Policy, resource: str) -> Limit | None:
        """Under `safe`, Slurm never starts a job that could use more than its group's budget."""
        for_a_job = policy.first("maxtresmins", resource)
        if not self._enforces("safe"):
            return for_a_job
        return tightest(for_a_job, policy.group_limit("grptresmins", resource))

    def _refusals(self, queue: Queue, user: str, account: str, qos: str) -> Iterator[str]:
        if qos and not _admits(queue.allowed_qos, queue.denied_qos, [qos]):
            yield f"The {queue.name} queue does not take the {qos} QOS."
        if not account:
            return
        if not _admits(queue.allowed_accounts, queue.denied_accounts, self._tree.lineage(account)):
            yield f"The {queue.name} queue does not take jobs of the {account} account."
        if not user or account not in self.accounts_of(user):
            return
        own = self._association(queue.name, user, account)
        if own is None and self._enforces("associations"):
            yield f"The user may not charge the {account} account in the {queue.name} queue."
        if own and qos and self._enforces("qos") and not _admits(own.allowed_qos, [], [qos]):
            yield f"The user may not use the {qos} QOS with the {account} account."

    def _enforces(self, what: str) -> bool:
        """Where the setting has not been read, assume that what was set up is enforced."""
        setting = self._cluster.slurm_config.get("AccountingStorageEnforce")
        return not setting or what in setting.split(",")


def _admits(allowed: list[str], denied: list[str], names: list[str]) -> bool:
    """Slurm reads the list of those denied only where there is no list of those allowed."""
    if allowed:
        return any(name in allowed for name in names)
    return not any(name in denied for name in names)
