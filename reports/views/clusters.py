from collections import Counter
from collections.abc import Iterator

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import redirect, render

from jobs.figures.efficiency import ratio
from reports.display import charts
from reports.display.http import SignedInRequest, csv_response, wants_csv
from reports.display.parameters import chosen_clusters, chosen_period, cluster_named
from reports.usage.cluster import ClusterUse
from reports.usage.group import TotalsRow
from reports.usage.sums import TRES, Totals

_WAITS = ("under 1 min", "to 10 min", "to 1 h", "to 6 h", "to 24 h", "longer")
_SIZES = ("1 core", "2 to 4", "5 to 16", "17 to 64", "65 to 256", "257 to 1,024", "more")
_OUTCOMES = {
    "success": "Succeeded",
    "exceeded_time_limit": "Over the time limit",
    "fail": "Failed otherwise",
}


def clusters(request: SignedInRequest) -> HttpResponse:
    every = chosen_clusters(request, "")
    return redirect(every[0]) if every else render(request, "display/empty_site.html")


def cluster(request: SignedInRequest, cluster_name: str) -> HttpResponseBase:
    shown = cluster_named(request, cluster_name)
    use = ClusterUse(request.user, shown, chosen_period(request, [shown]))
    if wants_csv(request):
        return csv_response(f"{shown} {use.period.dates}", TotalsRow, use.rows())
    context = {
        "cluster": shown,
        "period": use.period,
        "use": use,
        "charts": [*_use_over_time(use), *_shapes(use)],
        "idle": use.most_idle() if request.user.sees_everything else None,
    }
    return render(request, "usage/cluster.html", context)


def _use_over_time(use: ClusterUse) -> Iterator[charts.Chart]:
    steps = [use.by_step.get(day, Totals()) for day in use.days]
    for tres, title in (
        ("cpu", "How much of the allocated core time was used?"),
        ("gres/gpu", "How much of the allocated GPU time was used?"),
    ):
        column, unit = TRES[tres]
        if not use.totals[column]:
            continue
        bars = {
            "Used": [step[f"{column}_used"] / 3600 for step in steps],
            "Allocated but unused": [
                (step[f"{column}_measured"] - step[f"{column}_used"]) / 3600 for step in steps
            ],
            "Allocated, not measured": [
                (step[column] - step[f"{column}_measured"]) / 3600 for step in steps
            ],
        }
        capacity = [seconds[tres] / 3600 or None for seconds in use.capacity_by_step]
        yield charts.over_time(
            title,
            f"{unit} a {use.step}",
            use.days,
            bars={name: line for name, line in bars.items() if any(line)},
            limit=("Capacity", capacity) if any(capacity) else None,
            colours=dict(zip(bars, ("c1", "c2", "muted"), strict=True)),
        )


def _percent(counts: Counter[int], band: int) -> float:
    return 100 * (ratio(counts[band], counts.total()) or 0)


def _shapes(use: ClusterUse) -> Iterator[charts.Chart]:
    if waits := use.waits:
        bars = {
            name: [_percent(runs, band) for runs in waits.values()]
            for band, name in enumerate(_WAITS)
        }
        ramp = {name: f"r{band + 1}" for band, name in enumerate(_WAITS)}
        yield charts.by_category(
            "How long did jobs wait?", "% of runs", "Queue", list(waits), bars, ramp
        )
    runs, seconds = use.sizes
    if runs:
        bands = range(max(runs) + 1)
        bars = {
            "Runs": [_percent(runs, band) for band in bands],
            "Core-hours": [_percent(seconds, band) for band in bands],
        }
        yield charts.by_category(
            "How large are the jobs?",
            "% of all",
            "Cores",
            _SIZES[: len(bands)],
            bars,
            stacked=False,
        )
    if outcomes := use.outcomes:
        yield charts.by_category(
            "How did runs end?",
            "runs",
            "Outcome",
            list(_OUTCOMES.values()),
            {"Runs": [outcomes[key] for key in _OUTCOMES]},
        )
