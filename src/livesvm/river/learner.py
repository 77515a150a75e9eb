"""Keeps an estimator equal to a fresh fit on the dict rows that it holds, while their keys come and go."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from livesvm._undo import Undo, unrecorded
from livesvm.pipeline import LivePipeline
from livesvm.river.columns import Columns, Row
from livesvm.store.ids import Id


def last_step(estimator: Any) -> Any:
    return estimator[-1] if isinstance(estimator, LivePipeline) else estimator


class DictLearner:
    """`template` gives the parameters, and is only read. `model` is the copy that learns."""

    def __init__(self, template: Any) -> None:
        self.template = template
        self.model = clone(template)
        self.columns = Columns(places={}, width=0, is_sparse=False, zeros={})
        self.gamma = last_step(template).gamma  # as asked for: the model's own may be the number that stands for it
        self.seen = 0

    def learn(self, rows: list[Row], y: Any, weights: np.ndarray, ids: list[Id] | None) -> None:
        with self._changing():
            self._make_room(rows)
            self.model.partial_fit(self.columns.matrix(rows), y, sample_weight=weights, ids=ids)
            if not self._has_fixed_keys:
                arrivals: list[Id] = list(range(self.seen, self.seen + len(rows)))
                self.columns = self.columns.with_zeros(ids or arrivals, rows)
            self.seen += len(rows)
            self._follow_rows_held(may_have_replaced=ids is not None)

    def forget(self, ids: list[Id]) -> None:
        if not self.seen:
            if ids:
                raise KeyError(f"No row has been learned, so none has the id {ids[0]!r}.")
            return
        with self._changing():
            self.model.forget(ids)
            self._follow_rows_held(may_have_replaced=False)

    def adopt(self, template: Any) -> None:
        """Take another estimator's parameters, and solve the rows held under them."""
        if self.seen and _fixed_parts(template) != _fixed_parts(self.template):
            raise ValueError(
                f"Only the SVM's parameters can change once rows are learned, so {self.template!r} cannot become "
                f"{template!r}. Use clone to start again."
            )
        with self._changing():
            self.template = template
            self.gamma = last_step(template).gamma
            if self.seen:
                last_step(self.model).set_params(**clone(last_step(template)).get_params(deep=False))
                self.forget([])
            else:
                self.model = clone(template)

    @contextmanager
    def backed_up(self) -> Iterator[None]:
        """For many calls that stand or fall together. One copy takes far less memory than each call's way back."""
        backup = vars(self) | {"model": deepcopy(self.model)}
        with Undo() as undo:
            undo.call(lambda: vars(self).update(backup))
            with unrecorded():
                yield

    @property
    def _has_fixed_keys(self) -> bool:
        """A transformer is fitted to certain columns."""
        return isinstance(self.model, LivePipeline)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """The model's own calls join this `Undo`, so a failure takes back those that went before it."""
        with Undo() as undo:
            undo.attributes(self)
            undo.attributes(last_step(self.model))
            yield

    def _make_room(self, rows: list[Row]) -> None:
        old = self.columns
        self.columns = old.with_keys(rows)
        if self.columns.has_right_width:
            return
        if self.seen and self._has_fixed_keys:
            new = [key for key in self.columns.places if key not in old.places]
            raise ValueError(
                f"The features {new} are new, but a LivePipeline keeps those of its first rows. Give every feature "
                "from the start, or put river's transformers in front of the adapter instead."
            )
        self._resize(rows)

    def _resize(self, coming: list[Row]) -> None:
        n_entries = sum(value != 0 for row in coming for value in row.values())
        n_rows = len(coming)
        if self.seen:
            held, _ = self.model.held_rows()
            n_entries += sparse.csr_matrix(held).nnz
            n_rows += held.shape[0]
        may_be_sparse = not (self._has_fixed_keys or callable(self.model.kernel))
        old = self.columns
        self.columns = old.resized(n_entries / max(n_rows, 1), may_be_sparse)
        if self.seen:
            if not self.columns.is_sparse:
                self.model.gamma = self.gamma
            self.model.reencode(lambda X: self.columns.moved(X, old))

    def _follow_rows_held(self, may_have_replaced: bool) -> None:
        if self._has_fixed_keys:
            return
        update = self.model.last_update_
        if may_have_replaced or update.dropped or update.merged:
            held, _ = self.model.held_rows()
            self.columns = self.columns.in_use(held, self.model.holds(list(self.columns.zeros)))
            if not self.columns.has_right_width:
                self._resize([])
        # "scale" and "auto" count the columns, and the spare ones must not count.
        if self.columns.is_sparse and isinstance(self.gamma, str) and self.model.kernel != "linear":
            self.model.gamma = self._gamma_without_spare_columns()
            self.model.forget([])

    def _gamma_without_spare_columns(self) -> float:
        width = len(self.columns.places)
        if self.gamma == "auto":
            return 1 / width
        X, _ = self.model.held_rows()
        weights = self.model.weights_
        if not weights.any():
            return 1.0
        lengths = np.diff(X.indptr)
        row_shares = weights / (weights.sum() * width)
        entry_shares = np.repeat(row_shares, lengths)
        mean = entry_shares @ X.data
        variance = entry_shares @ (X.data - mean) ** 2 + row_shares @ (width - lengths) * mean**2
        return float(1 / (width * variance)) if variance else 1.0


def _fixed_parts(estimator: Any) -> tuple[type, str | None]:
    transformers = repr(estimator.steps[:-1]) if isinstance(estimator, LivePipeline) else None
    return type(last_step(estimator)), transformers
