"""Kernel columns kept for reuse, where computing an entry costs much more than reading one."""

from collections.abc import Callable

import numpy as np

from livesvm._jit import jit
from livesvm._threads import Workers
from livesvm.kernels.functions import Form, apply_kernel, derivative
from livesvm.kernels.panels import Sources
from livesvm.kernels.simd import LONG, VECTOR_BYTES, aligned, lanes, load_long, store

_READ_COST = 16  # of one cached entry, in multiply-adds
_STREAMS = 4  # lines read side by side: memory serves several faster than one


class ColumnCache:
    """Columns of one problem's kernel matrix, by positions of its own. The least recently used column goes first.

    `length` must be a whole number of long vectors.
    """

    def __init__(self, n_lines: int, length: int, dtype: np.dtype, scale: float) -> None:
        self.lines = np.empty((n_lines, length), dtype)  # memory is taken only as lines are written
        self.scale = scale  # of the rows that the lines were computed from
        self.position_of = np.arange(length)  # each of the problem's rows; they part ways when rows leave
        self.packed: Sources | None = None  # the rows as panels, from which whole columns are computed
        self.place = np.full(length, -1)  # of each position in `packed`
        self.rent = np.zeros(length, np.int64)  # entries computed for each position while it had no line
        self._line_of = np.full(length, -1)
        self._owner = np.full(n_lines, -1)
        self._last_used = np.zeros(n_lines, np.int64)
        self._is_new = np.ones(length, bool)  # the lines in use have no entry for this position yet

    def lacks(self, columns: np.ndarray) -> np.ndarray:
        return self._line_of[columns] < 0

    def fetch(self, columns: np.ndarray, write: Callable[[np.ndarray, np.ndarray], None]) -> np.ndarray:
        """The lines that hold `columns`. `write` is given the columns that are missing, and the lines for them."""
        lines, now = self._line_of[columns], self._last_used.max() + 1
        self._last_used[lines[lines >= 0]] = now
        missing = columns[lines < 0]
        if len(missing):
            freed = np.argsort(self._last_used, kind="stable")[: len(missing)]
            evicted = self._owner[freed]
            self._line_of[evicted[evicted >= 0]] = -1
            write(missing, freed)
            self.rent[missing] = 0
            self._line_of[missing], self._owner[freed], self._last_used[freed] = freed, missing, now
        return self._line_of[columns]

    def extend(self, size: int, entries: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Lengthen the columns to `size` rows. `entries` gives the block between two sets of positions."""
        used, new = (self._owner >= 0).nonzero()[0], self._is_new[:size].nonzero()[0]
        step = 1 + 2**21 // max(len(new), 1)
        for start in range(0, len(used) if len(new) else 0, step):
            part = used[start : start + step]
            self.lines[part[:, None], new] = entries(self._owner[part], new)[:, : len(new)]
        self._is_new[new] = False

    def remove(self, leaving: np.ndarray, old_size: int) -> None:
        """Take out some of the problem's rows. The last positions here fill the holes."""
        gone = self.position_of[leaving]
        size = old_size - len(gone)
        holes = gone[gone < size]
        fillers = np.setdiff1d(np.arange(size, old_size), gone, assume_unique=True)
        renamed = np.arange(old_size)
        renamed[fillers] = holes
        self.position_of[:size] = renamed[np.delete(self.position_of[:old_size], leaving)]
        self.position_of[size:old_size] = np.arange(size, old_size)

        freed = self._line_of[gone]
        self._owner[freed[freed >= 0]], self._last_used[freed[freed >= 0]] = -1, 0
        moved = self._line_of[holes] = self._line_of[fillers]
        self._owner[moved[moved >= 0]] = holes[moved >= 0]
        self.place[holes], self._is_new[holes] = self.place[fillers], self._is_new[fillers]
        self._is_new[size:] = True
        self._line_of[size:] = self.place[size:] = -1
        used = np.flatnonzero(self._owner >= 0)[:, None]
        self.lines[used, holes] = self.lines[used, fillers]

    def combine(
        self, lines: np.ndarray, coefs: np.ndarray, ratio: float, form: Form, out: np.ndarray, workers: Workers
    ) -> None:
        """Add Σ coefs[j] × (the kernel function of `ratio` × lines[j]) to out[0], and its derivative to any out[1]."""
        strip = LONG * VECTOR_BYTES // self.lines.itemsize

        def add(part: slice) -> None:
            _combine(self.lines, lines, coefs, ratio, form, part.start * strip, min(part.stop * strip, size), out)

        size = out.shape[1]
        workers.split(add, -(-size // strip), len(lines) * strip * _READ_COST)

    def read(self, positions: np.ndarray, among_new: np.ndarray, width: int, workers: Workers) -> np.ndarray:
        """The square block on `positions`, padded to `width`, given the block among those that have no line."""
        lines, count = self._line_of[positions], len(positions)
        block = aligned(count * width, self.lines[0]).reshape(count, width)
        workers.split(
            lambda part: _read(self.lines, lines[part], positions, block[part]), count, 8 * _READ_COST * count
        )
        _complete(block, lines, among_new)
        return block


@jit
def _combine(
    cache: np.ndarray,
    lines: np.ndarray,
    coefs: np.ndarray,
    ratio: float,
    form: Form,
    start: int,
    stop: int,
    out: np.ndarray,
) -> None:
    strip = LONG * lanes(cache)
    sums = np.zeros((2, strip), cache.dtype)
    zero = load_long(sums, 0)
    for first in range(0, len(lines), _STREAMS):
        for at in range(start, stop, strip):
            total = change = zero
            for term in range(first, min(first + _STREAMS, len(lines))):
                inner = load_long(cache, lines[term] * cache.shape[1] + at) * ratio
                entries = apply_kernel(inner, form)
                total = total + entries * coefs[term]
                if len(out) == 2:
                    change = change + derivative(inner, entries, form) * coefs[term]
            store(sums, 0, total)
            store(sums, strip, change)
            for output in range(len(out)):
                for lane in range(np.uintp(min(strip, stop - at))):
                    out[output, np.uintp(at) + lane] += sums[output, lane]


@jit
def _read(cache: np.ndarray, lines: np.ndarray, positions: np.ndarray, block: np.ndarray) -> None:
    for row, line in enumerate(lines):
        for column in range(np.uintp(len(positions) if line >= 0 else 0)):
            block[row, column] = cache[line, np.uintp(positions[column])]
        for column in range(len(positions), block.shape[1]):
            block[row, column] = 0


@jit
def _complete(block: np.ndarray, lines: np.ndarray, among_new: np.ndarray) -> None:
    """Fill the rows that have no line: by symmetry where the column has one."""
    new = 0
    for row in range(len(lines)):
        if lines[row] < 0:
            other = 0
            for column in range(len(lines)):
                block[row, column] = among_new[new, other] if lines[column] < 0 else block[column, row]
                other += lines[column] < 0
            new += 1
