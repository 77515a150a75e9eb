"""Exact training on rows that do not fit one machine. It needs the `dask` extra.

Workers keep the rows and score them against the driver's model. Violators go to the driver's warm solver, and rows
far from the margin leave it. When no row violates, the driver's optimum is that of all the rows.
"""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone, is_classifier, is_regressor
from sklearn.utils import check_array

from livesvm._extras import needs_extra
from livesvm._rules import check_parameters
from livesvm.estimators.checks import RULES, checked_labels, checked_numbers, checked_weights
from livesvm.estimators.exact import IncrementalSVM
from livesvm.estimators.nu_svc import IncrementalNuSVC
from livesvm.estimators.svr import IncrementalNuSVR
from livesvm.kernels.kernel import PRECOMPUTED
from livesvm.machine.formulations import Classification
from livesvm.store.totals import Totals

with needs_extra("dask"):
    import dask
    import dask.array
    from distributed import Client, default_client

_FEWEST_A_ROUND = 4000  # rows asked of the workers
_ROUNDS_OF_DISCARDING = 30  # after these the driver only grows, so the rounds must end
_PARTITION_ROWS = 250_000


class Round(NamedTuple):
    violators: int
    rows_held: int  # the most that the driver had in this round
    bytes_moved: int  # the model once to each partition, and the rows back


class _Rows(NamedTuple):
    ids: np.ndarray
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray

    def take(self, index: np.ndarray) -> "_Rows":
        return _Rows(*(each[index] for each in self))


def fit_distributed(estimator: Any, X: Any, y: Any = None, *, sample_weight: Any = None, client: Any = None) -> Any:
    """Fit a clone of `estimator` on dense Dask arrays or frames, or NumPy arrays. Its `rounds_` tell the story.

    The result holds the support vectors and a reserve, with row numbers as ids. They must fit the driver.
    Without `client`, the current one is used, or else a local cluster is started.
    """
    if not isinstance(estimator, IncrementalSVM) or estimator.retention is not None:
        raise ValueError("fit_distributed needs one of livesvm's exact estimators, with no retention policy.")
    check_parameters(estimator, RULES)
    is_nu_machine = isinstance(estimator, IncrementalNuSVC | IncrementalNuSVR)
    if is_nu_machine or estimator.kernel == PRECOMPUTED or getattr(estimator, "probability", False):
        raise ValueError("fit_distributed cannot take a ν machine, a precomputed kernel or probability=True.")
    with _client(client) as client:
        partitions = client.persist(_partitions(estimator, X, y, sample_weight))

        def ask(function: Callable[..., Any], *arguments: Any) -> list[Any]:
            shared = [dask.delayed(each, traverse=False) for each in arguments]
            return client.gather(client.compute([dask.delayed(function)(part, *shared) for part in partitions]))

        labels = np.unique(np.concatenate(ask(_labels))) if is_classifier(estimator) else None
        everything = reduce(Totals.plus, ask(_totals, labels, np.empty(0, np.int64)))
        if not everything.weight:
            raise ValueError("Every row has a weight of zero, so there is nothing to learn from.")
        share = min(1.0, _FEWEST_A_ROUND / sum(ask(_count)) + 1.2 * getattr(estimator, "nu", 0.0))
        rounds: list[Round] = []
        model, arriving = clone(estimator), _joined(ask(_sample, share, labels is not None))
        while len(arriving.ids):
            _learn(model, estimator, arriving, everything, labels)
            most_held, supports = len(model.ids_), model.count_support()
            if len(rounds) < _ROUNDS_OF_DISCARDING:
                _discard_far_rows(model, estimator, everything, labels)
            shipped, quota = pickle.dumps(model), 1 + max(_FEWEST_A_ROUND, supports) // len(partitions)
            found, counts = zip(*ask(_violators, shipped, quota), strict=True)
            moved = len(shipped) * len(partitions) + sum(each.nbytes for each in arriving)
            rounds.append(Round(sum(counts), most_held, moved))
            arriving = _joined(found)
        rest = reduce(Totals.plus, ask(_totals, labels, model.ids_))
    model.stand_for(rest, np.zeros(1) if labels is None else labels)
    model.set_params(**estimator.get_params()).forget([]).rounds_ = rounds
    if hasattr(X, "columns") and all(isinstance(name, str) for name in X.columns):
        model.feature_names_in_ = np.array(X.columns, object)
    return model


