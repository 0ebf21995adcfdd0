"""What the cost page shows for the fields that are on the screen."""

from base64 import b64encode
from collections.abc import Mapping
from dataclasses import asdict, dataclass

from jobs.models import Cluster, Queue, User
from reports.billing.budget_status import BudgetStatus
from reports.billing.budgets import own_budgets
from reports.cost import text
from reports.cost.estimate import Estimate, Estimator
from reports.cost.fixing.finding import Place
from reports.cost.fixing.fix import Fix, NoFix, fix_for
from reports.cost.quote import Quote
from reports.cost.requests import JobRequest, typed_request
from reports.cost.scripts.reading import read_script
from reports.errors import BadRequestError
from reports.waiting.outlook import LikelyWait, Outlook
from reports.waiting.recent import Waits

_LABELS = {
    "ncpus": "Cores",
    "nodes": "Nodes",
    "mem": "Memory",
    "time": "Time",
    "gpus": "GPUs",
    "qos": "QOS",
    "queue": "Queue",
    "script": "Script",
}


@dataclass
class Fields:
    """The page's fields, as they were typed. The defaults make a first price to look at."""

    queue: str = ""
    qos: str = ""
    account: str = ""
    nodes: str = ""
    ncpus: str = "4"
    mem: str = "16GB"
    time: str = "2:00"
    gpus: str = "0"

    @classmethod
    def among(cls, values: Mapping[str, str]) -> "Fields":
        return cls(**{name: values[name].strip() for name in asdict(cls()) if name in values})


@dataclass
class Alternative:
    quote: Quote
    likely_wait: LikelyWait | None
    # Of all the queue's recent jobs, for when too few of them were like this one.
    usual_wait: Waits | None

    @classmethod
    def of(cls, quote: Quote, outlook: Outlook) -> "Alternative":
        queue = quote.queue.name
        given = quote.allocation
        likely_wait = outlook.likely_wait(
            queue, cores=given.cores, gpus=given.gpus, seconds=quote.seconds
        )
        return cls(quote, likely_wait, usual_wait=outlook.waits_by_queue.get(queue))


@dataclass
class Answer:
    estimate: Estimate
    what_is_priced: str
    what_sets_the_price: str
    alternatives: list[Alternative]
    budgets: list[BudgetStatus]

    @property
    def likely_wait(self) -> LikelyWait | None:
        """In the chosen queue. A request that would be refused has none."""
        for alternative in self.alternatives:
            if alternative.quote.queue.name == self.estimate.queue and not self.estimate.problems:
                return alternative.likely_wait
        return None


class CostPage:
    def __init__(self, viewer: User, cluster: Cluster, fields: Fields, script: str) -> None:
        self.viewer = viewer
        self.cluster = cluster
        self.fields = fields
        # A browser sends every line break as Windows would, whatever was pasted.
        self.script = script.replace("\r\n", "\n") if script.strip() else ""
        self.estimator = Estimator(cluster, viewer)
        self.answer: Answer | None = None
        self.error = ""
        self.fix: Fix | None = None
        # Advice that the person has to put into the script.
        self.advice = ""

        dropped = self._drop_choices_not_on_offer()
        if not self.estimator.queues:
            return
        try:
            request = self._request()
            request.remarks += dropped
            self.answer = self._answer(request)
            if self.script:
                self._find_advice()
        except BadRequestError as error:
            self.error = f"{_LABELS.get(error.field, error.field)}: {error.problem}."

    def _find_advice(self) -> None:
        fix = fix_for(self.viewer, [self.cluster], self.script, Place())
        if not isinstance(fix, NoFix):
            self.fix = fix
        elif fix.has_advice:
            self.advice = fix.reason

    @property
    def fixed_script_url(self) -> str:
        """The script is not kept, so the link has to hold it."""
        script = self.fix.script if self.fix else ""
        return f"data:text/x-shellscript;base64,{b64encode(script.encode()).decode()}"

    @property
    def usual_queue(self) -> str:
        def unlikeliness(queue: Queue) -> tuple[bool, ...]:
            return (not queue.is_default, queue.name != "normal", bool(queue.gpus_per_node))

        return min(self.estimator.queues.values(), key=unlikeliness).name

    def _drop_choices_not_on_offer(self) -> list[str]:
        """A menu cannot show another cluster's choice, so the price must not be for it either."""
        menus = {
            "queue": self.estimator.queues,
            "qos": self.estimator.qos_names,
            "account": self.estimator.own_accounts,
        }
        remarks = []
        for name, choices in menus.items():
            chosen = getattr(self.fields, name)
            if chosen and chosen not in choices:
                setattr(self.fields, name, "")
                if choices and name != "account":
                    remarks.append(f"{_LABELS[name]} {chosen[:40]} is not on {self.cluster}.")
        return remarks

    def _request(self) -> JobRequest:
        if self.script:
            request = read_script(self.script, self.cluster, queue=self.fields.queue)
            self._fill_in_from_menus(request)
        else:
            request = typed_request(**asdict(self.fields))
        request.queue = request.queue or self.usual_queue
        return request

    def _fill_in_from_menus(self, request: JobRequest) -> None:
        """A choice may be left from before the script was pasted, so the script's own wins."""
        for name, word in (("qos", "QOS"), ("account", "account")):
            chosen = getattr(self.fields, name)
            own = getattr(request, name)
            if not own:
                setattr(request, name, chosen)
            elif chosen and chosen != own:
                request.remarks.append(
                    f"This is for the script's {word}, {own[:40]}, and not for {chosen}."
                )

    def _answer(self, request: JobRequest) -> Answer:
        estimate = self.estimator.estimate(request)
        outlook = Outlook(self.cluster)
        quotes = self.estimator.alternatives(request)
        return Answer(
            estimate=estimate,
            what_is_priced=text.what_is_priced(estimate),
            what_sets_the_price=text.what_sets_the_price(estimate),
            alternatives=[Alternative.of(quote, outlook) for quote in quotes],
            budgets=own_budgets(self.viewer, self.cluster, request.account),
        )
