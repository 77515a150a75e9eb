"""The matrix of a kernel that the user gives as a function."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from math import inf
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.precision import Precision

_MOST_ENTRIES = 2**22  # asked of the function at once
_DIAGONAL_STEP = 32  # rows


class Items(Protocol):
    """Rows of any kind."""

    def take(self, slots: np.ndarray) -> Any: ...


class CallableMatrix(KernelMatrix):
    entry_cost = inf  # unknown, and often a loop in Python

    def __init__(self, function: Callable[[Any, Any], Any], rows: Items) -> None:
        self._function = function
        self.rows = rows

    def block(self, targets: np.ndarray, sources: np.ndarray, precision: Precision, workers: Workers) -> np.ndarray:
        block = np.zeros((len(targets), precision.padded(len(sources))))
        others = self.rows.take(sources)
        for part in _parts(len(targets), len(sources)):
            block[part, : len(sources)] = _entries(self._function, self.rows, targets[part], others, len(sources))
        return block

    def diagonal(self, slots: np.ndarray) -> np.ndarray:
        parts = (slots[start : start + _DIAGONAL_STEP] for start in range(0, len(slots), _DIAGONAL_STEP))
        blocks = (_entries(self._function, self.rows, part, self.rows.take(part), len(part)) for part in parts)
        return np.concatenate([block.diagonal() for block in blocks])

    def expansion(self, groups: Sequence[Group], outputs: int, precision: Precision, passing: int = 0) -> Expansion:
        return _CallableExpansion(self._function, self.rows, groups, outputs)


class _CallableExpansion(Expansion):
    def __init__(self, function: Callable[[Any, Any], Any], rows: Items, groups: Sequence[Group], outputs: int) -> None:
        self.outputs = outputs
        self._function = function
        self._groups = [(rows.take(group.slots), group) for group in groups if len(group.slots)]

    def add_to(self, out: np.ndarray, rows: Items, index: np.ndarray, workers: Workers) -> None:
        for sources, group in self._groups:
            for part in _parts(len(index), len(group.slots)):
                entries = _entries(self._function, rows, index[part], sources, len(group.slots))
                out[part, group.outputs] += entries @ group.coefs.T


def snapshot(function: Any, earlier: Any) -> Callable[[Any, Any], Any]:
    """The function to compute with. One that `set_params` can change is copied, unless `earlier` is still its like."""
    if not hasattr(function, "get_params"):
        return function
    return earlier if _are_alike(function, earlier) else deepcopy(function)


def _are_alike(first: Any, second: Any) -> bool:
    if type(first) is not type(second):
        return False
    if hasattr(first, "get_params") and not isinstance(first, type):
        return _are_alike(first.get_params(deep=False), second.get_params(deep=False))
    if isinstance(first, dict):
        return _are_alike(list(first.items()), list(second.items()))
    if isinstance(first, list | tuple):
        return len(first) == len(second) and all(map(_are_alike, first, second))
    return not sparse.issparse(first) and np.array_equal(first, second)


def _parts(targets: int, sources: int) -> list[slice]:
    step = max(1, _MOST_ENTRIES // max(sources, 1))
    return [slice(start, start + step) for start in range(0, targets if sources else 0, step)]


def _entries(
    function: Callable[[Any, Any], Any], rows: Items, targets: np.ndarray, sources: Any, count: int
) -> np.ndarray:
    entries = function(rows.take(targets), sources)
    entries = np.asarray(entries.toarray() if sparse.issparse(entries) else entries, np.float64)
    if entries.shape != (len(targets), count):
        raise ValueError(
            f"The kernel function was given {len(targets)} and {count} rows, so it must return a matrix of that shape. "
            f"It returned the shape {entries.shape}."
        )
    if not np.isfinite(entries).all():
        raise ValueError("The kernel function returned NaN or infinity. Does it divide by zero on an empty row?")
    return entries
