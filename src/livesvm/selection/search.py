"""A grid search that starts each fit from a neighbour's solution."""

import warnings
from collections.abc import Iterator
from copy import deepcopy
from itertools import groupby
from time import perf_counter
from typing import Any, Self

import numpy as np
from joblib import hash as digest
from scipy.stats import rankdata
from sklearn.base import clone, is_classifier
from sklearn.exceptions import FitFailedWarning
from sklearn.metrics import check_scoring
from sklearn.model_selection import GridSearchCV, ParameterGrid, check_cv
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, indexable

from livesvm.estimators.exact import IncrementalSVM

Split = tuple[np.ndarray, np.ndarray]


class WarmSearchCV(GridSearchCV):
    """`GridSearchCV`, with its arguments, attributes and scores, for our estimators and pipelines that end in one.

    Each fold is solved once and then followed along C. Where folds overlap and nothing else depends on the
    fold, it starts from the fold before. `n_jobs`, `pre_dispatch` and `verbose` are accepted and unused: each
    fit already runs on every core.

    >>> from sklearn.datasets import load_iris
    >>> from livesvm import IncrementalSVC
    >>> grid = {"C": [0.01, 1], "gamma": [0.1, 100]}
    >>> WarmSearchCV(IncrementalSVC(), grid).fit(*load_iris(return_X_y=True)).best_params_
    {'C': 1, 'gamma': 0.1}
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """`params` may hold `groups` and `sample_weight`."""
        groups, sample_weight = params.pop("groups", None), params.pop("sample_weight", None)
        if params:
            raise TypeError(f"WarmSearchCV.fit takes groups and sample_weight, but not {', '.join(params)}.")
        data = _Data(*indexable(X, y, sample_weight))
        splits = list(check_cv(self.cv, y, classifier=is_classifier(self.estimator)).split(X, y, groups))
        candidates = list(ParameterGrid(self.param_grid))
        if not (splits and candidates):
            raise ValueError("There is nothing to search: the grid or the list of splits is empty.")
        self.multimetric_ = isinstance(self.scoring, list | tuple | set | dict)
        if self.multimetric_:
            named = self.scoring if isinstance(self.scoring, dict) else {name: name for name in self.scoring}
            self.scorer_ = {name: check_scoring(self.estimator, each) for name, each in named.items()}
            if not (self.refit is False or callable(self.refit) or self.refit in named):
                raise ValueError(f"With several metrics, refit must be False, a callable or one of {list(named)}.")
        else:
            self.scorer_ = check_scoring(self.estimator, self.scoring)
        self.n_splits_, self.cv_results_ = len(splits), _summary(candidates, self._measure(candidates, splits, data))

        metric = self.refit if self.multimetric_ else "score"
        if callable(self.refit):
            self.best_index_ = self.refit(self.cv_results_)
        elif metric:
            self.best_index_ = int(self.cv_results_[f"rank_test_{metric}"].argmin())
            self.best_score_ = float(self.cv_results_[f"mean_test_{metric}"][self.best_index_])
        if metric:
            self.best_params_ = candidates[self.best_index_]
        if self.refit:
            started = perf_counter()
            self.best_estimator_ = data.fit(_configured(self.estimator, self.best_params_))
            self.refit_time_ = perf_counter() - started
            if hasattr(self.best_estimator_, "feature_names_in_"):
                self.feature_names_in_ = self.best_estimator_.feature_names_in_
        return self

    def _measure(self, candidates: list[dict[str, Any]], splits: list[Split], data: "_Data") -> dict[str, np.ndarray]:
        """Times and scores, each of shape (candidates, splits)."""
        scorers = self.scorer_ if self.multimetric_ else {"score": self.scorer_}
        sides = ("test", "train") if self.return_train_score else ("test",)
        shape, failures = (len(candidates), len(splits)), []
        table = {"fit_time": np.zeros(shape), "score_time": np.zeros(shape)}
        table |= {f"{side}_{name}": np.empty(shape) for name in scorers for side in sides}
        for path in _paths_along_C([_configured(self.estimator, each) for each in candidates]):
            walker = _Walker(data)
            for fold, (train, test) in enumerate(splits):
                parts = {"train": data.take(train), "test": data.take(test)}
                for step, (number, estimator) in enumerate(path):
                    started = perf_counter()
                    try:
                        model = walker.step(estimator, train, parts["train"], is_first=step == 0)
                    except ValueError as failure:
                        if self.error_score == "raise":
                            raise
                        failures.append(failure)
                        model = None
                    fitted = perf_counter()
                    for name, scorer in scorers.items():
                        for side in sides:
                            score = self.error_score if model is None else parts[side].score(scorer, model)
                            table[f"{side}_{name}"][number, fold] = score
                    table["fit_time"][number, fold] = fitted - started
                    table["score_time"][number, fold] = perf_counter() - fitted
        if len(failures) == shape[0] * shape[1]:
            raise failures[0]
        if failures:
            warnings.warn(f"{len(failures)} fits failed, the first with: {failures[0]}", FitFailedWarning, 3)
        return table


class _Data:
    def __init__(self, X: Any, y: Any, weights: Any) -> None:
        self.X, self.y, self.weights = X, y, weights

    def take(self, rows: np.ndarray) -> "_Data":
        return _Data(*(None if each is None else _safe_indexing(each, rows) for each in (self.X, self.y, self.weights)))

    def fit(self, estimator: Any) -> Any:
        prefix = f"{estimator.steps[-1][0]}__" if isinstance(estimator, Pipeline) else ""
        return estimator.fit(self.X, self.y, **self._weights_as(f"{prefix}sample_weight"))

    def score(self, scorer: Any, model: Any) -> float:
        return scorer(model, self.X, self.y, **self._weights_as("sample_weight"))

    def _weights_as(self, name: str) -> dict[str, Any]:
        return {} if self.weights is None else {name: self.weights}


class _Walker:
    """Fits one path's estimators on one fold after another."""

    def __init__(self, data: _Data) -> None:
        self._data = data
        self._latest: Any = None  # on this fold
        self._first: Any = None  # on the fold before, with the rows' positions as ids

    def step(self, estimator: Any, rows: np.ndarray, part: _Data, is_first: bool) -> Any:
        latest, self._latest = self._latest, None  # so that a failure starts afresh
        if not is_first and latest is not None:
            _last(latest).set_params(C=_last(estimator).C).forget([])
        elif is_first and _is_exact(estimator) and estimator.gamma != "scale" and len(np.unique(rows)) == len(rows):
            latest = deepcopy(self._move_to(estimator, rows, part))
        else:
            latest = part.fit(clone(estimator))
        self._latest = latest
        return latest

    def _move_to(self, estimator: Any, rows: np.ndarray, part: _Data) -> Any:
        first, self._first = self._first, None
        if first is None or 2 * len(np.intersect1d(first.ids_, rows)) < len(rows):
            first = clone(estimator).fit(part.X, part.y, part.weights, ids=rows)
        else:
            new = self._data.take(arriving := np.setdiff1d(rows, first.ids_))
            first.forget(np.setdiff1d(first.ids_, rows))
            if len(arriving):
                first.partial_fit(new.X, new.y, new.weights, ids=arriving)
        self._first = first
        return first


