"""Kernel columns kept for reuse, where computing an entry costs much more than reading one."""

from collections.abc import Callable

import numpy as np

from livesvm._jit import jit
from livesvm._threads import Workers

Compute = Callable[[np.ndarray, np.ndarray], np.ndarray]

_READ_COST = 12  # of one cached entry, in multiply-adds


class ColumnCache:
    """Columns of one problem's kernel matrix, by position. The least recently used column goes first.

    `compute(targets, sources)` gives the entries between two sets of positions.
    """

    def __init__(self, n_lines: int, length: int, dtype: np.dtype) -> None:
        self.lines = np.empty((n_lines, length), dtype)  # memory is taken only as lines are written
        self._line_of = np.full(length, -1)
        self._owner = np.full(n_lines, -1)
        self._last_used = np.zeros(n_lines, np.int64)
        self._known = 0  # every line in use is filled this far

    def fetch(self, columns: np.ndarray, size: int, compute: Compute) -> np.ndarray:
        """The lines that hold `columns` of a matrix with `size` rows."""
        self._extend(size, compute)
        lines, now = self._line_of[columns], self._last_used.max() + 1
        self._last_used[lines[lines >= 0]] = now
        missing = columns[lines < 0]
        if len(missing):
            freed = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._owner[freed]
            self._line_of[evicted[evicted >= 0]] = -1
            _write_columns(compute(np.arange(size), missing), self.lines, freed, 0)
            self._line_of[missing], self._owner[freed], self._last_used[freed] = freed, missing, now
        return self._line_of[columns]

    def remove(self, gone: np.ndarray, holes: np.ndarray, fillers: np.ndarray, size: int) -> None:
        """Follow a removal of the positions `gone`, after which `fillers` moved into `holes`."""
        freed = self._line_of[gone]
        self._owner[freed[freed >= 0]], self._last_used[freed[freed >= 0]] = -1, 0
        moved = self._line_of[holes] = self._line_of[fillers]
        self._owner[moved[moved >= 0]] = holes[moved >= 0]
        self._line_of[size:] = -1
        used = np.flatnonzero(self._owner >= 0)[:, None]
        self.lines[used, holes] = self.lines[used, fillers]
        self._known = min(self._known, size, holes[fillers >= self._known].min(initial=size))

    def _extend(self, size: int, compute: Compute) -> None:
        used = np.flatnonzero(self._owner >= 0)
        if self._known < size and len(used):
            new_rows = np.arange(self._known, size)
            for start in range(0, len(used), 512):
                part = used[start : start + 512]
                _write_columns(compute(new_rows, self._owner[part]), self.lines, part, self._known)
        self._known = size

    def combine(self, lines: np.ndarray, coefs: np.ndarray, size: int, workers: Workers) -> np.ndarray:
        """Σ coefs[j] × (the column in lines[j])."""
        out = np.zeros(size)
        workers.split(
            lambda part: _combine(self.lines, lines, coefs, part.start, out[part]), size, len(lines) * _READ_COST
        )
        return out

    def read(self, lines: np.ndarray, positions: np.ndarray, lanes: int) -> np.ndarray:
        """A block with a row for each line, and `positions` padded to a multiple of `lanes`."""
        block = np.zeros((len(lines), -(-len(positions) // lanes) * lanes), self.lines.dtype)
        _read(self.lines, lines, positions, block)
        return block


@jit
def _write_columns(block: np.ndarray, cache: np.ndarray, lines: np.ndarray, start: int) -> None:
    for first in range(0, len(block), 64):
        for column in range(len(lines)):
            for row in range(first, min(first + 64, len(block))):
                cache[lines[column], start + row] = block[row, column]


@jit
def _combine(cache: np.ndarray, lines: np.ndarray, coefs: np.ndarray, start: int, out: np.ndarray) -> None:
    for term in range(len(lines)):
        line, coef = cache[lines[term]], coefs[term]
        for row in range(np.uintp(len(out))):
            out[row] += coef * line[np.uintp(start) + row]


@jit
def _read(cache: np.ndarray, lines: np.ndarray, positions: np.ndarray, block: np.ndarray) -> None:
    for row in range(len(lines)):
        for column in range(len(positions)):
            block[row, column] = cache[lines[row], positions[column]]
