"""What the three adapters share: their estimator, river's `mutate`, and learning and forgetting dict rows."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
from river import base
from river.utils import dataframe
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from livesvm._undo import Undo
from livesvm.river.columns import checked_number, checked_row
from livesvm.river.learner import DictLearner, last_step
from livesvm.store.ids import checked_ids


def rows_of_frame(X: Any) -> list[dict[str, Any]]:
    return list(dataframe.into_frame(X).iter_rows(named=True))


def values_of(column: Any) -> list[Any]:
    return column.to_pylist() if hasattr(column, "to_pylist") else list(column)


def series_like(X: Any, values: list[Any]) -> Any:
    return dataframe.to_native_series(values, name=None, like=dataframe.into_frame(X))


class Adapter(base.Estimator):
    """A call that fails changes nothing."""

    _wraps: ClassVar[tuple[type, ...]]

    def __init__(self, estimator: Any) -> None:
        self._check_estimator(estimator)
        self.estimator = estimator
        self._learner = DictLearner(estimator)

    @property
    def estimator_(self) -> Any:
        """The copy of `estimator` that learns. Look at it, but change it only through the adapter."""
        return self._learner.model

    @property
    def columns_(self) -> dict[Hashable, int]:
        """Each feature's column in the rows of `estimator_`."""
        return self._learner.columns.places.copy()

    def forget(self, ids: Any) -> None:
        """Remove rows, as if they had never been seen.

        Parameters
        ----------
        ids : one id or many
            Rows that were given no id are numbered from 0. An id that is not held is a KeyError.
        """
        with self._changing():
            self._learner.forget(checked_ids(ids))

    def mutate(self, new_attrs: dict[str, Any]) -> None:
        """Change the SVM's parameters, and solve the rows held under them.

        Parameters
        ----------
        new_attrs : dict
            Under "estimator", another estimator of the same class, or parameters such as `{"C": 10}`.
        """
        if isinstance(parameters := new_attrs.get("estimator"), dict):
            new_attrs = new_attrs | {"estimator": clone(self.estimator).set_params(**parameters)}
        with self._changing():
            super().mutate(new_attrs)
            self._adopt_estimator()

    @property
    def _mutable_attributes(self) -> set[str]:
        return {"estimator"}

    def _check_estimator(self, estimator: Any) -> None:
        svm = last_step(estimator)
        if not issubclass(type(svm), self._wraps):
            names = " or ".join(kind.__name__ for kind in self._wraps)
            raise TypeError(f"{type(self).__name__} wraps an {names}, alone or in a LivePipeline, not {estimator!r}.")
        if svm.kernel == "precomputed":
            raise ValueError("A dict row cannot hold a precomputed kernel. Pass the kernel as a function.")

    def _adopt_estimator(self) -> None:
        if self.estimator is not self._learner.template:
            self._check_estimator(self.estimator)
            self._learner.adopt(self.estimator)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with Undo() as undo:
            undo.attributes(self)
            self._adopt_estimator()  # river's wrappers and `clone` may set it without our `mutate`
            yield

    def _checked_targets(self, y: list[Any]) -> np.ndarray | None:
        return None

    def _learn(self, rows: list[Any], y: list[Any], weights: list[Any], ids: Any) -> None:
        with self._changing():
            self._learner.learn(
                [checked_row(x) for x in rows],
                self._checked_targets(y),
                np.array([checked_number(w, "The weight") for w in weights]),
                None if ids is None else checked_ids(ids),
            )

    def _learn_one(self, x: Any, y: Any, w: Any, id: Any) -> None:
        self._learn([x], [y], [w], None if id is None else [id])

    def _learn_many(self, X: Any, y: Any, w: Any, ids: Any, at_once: bool) -> None:
        rows = rows_of_frame(X)
        targets = [None] * len(rows) if y is None else values_of(y)
        weights = [w] * len(rows) if np.isscalar(w) else values_of(w)
        row_ids = [None] * len(rows) if ids is None else checked_ids(ids)
        for name, values in (("y", targets), ("w", weights), ("ids", row_ids)):
            if len(values) != len(rows):
                raise ValueError(f"X has {len(rows)} rows but {name} has {len(values)}.")
        if at_once and rows:
            self._learn(rows, targets, weights, ids)
            return
        with self._changing(), self._learner.backed_up():
            for example in zip(rows, targets, weights, row_ids, strict=True):
                self._learn_one(*example)

    def _ask(self, method: str, rows: list[Any]) -> np.ndarray | None:
        """The answers of a method of the estimator, or None if no row is asked about or none with weight is held."""
        X = self._learner.columns.matrix([checked_row(x) for x in rows])
        if not (rows and self._learner.seen):
            return None
        try:
            return getattr(self.estimator_, method)(X)
        except NotFittedError:
            return None
