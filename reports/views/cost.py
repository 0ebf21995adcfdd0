from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from reports.billing.budgets import own_budgets
from reports.cost.estimate import Estimator
from reports.cost.requests import typed_request
from reports.cost.scripts import read_script
from reports.display.http import SignedInRequest
from reports.display.parameters import chosen_clusters
from reports.errors import BadRequestError
from reports.waiting.waits import waits_by_queue

_DEFAULTS = {"queue": "", "ncpus": "4", "mem": "16GB", "time": "2:00", "gpus": "0", "qos": ""}
_LABELS = {
    "ncpus": "Cores",
    "mem": "Memory",
    "time": "Time",
    "gpus": "GPUs",
    "qos": "QOS",
    "queue": "Queue",
    "script": "Script",
}


def cost(request: SignedInRequest) -> HttpResponse:
    clusters = chosen_clusters(request, request.GET.get("cluster", ""))
    if not clusters:
        return render(request, "display/empty_site.html")
    cluster = clusters[0]
    estimator = Estimator(cluster)
    usual = min(
        estimator.queues.values(),
        key=lambda q: (not q.is_default, q.name != "normal", bool(q.gpus_per_node)),
        default=None,
    )
    form = {name: request.GET.get(name, default).strip() for name, default in _DEFAULTS.items()}
    form["queue"] = form["queue"] or (usual.name if usual else "")
    script = request.POST.get("script", "")
    context: dict[str, Any] = {
        "cluster": cluster,
        "form": form,
        "script": script,
        "queues": estimator.queues,
    }
    context["qos_levels"] = cluster.qos_levels.all()
    try:
        asked = read_script(script, cluster) if script.strip() else typed_request(*form.values())
        asked.queue = asked.queue or form["queue"]
        context["estimate"] = estimator.estimate(asked)
    except BadRequestError as error:
        context["error"] = f"{_LABELS.get(error.field, error.field)}: {error.problem}."
    else:
        waits = waits_by_queue(cluster)
        context["alternatives"] = [
            (other, waits.get(other.queue)) for other in estimator.alternatives(asked)
        ]
        context["budgets"] = own_budgets(request.user, cluster, asked.account)
        context["seconds"] = context["estimate"].hours * 3600
    return render(request, "cost/estimate.html", context)
