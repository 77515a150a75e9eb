"""The entries of a precomputed kernel, kept so that rows can come and go."""

from math import isqrt
from typing import Any

import numpy as np

from livesvm._growing import with_room
from livesvm._jit import jit
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.kernels.kernel import Kernel
from livesvm.kernels.precomputed import KernelRows, PrecomputedMatrix, place, triangle_size
from livesvm.kernels.rows import all_finite
from livesvm.store.features import Features

_ENTRIES_A_PIECE = 2**20  # that a thread takes at a time


class Triangle(Features):
    """The lower triangle, by slot. Entries against an empty slot are never read."""

    width = 1

    def __init__(self, entries: np.ndarray) -> None:
        self._entries = entries
        self.size = (isqrt(8 * len(entries) + 1) - 1) // 2
        if triangle_size(self.size) != len(entries):
            raise ValueError("the kernel's entries do not make a triangle")

    @property
    def numbers_a_query(self) -> int:
        return self.size

    def append(self, start: int, X: KernelRows, undo: Undo) -> None:
        undo.attributes(self)
        self.size = start + X.shape[0]
        self._entries = with_room(self._entries, triangle_size(start), triangle_size(self.size))
        self._write(np.arange(start, self.size), X, both_sides=False)

    def overwrite(self, slots: np.ndarray, X: KernelRows, undo: Undo) -> None:
        """Entries against rows that are yet to be appended come with those rows."""
        X = KernelRows(X.values, np.where(X.slots < self.size, X.slots, -1), X.n_jobs)
        others = X.slots[X.slots >= 0]
        for slot in slots:
            undo.items(self._entries, triangle_size(np.maximum(others, slot)) + np.minimum(others, slot))
        self._write(slots, X, both_sides=True)

    def take(self, slots: np.ndarray) -> np.ndarray:
        """The square matrix of these rows."""
        return _square(self._entries, slots)

    def subset(self, slots: np.ndarray) -> "Triangle":
        return Triangle(_subtriangle(self._entries, slots))

    def state(self, slots: np.ndarray) -> dict[str, Any]:
        return {"triangle": _subtriangle(self._entries, slots)}

    def describe(self, slots: np.ndarray, means: np.ndarray, variances: np.ndarray, norms: np.ndarray) -> None:
        means[slots] = variances[slots] = 0.0
        norms[slots] = np.abs(PrecomputedMatrix(self._entries, 0.0).diagonal(slots))

    def matrix(self, kernel: Kernel, norms: np.ndarray, largest_norm: float) -> PrecomputedMatrix:
        return PrecomputedMatrix(self._entries, largest_norm)

    def queries(self, X: KernelRows, kernel: Kernel) -> KernelRows:
        return X

    def _write(self, slots: np.ndarray, X: KernelRows, both_sides: bool) -> None:
        def write(part: slice) -> None:
            if not _write(self._entries, slots[part], X.values[part], X.slots, both_sides):
                raise ValueError("The precomputed kernel contains NaN or infinity.")

        workers = Workers(1 if both_sides else thread_count(X.n_jobs))  # corrected rows share entries
        step = 1 + _ENTRIES_A_PIECE // max(X.shape[1], 1)
        workers.each(write, [slice(start, start + step) for start in range(0, len(slots), step)])


@jit
def _write(entries: np.ndarray, slots: np.ndarray, values: np.ndarray, columns: np.ndarray, both_sides: bool) -> bool:
    """False if an entry is not finite."""
    in_order = 0  # columns from the first that are their own slots, as all are in a fit
    while in_order < len(columns) and columns[in_order] == in_order:
        in_order += 1
    for row, slot in enumerate(slots):
        line = entries[place(slot, 0) :][: min(slot + 1, in_order)]
        for column in range(np.uintp(len(line))):
            line[column] = values[row, column]
        if not all_finite(line):
            return False
        for column in range(len(line) if both_sides else in_order, len(columns)):
            if columns[column] >= 0 and (both_sides or columns[column] <= slot):
                entries[place(slot, columns[column])] = values[row, column]
                if not np.isfinite(values[row, column]):
                    return False
    return True


@jit
def _square(entries: np.ndarray, slots: np.ndarray) -> np.ndarray:
    square = np.empty((len(slots), len(slots)))
    for row, slot in enumerate(slots):
        for column, other in enumerate(slots):
            square[row, column] = entries[place(slot, other)]
    return square


@jit
def _subtriangle(entries: np.ndarray, slots: np.ndarray) -> np.ndarray:
    triangle = np.empty(len(slots) * (len(slots) + 1) // 2)
    for row, slot in enumerate(slots):
        for column in range(row + 1):
            triangle[place(row, column)] = entries[place(slot, slots[column])]
    return triangle
