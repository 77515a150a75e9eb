"""The models that a data scientist would try first on a plant's table. They are the bar for accuracy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from benchmarks.datasets import standardised

_REFIT_ROWS = 100
_FORGETTING = 0.995
_RIDGE = 1.0
_QUIET = {"n_jobs": 1, "random_state": 0, "verbose": -1}
_STREAM_BOOSTING = {"n_estimators": 150, "learning_rate": 0.06, "num_leaves": 15} | _QUIET
_STREAM_TREES = {"n_estimators": 50, "min_samples_leaf": 3, "max_features": 0.5, "random_state": 0}
_TABLE_BOOSTING = {"n_estimators": 500, "learning_rate": 0.03, "num_leaves": 15, "min_child_samples": 8} | _QUIET
_TABLE_BOOSTING |= {"subsample": 0.8, "subsample_freq": 1, "colsample_bytree": 0.7}
_TABLE_TREES = {"n_estimators": 150, "random_state": 0}


def inputs_of(table: pd.DataFrame, train: int) -> np.ndarray:
    """Standardised numbers, with a missing one at the mean, and an indicator for each category."""
    inputs = table.iloc[:, :-1]
    numbers = np.nan_to_num(standardised(inputs.select_dtypes("number").to_numpy(float), train))
    categories = inputs.select_dtypes(exclude="number")
    return np.hstack((numbers, pd.get_dummies(categories).to_numpy(float))) if categories.shape[1] else numbers


def on_table(table: pd.DataFrame, train: int, has_classes: bool) -> dict[str, np.ndarray]:
    """Predictions for the rows after `train`."""
    X, y = inputs_of(table, train), table.iloc[:, -1].to_numpy()
    models = {
        "boosting": (LGBMClassifier if has_classes else LGBMRegressor)(**_TABLE_BOOSTING),
        "extra trees": (ExtraTreesClassifier if has_classes else ExtraTreesRegressor)(**_TABLE_TREES),
    }
    return {name: model.fit(X[:train], y[:train]).predict(X[train:]) for name, model in models.items()}


def on_stream(table: pd.DataFrame, train: int, delay: int, has_classes: bool) -> dict[str, np.ndarray]:
    """Each row after `train` is predicted from the results that are over `delay` rows older."""
    inputs, y = inputs_of(table, train), table.iloc[:, -1].to_numpy(float)
    rows = np.arange(len(y))
    last = np.maximum(rows - delay - 1, 0)
    results = standardised(y, train - delay)
    recent = [results[np.maximum(last - back, 0)] for back in range(3)]
    X = np.column_stack((inputs, inputs - inputs[last], *recent, pd.Series(results).ewm(span=20).mean()[last]))
    refitted = partial(_refitted, X, train, delay)
    if has_classes:
        return {
            "boosting": refitted(partial(LGBMClassifier, **_STREAM_BOOSTING), y),
            "extra trees": refitted(partial(ExtraTreesClassifier, **_STREAM_TREES), y),
        }
    boosting = partial(LGBMRegressor, **_STREAM_BOOSTING)
    return {
        "last result": y[last[train:]],
        "ridge": y[: train - delay].mean() + y[: train - delay].std() * _ridge(X, results, train, delay),
        "boosting": refitted(boosting, y),
        "boosted change": y[last[train:]] + refitted(boosting, y - y[last]),
        "extra trees": refitted(partial(ExtraTreesRegressor, **_STREAM_TREES), y),
    }


def _refitted(X: np.ndarray, train: int, delay: int, make: Callable[[], Any], y: np.ndarray) -> np.ndarray:
    parts = []
    for first in range(train, len(y), _REFIT_ROWS):
        known = slice(delay + 1, first - delay)  # earlier rows have no last result
        parts.append(make().fit(X[known], y[known]).predict(X[first : first + _REFIT_ROWS]))
    return np.concatenate(parts)


def _ridge(X: np.ndarray, y: np.ndarray, train: int, delay: int) -> np.ndarray:
    X = np.column_stack((X, np.ones(len(X))))
    penalty = np.eye(X.shape[1])
    gram, moments, predicted = np.zeros_like(penalty), np.zeros(X.shape[1]), []
    for newest in range(delay + 1, len(y) - delay - 1):
        gram = _FORGETTING * gram + np.outer(X[newest], X[newest])
        moments = _FORGETTING * moments + X[newest] * y[newest]
        if (row := newest + delay + 1) >= train:
            predicted.append(X[row] @ np.linalg.solve(gram + _RIDGE * penalty, moments))
    return np.array(predicted)
