"""A kernel matrix that the user has computed."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.precision import Precision
from livesvm.kernels.simd import aligned

READ_COST = 64  # of one entry, which is seldom in a near cache, in multiply-adds
_MIRRORED_ROWS = 8  # at a time, so that whole cache lines are written


@dataclass(frozen=True)
class KernelRows:
    """Some rows' entries. Column j is against the row in slots[j], and is not used if that is −1."""

    values: np.ndarray
    slots: np.ndarray
    n_jobs: int | None  # for copying them

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def __getitem__(self, index: Any) -> "KernelRows":
        return KernelRows(self.values[index], self.slots, self.n_jobs)


class PrecomputedMatrix(KernelMatrix):
    """`triangle` holds the lower triangle row by row, so a new row is appended. `place` finds an entry."""

    entry_cost = 0.0
    is_in_memory = True

    def __init__(self, triangle: np.ndarray, largest_diagonal: float) -> None:
        self.rows = triangle
        self.magnitude = 1 + largest_diagonal

    def block(self, targets: np.ndarray, sources: np.ndarray, precision: Precision, workers: Workers) -> np.ndarray:
        width = precision.padded(len(sources))
        block = aligned(len(targets) * width, precision.like).reshape(len(targets), width)
        cost = READ_COST * len(sources)
        is_square = targets is sources
        rows = np.arange(len(targets))
        workers.split(lambda part: _gather(self.rows, targets, rows[part], sources, is_square, block), len(rows), cost)
        if is_square:
            _mirror(block)
        return block

    def diagonal(self, slots: np.ndarray) -> np.ndarray:
        return self.rows[triangle_size(slots + 1) - 1]

    def expansion(self, groups: Sequence[Group], outputs: int, precision: Precision, passing: int = 0) -> Expansion:
        return _PrecomputedExpansion(groups, outputs)


class _PrecomputedExpansion(Expansion):
    def __init__(self, groups: Sequence[Group], outputs: int) -> None:
        self.outputs = outputs
        self._groups = groups

    def add_to(self, out: np.ndarray, rows: np.ndarray | KernelRows, index: np.ndarray, workers: Workers) -> None:
        """New rows must have their columns in order of slot."""

        def add(part: slice) -> None:
            for slots, coefs, outputs in self._groups:
                if isinstance(rows, KernelRows):
                    entries = rows.values[np.ix_(index[part], rows.slots.searchsorted(slots))]
                    out[part, outputs] += entries @ coefs.T
                else:
                    order = slots.argsort(kind="stable")
                    for term, output in zip(coefs, outputs, strict=True):
                        out[part, output] += _sums(rows, index[part], slots[order], term[order])

        workers.split(add, len(index), READ_COST * sum(len(group.slots) for group in self._groups))


def triangle_size(rows: Any) -> Any:
    return rows * (rows + 1) // 2


@jit_inline
def place(first: int, second: int) -> int:
    row = max(first, second)
    return np.uintp(row * (row + 1) // 2 + min(first, second))  # type: ignore[return-value]


@jit
def _gather(
    triangle: np.ndarray,
    targets: np.ndarray,
    rows: np.ndarray,
    sources: np.ndarray,
    lower_only: bool,
    block: np.ndarray,
) -> None:
    for row in rows:
        for column in range(np.uintp(row + 1 if lower_only else len(sources))):
            block[row, column] = triangle[place(targets[row], sources[column])]
        block[row, len(sources) :] = 0


@jit
def _mirror(block: np.ndarray) -> None:
    for first in range(0, len(block), _MIRRORED_ROWS):
        stop = min(first + _MIRRORED_ROWS, len(block))
        for column in range(np.uintp(stop)):
            for row in range(np.uintp(max(first, int(np.intp(column)) + 1)), np.uintp(stop)):
                block[column, row] = block[row, column]


@jit
def _sums(triangle: np.ndarray, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray) -> np.ndarray:
    """K[targets, sources] @ coefs, for sources in order. Each entry is read along the row that holds it."""
    sums = np.zeros(len(targets))
    for at, target in enumerate(targets):
        line = triangle[place(target, 0) :]
        total = 0.0
        for term in range(np.uintp(np.searchsorted(sources, target, "right"))):
            total += coefs[term] * line[np.uintp(sources[term])]
        sums[at] = total
    for term, source in enumerate(sources):
        line = triangle[place(source, 0) :]
        for at in range(np.uintp(len(targets))):
            if targets[at] < source:
                sums[at] += coefs[term] * line[np.uintp(targets[at])]
    return sums
