"""Rows that only the user's kernel function understands: text, molecules, or arrays of any type."""

from typing import Any

import numpy as np

from livesvm._growing import with_room
from livesvm._undo import Undo
from livesvm.kernels.kernel import Kernel
from livesvm.store.features import Features


class Items(Features):
    """An array by slot. One of objects, with no columns, is handed to the function as a list."""

    def __init__(self, items: np.ndarray) -> None:
        self._items = items
        self.width = items.shape[1] if items.ndim > 1 else 1

    def append(self, start: int, X: np.ndarray, undo: Undo) -> None:
        self._make_room(X, start, start + len(X), undo)
        self._items[start : start + len(X)] = X

    def overwrite(self, slots: np.ndarray, X: np.ndarray, undo: Undo) -> None:
        self._make_room(X, 0, 0, undo)
        undo.items(self._items, slots)
        self._items[slots] = X

    def take(self, slots: np.ndarray) -> Any:
        items = self._items[slots]
        return items.tolist() if items.dtype == object and items.ndim == 1 else items

    def subset(self, slots: np.ndarray) -> "Items":
        return Items(self._items[slots])

    def state(self, slots: np.ndarray) -> dict[str, Any]:
        return {"items": self._items[slots]}

    def describe(self, slots: np.ndarray, means: np.ndarray, variances: np.ndarray, norms: np.ndarray) -> None:
        means[slots] = variances[slots] = norms[slots] = 0.0

    def queries(self, X: np.ndarray, kernel: Kernel) -> "Items":
        self._check_shape(X)
        return Items(X)

    def _check_shape(self, X: Any) -> None:
        if not isinstance(X, np.ndarray):
            raise ValueError("The kernel function has been given dense rows so far, so X cannot be sparse.")
        if len(X) and X.shape[1:] != self._items.shape[1:]:
            raise ValueError(f"Each row of X has the shape {X.shape[1:]}, but those held have {self._items.shape[1:]}.")

    def _make_room(self, X: np.ndarray, used: int, needed: int, undo: Undo) -> None:
        self._check_shape(X)
        undo.attributes(self)
        # Whole numbers first must not cut the fractions off later rows.
        items = self._items.astype(np.result_type(self._items, X), copy=False)
        self._items = with_room(items, used, needed)
