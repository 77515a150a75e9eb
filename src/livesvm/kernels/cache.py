"""Kernel columns kept for reuse, where computing an entry costs much more than reading one."""

from collections.abc import Callable

import numpy as np

from livesvm._jit import jit
from livesvm._threads import Workers
from livesvm.kernels.panels import Sources

_READ_COST = 12  # of one cached entry, in multiply-adds


class ColumnCache:
    """Columns of one problem's kernel matrix, by position. The least recently used column goes first."""

    def __init__(self, n_lines: int, length: int, dtype: np.dtype) -> None:
        self.lines = np.empty((n_lines, length), dtype)  # memory is taken only as lines are written
        self.packed: Sources | None = None  # the rows as panels, from which whole columns are computed
        self.place = np.full(length, -1)  # of each position in `packed`
        self._line_of = np.full(length, -1)
        self._owner = np.full(n_lines, -1)
        self._last_used = np.zeros(n_lines, np.int64)
        self._known = 0  # every line in use is filled this far

    def fetch(self, columns: np.ndarray, compute: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """The lines that hold `columns`. `compute` gives those that are missing, one a row."""
        lines, now = self._line_of[columns], self._last_used.max() + 1
        self._last_used[lines[lines >= 0]] = now
        missing = columns[lines < 0]
        if len(missing):
            freed = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._owner[freed]
            self._line_of[evicted[evicted >= 0]] = -1
            for start in range(0, len(missing), 256):
                self.lines[freed[start : start + 256], : self._known] = compute(missing[start : start + 256])
            self._line_of[missing], self._owner[freed], self._last_used[freed] = freed, missing, now
        return self._line_of[columns]

    def extend(self, size: int, entries: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Lengthen the columns to `size` rows. `entries` gives the block between two sets of positions."""
        used = np.flatnonzero(self._owner >= 0)
        for start in range(0, len(used) if self._known < size else 0, 512):
            part = used[start : start + 512]
            block = entries(self._owner[part], np.arange(self._known, size))
            self.lines[part, self._known : size] = block[:, : size - self._known]
        self._known = size

    def remove(self, gone: np.ndarray, holes: np.ndarray, fillers: np.ndarray, size: int) -> None:
        """Follow a removal of the positions `gone`, after which `fillers` moved into `holes`."""
        freed = self._line_of[gone]
        self._owner[freed[freed >= 0]], self._last_used[freed[freed >= 0]] = -1, 0
        moved = self._line_of[holes] = self._line_of[fillers]
        self._owner[moved[moved >= 0]] = holes[moved >= 0]
        self.place[holes] = self.place[fillers]
        self._line_of[size:] = self.place[size:] = -1
        used = np.flatnonzero(self._owner >= 0)[:, None]
        self.lines[used, holes] = self.lines[used, fillers]
        self._known = min(self._known, size, holes[fillers >= self._known].min(initial=size))

    def combine(self, lines: np.ndarray, coefs: np.ndarray, workers: Workers) -> np.ndarray:
        """Σ coefs[j] × (the column in lines[j])."""
        out = np.zeros(self._known)
        workers.split(
            lambda part: _combine(self.lines, lines, coefs, part.start, out[part]), len(out), len(lines) * _READ_COST
        )
        return out

    def read(self, lines: np.ndarray, positions: np.ndarray, lanes: int, workers: Workers) -> np.ndarray:
        """A block with a row for each line, and `positions` padded to a multiple of `lanes`."""
        block = np.zeros((len(lines), -(-len(positions) // lanes) * lanes), self.lines.dtype)
        workers.split(
            lambda part: _read(self.lines, lines[part], positions, block[part]),
            len(lines),
            4 * _READ_COST * len(positions),
        )
        return block


@jit
def _combine(cache: np.ndarray, lines: np.ndarray, coefs: np.ndarray, start: int, out: np.ndarray) -> None:
    for term in range(len(lines)):
        line, coef = cache[lines[term]], coefs[term]
        for row in range(np.uintp(len(out))):
            out[row] += coef * line[np.uintp(start) + row]


@jit
def _read(cache: np.ndarray, lines: np.ndarray, positions: np.ndarray, block: np.ndarray) -> None:
    for row in range(len(lines)):
        line = cache[lines[row]]
        for column in range(np.uintp(len(positions))):
            block[row, column] = line[np.uintp(positions[column])]
