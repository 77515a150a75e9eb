"""One problem's kernel matrix, as the solver sees it: by position, with no features in sight."""

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.kernel import Kernel, Precision, entry_cost
from livesvm.kernels.rows import Rows

_WORTH_CACHING = 120  # multiply-adds an entry


class Gram:
    """K[p, q] = kernel(rows[slots[p]], rows[slots[q]]), computed as needed."""

    working_set = 640

    def __init__(self, kernel: Kernel, rows: Rows, slots: np.ndarray, precision: Precision, workers: Workers) -> None:
        self.kernel, self.rows, self.slots, self.precision, self.workers = (kernel, rows, slots, precision, workers)

    def block(self, positions: np.ndarray) -> np.ndarray:
        """The square block on `positions`, with columns padded to whole vectors."""
        return self._entries(positions, positions)

    def apply(self, targets: np.ndarray | slice, sources: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        """K[targets, sources] @ coefs."""
        expansion = self.kernel.sum_of_columns(self.rows, self.slots[sources], coefs, self.precision)
        return expansion.at(self.rows, self.slots[targets], self.workers)[:, 0]

    def _entries(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self.kernel.block(self.rows, self.slots[targets], self.slots[sources], self.precision, self.workers)


class CachedGram(Gram):
    """The same matrix, read from a cache of whole columns."""

    working_set = 128  # smaller, since each row in it costs a column whether it moves or not

    def __init__(self, gram: Gram, cache: ColumnCache) -> None:
        super().__init__(gram.kernel, gram.rows, gram.slots, gram.precision, gram.workers)
        self._cache = cache

    @classmethod
    def lines_worth_keeping(cls, gram: Gram, length: int, cache_bytes: float) -> int:
        """How many columns of this length to cache: none if entries are cheap or too few columns fit."""
        if gram.kernel.name == "linear" or entry_cost(gram.rows) < _WORTH_CACHING:
            return 0
        lines = min(length, int(cache_bytes / (length * gram.precision.like.itemsize)))
        return lines if lines >= min(length, 4 * cls.working_set) else 0

    def block(self, positions: np.ndarray) -> np.ndarray:
        if len(positions) > len(self._cache.lines):
            return super().block(positions)
        lines = self._cache.fetch(positions, len(self.slots), self._entries)
        return self._cache.read(lines, positions, self.precision.lanes)

    def apply(self, targets: np.ndarray | slice, sources: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        size, step = len(self.slots), min(len(self._cache.lines), 512)
        total = np.zeros(size)
        for start in range(0, len(sources), step):
            lines = self._cache.fetch(sources[start : start + step], size, self._entries)
            total += self._cache.combine(lines, coefs[start : start + step], size, self.workers)
        return total[targets]
