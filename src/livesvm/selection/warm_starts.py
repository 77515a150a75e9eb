"""Lets the fits that scikit-learn makes in a search start from each other's solutions.

A search clones its estimator for each fit. Clones of `WarmStarts.template` are ordinary estimators, of the user's
own class, except that their first `fit` comes here. Earlier solutions are looked up by fingerprints of the
parameters and the data, so the order of the fits decides how much work is saved, and never the answer.
"""

import warnings
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from livesvm._rules import is_real
from livesvm.estimators.exact import IncrementalSVM
from livesvm.selection.folds import Fold, RowKey, movable_fold
from livesvm.selection.snapshots import Snapshots

Candidate = dict[str, Any]

_PATH_PARAMETERS = ("C", "nu")  # they move the bounds and leave the kernel alone; the first in the grid is followed
_BYTES_PER_ROW_KEY = 200
_MEBIBYTE = 2**20


class _Place(NamedTuple):
    """A path is the candidates that differ only in one parameter. `position` has this candidate's value of it."""

    path: bytes
    position: dict[str, float]


class _Solution(NamedTuple):
    learned: bytes  # a snapshot of what `fit` left in the estimator
    rows: list[RowKey]  # in the order of `ids_`; empty where it cannot be taken to another fold

    @property
    def size(self) -> int:
        return len(self.learned) + _BYTES_PER_ROW_KEY * len(self.rows)


class WarmStarts:
    """The solutions of one search. Only those of the current path are kept."""

    def __init__(self, estimator: Any) -> None:
        self._snapshots = Snapshots()
        self._followed: list[str] = []
        self._is_open = True
        self._begin(None)
        self.template = self._clone(estimator)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()

    def schedule(self, candidates: list[Candidate]) -> list[int]:
        """The candidates' numbers, path by path, and in ascending order along each."""
        names = {name.rpartition("__")[2] for candidate in candidates for name in candidate}
        self._followed = [name for name in _PATH_PARAMETERS if name in names]
        paths: dict[bytes | int, list[tuple[list[float], int]]] = {}
        for number, candidate in enumerate(candidates):
            place = self._place(_plain_clone(self.template).set_params(**clone(candidate, safe=False)))
            if place is None:
                paths[number] = [([], number)]
            else:
                paths.setdefault(place.path, []).append((list(place.position.values()), number))
        return [number for path in paths.values() for _, number in sorted(path)]

    def close(self) -> None:
        """Drop the solutions. From now on, clones are ordinary in every way."""
        self._is_open = False
        self._begin(None)
        _detach(self.template)

    def _begin(self, path: bytes | None) -> None:
        self._path = path
        self._by_fold: dict[bytes, _Solution] = {}
        self._latest: _Solution | None = None
        self._room = get_config()["working_memory"] * _MEBIBYTE

    def _clone(self, original: Any) -> Any:
        estimator = _plain_clone(original)
        if self._is_open:
            estimator.__sklearn_clone__ = partial(self._clone, estimator)
            estimator.fit = partial(self._fit, estimator)
        return estimator

    def _place(self, estimator: Any) -> _Place | None:
        """None for an estimator that must start from nothing."""
        probe = _plain_clone(estimator)
        svm = _final_step(probe)
        if not _has_one_answer(svm):
            return None
        parameters = svm.get_params(deep=False)
        followed = [name for name in self._followed if name in parameters][:1]
        position = {name: parameters[name] for name in followed}
        if not all(isinstance(value, Real) for value in position.values()):
            return None
        svm.set_params(**dict.fromkeys(position))
        path = self._snapshots.fingerprint(probe)
        return None if path is None else _Place(path, position)

    def _fit(self, estimator: Any, X: Any, y: Any = None, **params: Any) -> Any:
        _detach(estimator)
        place = self._place(estimator)
        fold_key = place and self._snapshots.fingerprint((X, y, params))
        if place is None or fold_key is None:
            return estimator.fit(X, y, **params)
        if place.path != self._path:
            self._begin(place.path)

        unfitted = dict(vars(estimator))
        fold = None if fold_key in self._by_fold else movable_fold(estimator, X, y, params)
        try:
            with warnings.catch_warnings():
                # An update only warns of an infeasible ν, where a fit raises.
                warnings.filterwarnings("error", "nu is infeasible")
                rows = self._fit_warm(estimator, place, fold_key, fold)
        except Exception:  # the ordinary fit then succeeds or fails in its own way
            rows = None
        if rows is None:
            vars(estimator).clear()
            vars(estimator).update(unfitted)
            estimator.fit(X, y, **params)
            rows = fold.keys if fold else []
        self._keep(fold_key, _learned(estimator, unfitted), rows)
        return estimator

    def _fit_warm(self, estimator: Any, place: _Place, fold_key: bytes, fold: Fold | None) -> list[RowKey] | None:
        """Solve from this fold's last solution, or else another fold's. Returns the rows held, or None if unsolved."""
        if start := self._by_fold.get(fold_key):
            self._resume(estimator, start, place)
            _apply_parameters(estimator)
            rows = start.rows
        elif fold and (start := self._latest) and fold.can_follow(start.rows, estimator):
            self._resume(estimator, start, place)
            rows = fold.move(estimator, start.rows)
        else:
            return None
        return rows if _final_step(estimator).fit_status_ == 0 else None

    def _resume(self, estimator: Any, start: _Solution, place: _Place) -> None:
        estimator.__setstate__(self._snapshots.restore(start.learned))
        _final_step(estimator).set_params(**place.position)

    def _keep(self, fold_key: bytes, learned: dict[str, Any], rows: list[RowKey]) -> None:
        """It is a copy that is kept, since a scorer may keep or change the model that it is given."""
        snapshot = self._snapshots.take(learned)
        if snapshot is None:
            return
        self._latest = _Solution(snapshot, rows)
        if replaced := self._by_fold.pop(fold_key, None):
            self._room += replaced.size
        if self._latest.size <= self._room:
            self._by_fold[fold_key] = self._latest
            self._room -= self._latest.size


def _plain_clone(estimator: Any) -> Any:
    return type(estimator).__sklearn_clone__(estimator)


def _detach(estimator: Any) -> None:
    for name in ("__sklearn_clone__", "fit"):
        vars(estimator).pop(name, None)


def _final_step(estimator: Any) -> Any:
    while isinstance(estimator, Pipeline) and estimator.steps:
        estimator = estimator.steps[-1][1]
    return estimator


def _has_one_answer(svm: Any) -> bool:
    """Whether a warm start ends where a new fit does."""
    # A subclass's own `fit` may do work that an update would skip.
    if not isinstance(svm, IncrementalSVM) or not type(svm).fit.__module__.startswith("livesvm."):
        return False
    has_negative_offset = is_real(svm.coef0) and svm.coef0 < 0
    is_indefinite = svm.kernel == "sigmoid" or (svm.kernel == "poly" and has_negative_offset)
    return svm.retention is None and svm.max_iter == -1 and not is_indefinite


def _apply_parameters(estimator: Any) -> None:
    while not hasattr(estimator, "forget"):
        estimator = estimator.steps[-1][1]
    estimator.forget([])


def _learned(estimator: Any, unfitted: dict[str, Any]) -> dict[str, Any]:
    """The attributes that fitting adds, and a pipeline's steps, which it fits in place."""
    return {name: value for name, value in estimator.__getstate__().items() if name == "steps" or name not in unfitted}
