"""Carbon in a period is each day's energy under that day's PUE and intensity.

Spreading a run's own carbon over its time would blur a change that came while it ran.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from jobs.models import Cluster
from jobs.models.energy import CarbonHistory
from jobs.sums.measures import CO2E_MILLIGRAMS, JOULES_WITH_CARBON
from jobs.sums.summing import Names
from reports.periods import Period, local
from reports.query.reading import Part
from reports.query.totals import Totals

CARBON_AMOUNTS = (CO2E_MILLIGRAMS, JOULES_WITH_CARBON)


def carbon_sums(
    cluster: Cluster, period: Period, read_joules: Callable[[Period], Iterable[Part]]
) -> dict[Names, Totals]:
    whole_since, whole_before = period.bounds(cluster.zone)
    sums: dict[Names, Totals] = defaultdict(Totals)
    for since, before, terms in CarbonHistory(cluster).between(whole_since, whole_before):
        part = Period(
            start=period.start if since == whole_since else local(since, cluster),
            end=period.end if before == whole_before else local(before, cluster),
        )
        for names, (joules,) in read_joules(part):
            sums[names][CO2E_MILLIGRAMS.column] += round(terms.milligrams(joules))
            sums[names][JOULES_WITH_CARBON.column] += joules
    return sums
