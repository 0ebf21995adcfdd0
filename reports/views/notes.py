from django.http import Http404, HttpResponse

from jobs.models.gate import ROOT
from reports.display.http import SignedInRequest, render_panel
from reports.display.parameters import chosen_period, cluster_named
from reports.notes.counts import commonest_notes


def commonest(request: SignedInRequest, cluster_name: str, account: str) -> HttpResponse:
    """The panel on a group's page."""
    cluster = cluster_named(request, cluster_name)
    access = request.user.access
    exists = account in access.tree(cluster.pk).subtree(ROOT)
    if not exists or not access.sees_totals_of(cluster.pk, account):
        raise Http404
    period = chosen_period(request, [cluster])
    context = {
        "cluster": cluster,
        "account": account,
        "period": period,
        "notes": commonest_notes(request.user, cluster, account, period),
        "title": f"Commonest notes in {account}",
    }
    return render_panel(request, "notes/commonest.html", context)
