"""Everything that runs can be grouped by. Any that no rollup lists is read from the runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from django.db.models import BigIntegerField, Case, F, Q, TextField, Value, When
from django.db.models.lookups import IsNull, LessThan

from jobs.figures.gpu_findings import GpuFinding
from jobs.sources.records import Scheduler, State
from jobs.sums.amounts import ELIGIBLE_WAIT_SECONDS, HAS_STARTED, is_on, only

# The band of a run whose number is not known.
UNKNOWN_BAND = -(2**62)
UNNAMED_GPU = "gpu"
_MINUTE = 60
_HOUR = 3600
_DAY = 86400


@dataclass(frozen=True, eq=False)
class Dimension:
    """`of_run` gives text, which is blank where it is not known, or else the number of a band."""

    name: str
    title: str
    of_run: Any
    # Then a viewer is answered only from the runs that they may see.
    names_someone: bool = False
    is_number: bool = False
    # Each band's words, by the lowest number in it. That number stands for the band.
    bands: Mapping[int, str] = field(default_factory=dict)

    def label(self, value: Any) -> str | None:
        """Return None for what is not known."""
        if self.bands:
            return self.bands.get(value)
        return value or None


def _column(name: str, title: str, names_someone: bool = False) -> Dimension:
    return Dimension(name, title, F(name), names_someone)


def _banded(name: str, title: str, number: Any, bands: Mapping[int, str]) -> Dimension:
    lowest = list(bands)
    band_below = [UNKNOWN_BAND, *lowest]
    cases = [
        When(LessThan(number, edge), then=band)
        for edge, band in zip(lowest, band_below, strict=False)
    ]
    highest = When(IsNull(number, False), then=lowest[-1])
    of_run = Case(*cases, highest, default=UNKNOWN_BAND, output_field=BigIntegerField())
    return Dimension(name, title, of_run, is_number=True, bands=bands)


def _priority_band() -> Case:
    """Slurm's priorities are nearly all distinct, so only the first digit is kept: 3456 is 3000."""
    is_kept_whole = ~is_on(Scheduler.SLURM) | Q(priority__lt=10)
    magnitudes = [10**digits for digits in range(1, 18)]
    return Case(
        When(priority=None, then=UNKNOWN_BAND),
        When(is_kept_whole, then="priority"),
        *(When(priority__lt=10 * size, then=F("priority") / size * size) for size in magnitudes),
        default="priority",
        output_field=BigIntegerField(),
    )


ACCOUNT = _column("account", "Account", names_someone=True)
USER = _column("user", "Person", names_someone=True)
WCKEY = _column("wckey", "WCKey", names_someone=True)
PROGRAM = _column("program", "Program", names_someone=True)
QUEUE = _column("queue", "Queue")
QOS = _column("qos", "QOS")
STATE = _column("state", "State")
OUTCOME = _column("outcome", "Outcome")
KIND = _column("kind", "Kind of job")
GPU_TYPE = Dimension(
    "gpu_type",
    "GPU model",
    Case(
        When(gpus__gt=0, gpu_type="", then=Value(UNNAMED_GPU)),
        When(gpus__gt=0, then="gpu_type"),
        default=Value(""),
        output_field=TextField(),
    ),
)
CORES_BAND = _banded(
    "cores_band",
    "Cores",
    F("cores"),
    {
        1: "1 core",
        2: "2 to 4",
        5: "5 to 16",
        17: "17 to 64",
        65: "65 to 256",
        257: "257 to 1,024",
        1025: "over 1,024",
    },
)
NODES_BAND = _banded(
    "nodes_band",
    "Nodes",
    F("nodes"),
    {1: "1 node", 2: "2", 3: "3 to 4", 5: "5 to 16", 17: "17 to 64", 65: "over 64"},
)
GPUS_BAND = _banded(
    "gpus_band",
    "GPUs",
    F("gpus"),
    {0: "no GPU", 1: "1", 2: "2", 3: "3 to 4", 5: "5 to 8", 9: "9 to 32", 33: "over 32"},
)
_UP_TO_A_DAY = {
    0: "under 1 min",
    _MINUTE: "1 to 10 min",
    10 * _MINUTE: "10 min to 1 h",
    _HOUR: "1 to 6 h",
    6 * _HOUR: "6 to 24 h",
}
RUN_TIME_BAND = _banded(
    "run_time_band",
    "Run time",
    only(HAS_STARTED, F("elapsed_seconds")),
    {**_UP_TO_A_DAY, _DAY: "1 to 3 days", 3 * _DAY: "3 days or more"},
)
WAIT_BAND = _banded(
    "wait_band", "Wait", ELIGIBLE_WAIT_SECONDS, {**_UP_TO_A_DAY, _DAY: "a day or more"}
)

DIMENSIONS = {
    dimension.name: dimension
    for dimension in (
        ACCOUNT,
        USER,
        WCKEY,
        PROGRAM,
        QUEUE,
        QOS,
        GPU_TYPE,
        STATE,
        OUTCOME,
        KIND,
        CORES_BAND,
        NODES_BAND,
        GPUS_BAND,
        RUN_TIME_BAND,
        WAIT_BAND,
    )
}

INTERRUPTION = Dimension(
    "interruption",
    "What interrupted a GPU run",
    Case(
        When(~Q(gpus__gt=0), then=Value("")),
        When(gpu_finding=GpuFinding.HUNG, then=Value(GpuFinding.HUNG.value)),
        When(state__in=(State.NODE_FAIL, State.PREEMPTED), then="state"),
        default=Value(""),
        output_field=TextField(),
    ),
)

# Its bands depend on the scheduler, so only the report of outcomes has words for them.
PRIORITY_BAND = Dimension("priority_band", "Priority", _priority_band(), is_number=True)
