"""Boosted trees that learn, from past jobs, the wait that is left.

XGBoost chooses each tree's splits, and each leaf's value is worked out here, as a quantile of the
errors in it. XGBoost's own quantile objective did the same until 3.4. Since then it smooths the
loss, and cannot tell a few jobs that wait for hours from the many that start at once.

XGBoost is imported where it is used: that takes a second, and a new cluster has no need of it.
"""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from reports.waiting.forecast.examples import Examples
from reports.waiting.forecast.inputs import inputs_of
from reports.waiting.forecast.timeline import (
    Floats,
    Forecasts,
    Integers,
    Questions,
    from_scale,
    to_scale,
)

if TYPE_CHECKING:
    import xgboost

ROUNDS = 100
LEARNING_RATE = 0.1
DEPTH = 5
NODES_PER_TREE = 2 ** (DEPTH + 1) - 1
# The portal often shares a login node.
THREADS = 1
_SETTINGS = {
    "max_depth": DEPTH,
    "min_child_weight": 30,
    "colsample_bytree": 0.4,
    "max_bin": 64,
    "seed": 0,
    "nthread": THREADS,
}


@dataclass(frozen=True)
class QuantileTrees:
    """Their answer is the starting value, plus the value of one leaf of each tree."""

    starting_value: float
    # By tree, and then by the number of the node.
    leaf_values: list[list[float]]
    # XGBoost's own format, which holds only numbers and names.
    splits_json: str

    @classmethod
    def fit(cls, table: "xgboost.DMatrix", actual: Floats, share: float) -> "QuantileTrees":
        import xgboost

        booster = xgboost.Booster(_SETTINGS, [table])
        starting_value = float(np.quantile(actual, share))
        errors = actual - starting_value
        leaf_values = []
        for tree in range(ROUNDS):
            slopes = np.where(errors > 0, -share, 1 - share)
            booster.boost(table, tree, grad=slopes, hess=np.ones_like(slopes))
            leaves = _leaves(booster[tree], table)[:, 0]
            values = LEARNING_RATE * _quantile_by_leaf(errors, leaves, share)
            errors = errors - values[leaves]
            leaf_values.append(values.tolist())
        return cls(starting_value, leaf_values, booster.save_raw("json").decode())

    def answer(self, table: "xgboost.DMatrix") -> Floats:
        values = np.array(self.leaf_values)[np.arange(ROUNDS), _leaves(self._booster, table)]
        return np.asarray(self.starting_value + values.sum(axis=1))

    @cached_property
    def _booster(self) -> "xgboost.Booster":
        import xgboost

        model_file = bytearray(self.splits_json, "utf-8")
        return xgboost.Booster({"nthread": THREADS}, model_file=model_file)


@dataclass(frozen=True)
class Trees:
    of_median: QuantileTrees
    of_bound: QuantileTrees

    @classmethod
    def fit(cls, examples: Examples) -> "Trees":
        table = _table(examples.questions)
        actual = to_scale(examples.seconds_left)
        return cls(QuantileTrees.fit(table, actual, 0.5), QuantileTrees.fit(table, actual, 0.9))

    @classmethod
    def from_json(cls, text: str) -> "Trees":
        return cls(**{name: QuantileTrees(**fields) for name, fields in json.loads(text).items()})

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def forecast(self, questions: Questions) -> Forecasts:
        table = _table(questions)
        median = self.of_median.answer(table)
        bound = self.of_bound.answer(table)
        return Forecasts(from_scale(median), from_scale(np.maximum(bound, median)))


def _quantile_by_leaf(errors: Floats, leaves: Integers, share: float) -> Floats:
    counts = np.bincount(leaves, minlength=NODES_PER_TREE)
    quantiles = np.zeros(NODES_PER_TREE)
    for leaf in np.flatnonzero(counts):
        rank = int(share * counts[leaf])
        quantiles[leaf] = np.partition(errors[leaves == leaf], rank)[rank]
    return quantiles


def _leaves(booster: "xgboost.Booster", table: "xgboost.DMatrix") -> Integers:
    """Return the leaf that each row falls in, with a column for each tree."""
    leaves = booster.predict(table, pred_leaf=True)
    return np.asarray(leaves, dtype=np.int64).reshape(table.num_row(), -1)


def _table(questions: Questions) -> "xgboost.DMatrix":
    import xgboost

    inputs = inputs_of(questions)
    columns = np.column_stack(list(inputs.values()))
    return xgboost.DMatrix(columns, feature_names=list(inputs), nthread=THREADS)