def predict_distributed(model: Any, X: Any, *, method: str = "predict", client: Any = None) -> Any:
    """A lazy Dask array of `method`'s results, partition by partition. With a `client`, it starts computing there."""
    if hasattr(X, "columns") and hasattr(model, "feature_names_in_"):
        X = X[list(model.feature_names_in_)]
    X = _array(X).rechunk({1: -1})
    example = _apply(np.zeros((1, X.shape[1])), shipped := pickle.dumps(model), method)
    shape = {"drop_axis": 1} if example.ndim == 1 else {"chunks": (X.chunks[0], example.shape[1:])}
    result = X.map_blocks(_apply, dask.delayed(shipped), method, meta=example[:0], **shape)
    return result if client is None else client.persist(result)


@contextmanager
def _client(given: Any) -> Iterator[Any]:
    try:
        given = given or default_client()
    except ValueError:  # there is none
        given = None
    if given is not None:
        yield given
        return
    with Client(processes=False, dashboard_address=None) as local:  # threads will do: the kernel loop frees the GIL
        yield local


def _array(values: Any) -> Any:
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    if isinstance(values, dask.array.Array):
        return values.compute_chunk_sizes() if np.isnan(values.shape).any() else values
    if (values := np.asarray(values)).ndim == 0:
        raise ValueError("Distributed input must be a dense array or a frame.")
    return dask.array.from_array(values, (min(_PARTITION_ROWS, 1 + len(values) // 4), *values.shape[1:]))


def _partitions(estimator: Any, X: Any, y: Any, weights: Any) -> list[Any]:
    if (X := _array(X)).ndim != 2:
        raise ValueError(f"X must have rows and columns, but has the shape {X.shape}.")
    columns = []
    for name, values in (("y", y), ("sample_weight", weights)):
        if values is not None and (values := _array(values)).shape != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows but {name} has the shape {values.shape}.")
        columns.append([None] * len(X.chunks[0]) if values is None else values.rechunk(X.chunks[:1]).to_delayed())
    task = "classes" if is_classifier(estimator) else "numbers" if is_regressor(estimator) else None
    pieces = zip(np.cumsum([0, *X.chunks[0][:-1]]), X.rechunk({1: -1}).to_delayed().ravel(), *columns, strict=True)
    return [dask.delayed(_checked)(task, *piece) for piece in pieces]


def _checked(task: str | None, start: int, X: np.ndarray, y: Any, weights: Any) -> _Rows:
    X = check_array(X, dtype=np.float64, order="C", ensure_min_samples=0)
    if task == "classes":
        y = checked_labels(y, len(X), np.empty(0))
    else:
        y = checked_numbers(y, "y", len(X)) if task else np.zeros(len(X))
    rows = _Rows(start + np.arange(len(X)), X, y, checked_weights(weights, len(X)))
    return rows if rows.weights.all() else rows.take(rows.weights > 0)


def _count(rows: _Rows) -> int:
    return len(rows.ids)


def _labels(rows: _Rows) -> np.ndarray:
    return np.unique(rows.y)


def _totals(rows: _Rows, labels: np.ndarray | None, but_for: np.ndarray) -> Totals:
    weights = np.where(np.isin(rows.ids, but_for), 0.0, rows.weights)
    total = float(weights.sum())
    by_class = np.array([total]) if labels is None else np.bincount(labels.searchsorted(rows.y), weights, len(labels))
    mean = float(weights @ rows.X.mean(axis=1) / (total or 1.0))
    return Totals(by_class, total, mean, float(weights @ ((rows.X - mean) ** 2).mean(axis=1)), 0.0)


def _sample(rows: _Rows, share: float, has_classes: bool) -> _Rows:
    chosen = np.random.default_rng(rows.ids[:1].tolist()).random(len(rows.ids)) < share
    chosen[np.unique(rows.y if has_classes else 0 * rows.ids, return_index=True)[1]] = True
    return rows.take(chosen)


def _joined(pieces: Any) -> _Rows:
    return _Rows(*map(np.concatenate, zip(*pieces, strict=True)))


def _stand_ins(
    estimator: Any, everything: Totals, labels: np.ndarray | None, width: int, weight_held: float
) -> dict[str, Any]:
    """Plain settings that give, on the rows held, the problem that the user's settings give on all the rows."""
    settings: dict[str, Any] = {}
    if estimator.gamma == "scale":
        settings["gamma"] = everything.scale_gamma(width)
    if labels is not None and estimator.class_weight == "balanced":
        weights = Classification(estimator.C, "balanced").class_weights(labels, everything)
        settings["class_weight"] = dict(zip(labels.tolist(), weights, strict=True))
    if hasattr(estimator, "nu"):
        settings["nu"] = min(1.0, estimator.nu * everything.weight / weight_held)
    return settings


def _learn(model: Any, estimator: Any, rows: _Rows, everything: Totals, labels: np.ndarray | None) -> None:
    weight = rows.weights.sum() + (model.weights_.sum() if model.__sklearn_is_fitted__() else 0.0)
    model.set_params(**_stand_ins(estimator, everything, labels, rows.X.shape[1], weight))
    model.partial_fit(rows.X, rows.y, rows.weights, ids=rows.ids)


def _discard_far_rows(model: Any, estimator: Any, everything: Totals, labels: np.ndarray | None) -> None:
    violations = _violations(model, *model.held_rows())
    violations[model.support_ if len(getattr(model, "classes_", "any")) > 1 else slice(None)] = np.inf
    far = np.argsort(-violations, kind="stable")[model.count_support() * 3 // 2 + _FEWEST_A_ROUND // 2 :]
    far = far[violations[far] < -model.tol]
    weight = np.delete(model.weights_, far).sum()
    model.set_params(**_stand_ins(estimator, everything, labels, model.n_features_in_, weight)).forget(model.ids_[far])


def _violations(model: Any, X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By how much each row would break the optimality conditions if its coefficient were zero."""
    if is_regressor(model):
        return np.abs(y - model.predict(X)) - model.epsilon
    if not is_classifier(model):
        return -model.decision_function(X)
    worst, classes = np.full(len(y), -np.inf), model.classes_
    for start in range(0, len(y) if len(classes) > 1 else 0, 20_000):
        part = slice(start, start + 20_000)
        decisions = model.pair_decisions(X[part])
        for decision, (first, second) in zip(decisions.T, combinations(classes, 2), strict=True):
            own = np.where(y[part] == first, 1 - decision, np.where(y[part] == second, 1 + decision, -np.inf))
            worst[part] = np.maximum(worst[part], own)
    return worst


def _on_worker(shipped: bytes) -> Any:
    """Dask runs one task a core, and a worker need not have the driver's GPU."""
    model = pickle.loads(shipped).set_params(n_jobs=1)
    return model.set_params(device="cpu") if isinstance(model, IncrementalSVM) else model


def _violators(rows: _Rows, shipped: bytes, quota: int) -> tuple[_Rows, int]:
    """The worst, and a spread of the others, since the worst crowd together. Also how many there are in all."""
    model = _on_worker(shipped)
    violations = _violations(model, rows.X, rows.y) if len(rows.ids) else np.empty(0)
    found = ((violations > model.tol / 2) & ~np.isin(rows.ids, model.ids_)).nonzero()[0]
    found = found[np.argsort(-violations[found], kind="stable")]
    if len(found) <= quota:
        return rows.take(found), len(found)
    places = np.unique((np.linspace(0, 1, quota) ** 2 * (len(found) - 1)).astype(np.int64))
    return rows.take(found[places]), len(found)


def _apply(X: np.ndarray, shipped: bytes, method: str) -> np.ndarray:
    model = _on_worker(shipped)
    vars(model).pop("feature_names_in_", None)  # the columns are already in order
    return getattr(model, method)(X if len(X) else np.zeros((1, X.shape[1])))[: len(X)]
