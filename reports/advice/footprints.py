"""A workload's energy and carbon. The sums for a name with very many runs are prepared."""

from dataclasses import dataclass

from django.db.models import Count, QuerySet

from jobs.models import Cluster, Job, User
from jobs.models.rollups import has_energy
from reports.advice.evidence import REQUEST_COLUMNS
from reports.advice.long_histories import MANY_RUNS
from reports.advice.workloads import Workload
from reports.energy.footprint import Footprint, SummedColumns, summed_columns
from reports.periods import Period
from reports.prepared.answers import Question, only_account
from reports.prepared.preparations import ALL_TIME

# These tell which of the workloads with one name a run belongs to.
_KIND_COLUMNS = ("folder_key", "command_key", *REQUEST_COLUMNS)
# An answer's key is the workloads' name, and it covers all of their runs.
_SUMS_BY_KIND = Question("energy of workloads", list[SummedColumns])


@dataclass(frozen=True)
class WorkloadFootprint:
    footprint: Footprint
    prepared_at: int | None = None


def footprint_of(
    viewer: User, workload: Workload, period: Period, named_runs: QuerySet[Job]
) -> WorkloadFootprint:
    """`named_runs` are those of the period, and may include other workloads' runs."""
    cluster = workload.cluster
    if not has_energy([cluster]):
        return WorkloadFootprint(Footprint.of_sums([]))
    if period.preset == "all":
        prepared = _SUMS_BY_KIND.answer(
            viewer, cluster, ALL_TIME, user=workload.user, key=workload.key
        )
        if prepared:
            return WorkloadFootprint(_part_of(workload, prepared.value), prepared.prepared_at)
    return WorkloadFootprint(_part_of(workload, _sums_by_kind(named_runs)))


def _part_of(workload: Workload, sums_by_kind: list[SummedColumns]) -> Footprint:
    return Footprint.of_sums(
        sums
        for sums in sums_by_kind
        if workload.assessment.holds(Job(**{column: sums[column] for column in _KIND_COLUMNS}))
    )


def _sums_by_kind(runs: QuerySet[Job]) -> list[SummedColumns]:
    kinds = runs.filter(start__isnull=False).order_by().values(*_KIND_COLUMNS)
    return list(kinds.annotate(**summed_columns()))


def prepare_footprints(cluster: Cluster, period: Period) -> None:
    """Prepare the names that have very many runs in the period."""
    if not has_energy([cluster]):
        return
    recent = Job.objects.in_period(period, [cluster])
    counts = recent.values("user", "workload").annotate(runs=Count("*"))
    with _SUMS_BY_KIND.preparing(cluster, ALL_TIME) as draft:
        for login, name in counts.filter(runs__gt=MANY_RUNS).values_list("user", "workload"):
            runs = cluster.jobs.filter(user=login, workload=name)
            draft.add(_sums_by_kind(runs), user=login, account=only_account(runs), key=name)
