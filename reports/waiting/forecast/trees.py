"""Boosted trees that learn, from past jobs, the wait that is left.

XGBoost is imported where it is used: that takes a second, and a new cluster has no need of it.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reports.waiting.forecast.examples import Examples
from reports.waiting.forecast.inputs import inputs_of
from reports.waiting.forecast.timeline import Forecasts, Questions, from_scale, to_scale

if TYPE_CHECKING:
    import xgboost

ROUNDS = 100
# The portal often shares a login node.
THREADS = 1
_SETTINGS = {
    "objective": "reg:quantileerror",
    "quantile_alpha": [0.5, 0.9],
    "max_depth": 5,
    "learning_rate": 0.1,
    "min_child_weight": 30,
    "colsample_bytree": 0.4,
    "max_bin": 64,
    "seed": 0,
    "nthread": THREADS,
}


@dataclass(frozen=True)
class Trees:
    # XGBoost's own format, which holds only numbers and names.
    json: str

    @classmethod
    def fit(cls, examples: Examples) -> "Trees":
        import xgboost

        table = _table(examples.questions)
        table.set_label(to_scale(examples.seconds_left))
        booster = xgboost.train(_SETTINGS, table, ROUNDS)
        return cls(booster.save_raw("json").decode())

    def forecast(self, questions: Questions) -> Forecasts:
        median, bound = self._booster.predict(_table(questions)).astype(np.float64).T
        return Forecasts(from_scale(median), from_scale(np.maximum(bound, median)))

    @cached_property
    def _booster(self) -> "xgboost.Booster":
        import xgboost

        return xgboost.Booster({"nthread": THREADS}, model_file=bytearray(self.json, "utf-8"))


def _table(questions: Questions) -> "xgboost.DMatrix":
    import xgboost

    inputs = inputs_of(questions)
    columns = np.column_stack(list(inputs.values()))
    return xgboost.DMatrix(columns, feature_names=list(inputs), nthread=THREADS)
