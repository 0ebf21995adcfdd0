"""The price of a request, in its own queue and in the others that would take it."""

from dataclasses import dataclass
from functools import cached_property

from jobs import present
from jobs.figures.pricing import PriceList
from jobs.models import Cluster, Queue, User
from jobs.sources.queue_names import submitted_queue
from reports.cost import wording
from reports.cost.quote import QueueTerms, Quote
from reports.cost.recorded_billing import RecordedBilling
from reports.cost.requests import JobRequest
from reports.errors import BadRequestError, did_you_mean
from reports.limits.job_limits import ClusterLimits


@dataclass
class Estimate:
    """These keys are public. The charge is for the whole time limit, and all of an array."""

    cluster: str
    queue: str
    service_units: float
    charged_on: str
    hours: float
    cost: float | None
    currency: str | None
    nodes: int
    cores: int
    gpus: int
    memory_bytes: int | None
    array_tasks: int
    billing: int | None
    # The most memory that the same charge would cover. Null where memory is not charged for.
    memory_at_this_price_bytes: int | None
    working: list[str]
    assumptions: list[str]
    # Why the scheduler would refuse the request, if it would.
    problems: list[str]
    # Less than `service_units` where the GPU model or the number of nodes is left open.
    lowest_service_units: float
    qos: str | None

    @property
    def is_range(self) -> bool:
        return self.lowest_service_units < self.service_units


class Estimator:
    """Prices requests for one person, within the limits that hold for them."""

    def __init__(self, cluster: Cluster, viewer: User) -> None:
        self.cluster = cluster
        self._viewer = viewer
        self._login = viewer.access.logins.get(cluster.pk, "")
        self._prices = PriceList(cluster)
        self._limits = ClusterLimits(cluster, users=[self._login])
        self._recorded_billing = RecordedBilling(cluster)
        self._now = present.now()

    @cached_property
    def queues(self) -> dict[str, Queue]:
        """The queues that a job can be submitted to, which leaves out the likes of normal-exec."""
        known = self._prices.queues
        return {
            name: queue
            for name, queue in known.items()
            if queue.is_open
            and (submitted_queue(name) == name or submitted_queue(name) not in known)
        }

    @property
    def qos_names(self) -> list[str]:
        return list(self._prices.usage_factors)

    def estimate(self, request: JobRequest) -> Estimate:
        self._check_qos(request.qos)
        quote = self._quote(request, self._queue_named(request.queue))
        price = self._prices.price(self._now)
        return Estimate(
            cluster=self.cluster.name,
            queue=quote.queue.name,
            service_units=quote.service_units,
            charged_on=quote.charged_on,
            hours=quote.hours,
            cost=None if price is None else price * quote.service_units,
            currency=self._prices.price_history.currency_at(self._now) or None,
            nodes=quote.allocation.nodes,
            cores=quote.allocation.cores,
            gpus=quote.allocation.gpus,
            memory_bytes=quote.allocation.memory_bytes or None,
            array_tasks=request.array_tasks,
            billing=quote.billing,
            memory_at_this_price_bytes=quote.memory_at_this_price_bytes(),
            working=wording.working(quote),
            assumptions=[*request.remarks, *wording.assumptions(quote)],
            problems=[*request.problems, *self._account_problems(request), *quote.problems],
            lowest_service_units=quote.lowest_service_units,
            qos=quote.terms.qos or None,
        )

    def alternatives(self, request: JobRequest) -> list[Quote]:
        """Price the request in every queue that would take it, cheapest first."""
        quotes = []
        for queue in self.queues.values():
            is_for_gpu_jobs_only = queue.gpus_per_node and queue.name != request.queue
            if request.uses_gpus or not is_for_gpu_jobs_only:
                quotes.append(self._quote(request, queue))
        accepted = [quote for quote in quotes if not quote.problems]
        return sorted(accepted, key=lambda quote: (quote.service_units, quote.queue.name))

    def _queue_named(self, name: str) -> Queue:
        if name:
            queue = self._prices.queue(name)
            problem = f"{self.cluster} has no queue {name[:40]!r}.{did_you_mean(name, self.queues)}"
        else:
            queue = Queue.default_among(self.queues.values())
            problem = f"name one of the queues of {self.cluster}."
        if queue:
            return queue
        if self.queues:
            raise BadRequestError("queue", f"{problem} It has: {', '.join(self.queues)}")
        raise BadRequestError(
            "queue", f"{problem} Poll it, or load its rates with `hpcportal rates`"
        )

    def _check_qos(self, name: str) -> None:
        if name and self.qos_names and name not in self.qos_names:
            raise BadRequestError(
                "qos", f"there is no QOS {name[:40]!r}. There is: {', '.join(self.qos_names)}"
            )

    @cached_property
    def own_accounts(self) -> list[str]:
        return sorted(self._limits.accounts_of(self._login)) if self._login else []

    def _account(self, request: JobRequest) -> str:
        """Return the account whose limits hold. Another group's limits are not for the viewer."""
        if not request.account and len(self.own_accounts) == 1:
            return self.own_accounts[0]
        if request.account in self.own_accounts:
            return request.account
        if self._viewer.access.sees_jobs_of(self.cluster.pk, request.account):
            return request.account
        return ""

    def _account_problems(self, request: JobRequest) -> list[str]:
        if request.account and self.own_accounts and not self._account(request):
            return [f"You are not a member of the {request.account[:40]} account."]
        return []

    def _quote(self, request: JobRequest, queue: Queue) -> Quote:
        asker = {"queue": queue.name, "user": self._login, "account": self._account(request)}
        qos = request.qos or self._limits.default_qos(**asker)
        terms = QueueTerms(
            tariff=self._prices.tariff(queue.name, self._now),
            limits=self._limits.of(**asker, qos=qos),
            qos=qos,
            qos_was_assumed=bool(qos) and not request.qos and len(self.qos_names) > 1,
            usage_factor=self._prices.usage_factors.get(qos, 1),
            recorded_billing=self._recorded_billing,
        )
        return Quote(request, queue, terms)
