"""A workload as the command, the API and the CSV give it. These keys are public."""

from dataclasses import dataclass

from reports.advice.engine.history import Advice
from reports.advice.workloads import Workload


@dataclass
class WorkloadRow:
    cluster: str
    user: str
    workload: str
    runs: int
    service_units: float | None
    unused_service_units: float | None
    avoidable_service_units: float | None
    saved_service_units: float
    advice: Advice | None
    next_time: list[str]
    # The advice in a sentence and what it rests on, or why there is none.
    explanation: str
    # What tells it from the person's other workloads of that name, if there are any.
    variant: str | None


def row_of(workload: Workload) -> WorkloadRow:
    charges = workload.charges
    return WorkloadRow(
        cluster=workload.cluster.name,
        user=workload.user,
        workload=workload.key,
        runs=charges.runs,
        service_units=charges.service_units,
        unused_service_units=charges.unused_service_units,
        avoidable_service_units=charges.avoidable_service_units,
        saved_service_units=charges.saved_service_units,
        advice=workload.advice,
        next_time=workload.snippet.lines if workload.snippet else [],
        explanation=f"{workload.fix} {workload.why_none or workload.sureness}".strip(),
        variant=workload.variant.words or None,
    )
