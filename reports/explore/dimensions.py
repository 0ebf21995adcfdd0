"""The dimensions that a question can have, a value's words, and the condition that picks it."""

from collections.abc import Sequence
from datetime import date
from itertools import pairwise
from typing import Any

from jobs.models import Cluster
from jobs.sums import dimensions
from jobs.sums.dimensions import ACCOUNT, GPU_TYPE, UNNAMED_GPU, USER, Dimension
from jobs.sums.time_steps import DAY, MONTH, QUARTER, WEEK, TimeStep
from reports.display.formatting import state_word
from reports.models.labels import Labelling
from reports.periods import day_label
from reports.query.questions import DIMENSIONS, AnyDimension, Mapped

# The variable of a condition that each banded dimension cuts into bands.
_BANDED_VARIABLES = {
    dimensions.CORES_BAND: "cores",
    dimensions.NODES_BAND: "nodes",
    dimensions.GPUS_BAND: "gpus",
    dimensions.RUN_TIME_BAND: "elapsed_seconds",
    dimensions.WAIT_BAND: "eligible_wait_seconds",
}
_WORDS_FOR_NO_VALUE: dict[AnyDimension, str] = {
    GPU_TYPE: "No GPU",
    dimensions.WCKEY: "None",
    dimensions.OUTCOME: "Not ended",
    **dict.fromkeys(_BANDED_VARIABLES, "Not started, or not known"),
}
_IN_SCHEDULERS_WORDS = (dimensions.STATE, dimensions.OUTCOME, dimensions.KIND)


def every_dimension() -> dict[str, AnyDimension]:
    labels = {name: _of_label(each) for name, each in Labelling.all().items()}
    return labels | DIMENSIONS


def _of_label(labelling: Labelling) -> Mapped:
    """Its sources name someone, so it passes the gate however few people have one value."""

    def value_of(cluster: Cluster, account: str, login: str = "") -> str:
        return labelling.value_for(cluster.pk, account, login) or ""

    # Reading by person too makes several times as many groups.
    sources = (ACCOUNT, USER) if labelling.is_given_to_people else (ACCOUNT,)
    return Mapped(labelling.name, labelling.title, sources, value_of)


def is_label(dimension: AnyDimension) -> bool:
    return dimension.name not in DIMENSIONS


def has_own_order(dimension: AnyDimension) -> bool:
    return isinstance(dimension, TimeStep) or dimension in _BANDED_VARIABLES


def words_for(dimension: AnyDimension, value: Any) -> str:
    if isinstance(dimension, TimeStep):
        return _words_for_step(dimension, value)
    words = dimension.label(value)
    if words is None and is_label(dimension):
        return "No label"
    if words is None:
        return _WORDS_FOR_NO_VALUE.get(dimension, "Not known")
    if dimension in _IN_SCHEDULERS_WORDS:
        return state_word(words)
    return words


def _words_for_step(step: TimeStep, first_day: date) -> str:
    if step in (DAY, WEEK):
        return day_label(first_day)
    if step is MONTH:
        return f"{first_day:%b %Y}"
    if step is QUARTER:
        return step.label(first_day).replace("-", " ")
    return step.label(first_day)


def condition_for(dimension: Dimension | Mapped, value: Any) -> str:
    """Return the condition that holds for just the runs with this value."""
    if isinstance(dimension, Dimension) and dimension.bands:
        return _condition_for_band(dimension, value)
    if dimension is GPU_TYPE:
        return _condition_for_gpu_type(value)
    if not value:
        return f"not known({dimension.name})"
    return f"{dimension.name} == {value!r}"


def condition_for_others(dimension: Dimension | Mapped, values: Sequence[str]) -> str:
    """Return the condition for the runs that have some value, but none of these."""
    if dimension is GPU_TYPE:
        with_those = " or ".join(map(_condition_for_gpu_type, values))
        return f"gpus > 0 and not ({with_those})"
    return f"{dimension.name} not in {list(values)!r}"


def _condition_for_gpu_type(gpu_type: str) -> str:
    if not gpu_type:
        return "not gpu_job"
    if gpu_type == UNNAMED_GPU:
        return f"gpus > 0 and (not known(gpu_type) or gpu_type == {gpu_type!r})"
    return f"gpus > 0 and known(gpu_type) and gpu_type == {gpu_type!r}"


def _condition_for_band(dimension: Dimension, lowest: int) -> str:
    variable = _BANDED_VARIABLES[dimension]
    next_band = dict(pairwise(dimension.bands))
    if lowest not in dimension.bands:
        no_band = f"not known({variable}) or {variable} < {min(dimension.bands)}"
        if dimension is dimensions.RUN_TIME_BAND:
            return f"not started or {no_band}"
        return no_band
    condition = f"{variable} >= {lowest}"
    if lowest in next_band:
        condition = f"{lowest} <= {variable} < {next_band[lowest]}"
    if dimension is dimensions.RUN_TIME_BAND:
        return f"started and {condition}"
    return condition
