"""Does the cluster have figures for energy and carbon, and if not, how would it get them?"""

from collections.abc import Iterator

from jobs import present
from jobs.models import Cluster
from jobs.models.energy import CarbonHistory
from jobs.models.rollups import has_energy
from jobs.polling.findings import Finding, Level
from jobs.sources.records import Scheduler

_SUBJECT = "Energy"


def examine_energy(cluster: Cluster) -> Iterator[Finding]:
    if not has_energy([cluster]):
        message = "No run has a figure for energy, so none is shown."
        yield Finding(Level.OFF, _SUBJECT, message, _how_to_get_energy(cluster))
    elif CarbonHistory(cluster).at(present.now()) is None:
        message = "Energy is shown without carbon, which needs a PUE and an intensity."
        fix = f"Run `hpcportal cluster {cluster} --pue X --carbon-grams-per-kwh G`."
        yield Finding(Level.OFF, _SUBJECT, message, fix)
    else:
        yield Finding(Level.OK, _SUBJECT, "Energy and carbon are shown.")


def _how_to_get_energy(cluster: Cluster) -> str:
    estimate = "For an estimate, enter the watts of a core and a GPU under Queues in the admin."
    if cluster.scheduler != Scheduler.SLURM:
        return estimate
    history = "load a new export that has NodeList and ConsumedEnergyRaw"
    if cluster.polls_slurm:
        history = "run `hpcportal poll --again --since DATE`"
    return (
        "To measure it, set `AcctGatherEnergyType` in slurm.conf, such as to "
        f"`acct_gather_energy/ipmi`. If that is set already, {history}. {estimate}"
    )
