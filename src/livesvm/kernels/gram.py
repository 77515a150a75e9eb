"""One problem's kernel matrix, as the solver sees it: by position, with no features in sight."""

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.kernel import Kernel, Precision, entry_cost
from livesvm.kernels.rows import Rows

_WORTH_CACHING = 200  # multiply-adds an entry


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
        packed = self.kernel.pack(self.rows, self.slots[sources], self.precision)
        return self.kernel.block(self.rows, self.slots[targets], packed, self.workers)


class CachedGram(Gram):
    """The same matrix, read from a cache of whole columns."""

    working_set = 256  # smaller, since each row in it costs a column whether it moves or not

    def __init__(self, gram: Gram, cache: ColumnCache) -> None:
        super().__init__(gram.kernel, gram.rows, gram.slots, gram.precision, gram.workers)
        self._cache, self._packed = cache, cache.packed
        cache.extend(len(self.slots), self._entries)

    @classmethod
    def lines_worth_keeping(cls, gram: Gram, length: int, cache_bytes: float) -> int:
        """How many columns of this length to cache: none if entries are cheap or too few columns fit."""
        if gram.kernel.name == "linear" or entry_cost(gram.rows) < _WORTH_CACHING:
            return 0
        lines = min(length, int(cache_bytes / (length * gram.precision.like.itemsize)))
        return lines if lines >= min(length, 2 * cls.working_set) else 0

    def block(self, positions: np.ndarray) -> np.ndarray:
        if len(positions) > len(self._cache.lines):
            return super().block(positions)
        return self._cache.read(
            self._cache.fetch(positions, self._columns), positions, self.precision.lanes, self.workers
        )

    def apply(self, targets: np.ndarray | slice, sources: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        total, step = np.zeros(len(self.slots)), min(len(self._cache.lines), 512)
        for start in range(0, len(sources), step):
            lines = self._cache.fetch(sources[start : start + step], self._columns)
            total += self._cache.combine(lines, coefs[start : start + step], self.workers)
        return total[targets]

    def _columns(self, positions: np.ndarray) -> np.ndarray:
        """Dense rows stay packed between calls. The few that have come since are computed apart."""
        cache, place = self._cache, self._cache.place[: len(self.slots)]
        packed = self._packed
        if packed is None or 8 * np.count_nonzero(place < 0) > len(place):
            packed, place[:] = self.kernel.pack(self.rows, self.slots, self.precision), np.arange(len(place))
            self._packed = None if self.rows.is_sparse else packed
            # Many class pairs would each keep a copy of their rows, so only a large problem does so between calls.
            cache.packed = self._packed if 3 * packed.panels.size >= self.rows.values.size else None
        block = self.kernel.block(self.rows, self.slots[positions], packed, self.workers)
        if (place == np.arange(len(place))).all():
            return block[:, : len(place)]
        block, loose = block.take(place, axis=1), (place < 0).nonzero()[0]
        block[:, loose] = self._entries(positions, loose)[:, : len(loose)]
        return block