def _configured(estimator: Any, parameters: dict[str, Any]) -> Any:
    return clone(estimator).set_params(**clone(parameters, safe=False))


def _last(estimator: Any) -> Any:
    return estimator.steps[-1][1] if isinstance(estimator, Pipeline) else estimator


def _is_exact(estimator: Any) -> bool:
    """Only then does a warm start end where a fresh fit does."""
    return isinstance(estimator, IncrementalSVM) and estimator.retention is None and estimator.max_iter == -1


def _paths_along_C(estimators: list[Any]) -> Iterator[list[tuple[int, Any]]]:
    """Numbered estimators that differ only in C, smallest first."""

    def place(number: int) -> tuple[str, float]:
        last = _last(probe := clone(estimators[number]))
        if not (_is_exact(last) and isinstance(C := getattr(last, "C", None), int | float | np.number)):
            return str(number), 0.0
        last.set_params(C=1.0)
        return digest(probe), float(C)

    places = sorted((place(number), number) for number in range(len(estimators)))
    for _, path in groupby(places, key=lambda each: each[0][0]):
        yield [(number, estimators[number]) for _, number in path]


def _summary(candidates: list[dict[str, Any]], table: dict[str, np.ndarray]) -> dict[str, Any]:
    """In the layout of `GridSearchCV.cv_results_`."""
    results: dict[str, Any] = {"params": candidates}
    for number, candidate in enumerate(candidates):
        for name, value in candidate.items():
            results.setdefault(f"param_{name}", np.ma.masked_all(len(candidates), object))[number] = value
    for name, values in table.items():
        if not name.endswith("_time"):
            results |= {f"split{fold}_{name}": column for fold, column in enumerate(values.T)}
        results |= {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
        if name.startswith("test_"):
            results[f"rank_{name}"] = rankdata(-np.nan_to_num(values.mean(axis=1), nan=-np.inf), "min").astype(np.int32)
    return results
