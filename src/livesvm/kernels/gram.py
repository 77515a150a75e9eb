"""One problem's kernel matrix, as the solver sees it: by position, with no features in sight."""

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.kernel import Kernel, Precision, entry_cost
from livesvm.kernels.rows import Rows, take

_WORTH_CACHING = 200  # multiply-adds an entry


class Gram:
    """K[p, q] = kernel(rows[slots[p]], rows[slots[q]]), computed as needed."""

    working_set = 640
    is_on_gpu = False

    def __init__(self, kernel: Kernel, rows: Rows, slots: np.ndarray, precision: Precision, workers: Workers) -> None:
        self.kernel, self.rows, self.slots, self.precision, self.workers = kernel, rows, slots, precision, workers

    def block(self, positions: np.ndarray) -> np.ndarray:
        """The square block on `positions`, with columns padded to whole vectors."""
        return self._entries(positions, positions)

    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
        """Add K[targets, sources] @ coefs to `out`."""
        expansion = self.kernel.sum_of_columns(self.rows, take(self.slots, sources), coefs, self.precision)
        expansion.add_to(out.reshape(-1, 1), self.rows, take(self.slots, targets), self.workers)

    @property
    def least_nested(self) -> int:
        """A working set of up to this many rows is cut down to `working_set`."""
        return self.working_set

    def on_gpu(self) -> "Gram | None":
        """The same matrix on a GPU, if the call may use one and the problem suits it."""
        is_large = self.workers.gives_to_gpu(len(self.slots) * Gram.working_set * entry_cost(self.rows))
        if not is_large or self.rows.is_sparse or self.kernel.name == "linear":
            return None
        from livesvm.kernels.gpu_gram import GpuGram  # needs its extra

        return gram if (gram := GpuGram(self)).keeps_its_digits else None

    def _entries(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        packed = self.kernel.pack(self.rows, take(self.slots, sources), self.precision)
        return self.kernel.block(self.rows, take(self.slots, targets), packed, self.workers)


class CachedGram(Gram):
    """The same matrix, read from a cache of whole columns."""

    working_set = 256  # smaller, since reading a block from memory is slow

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
        """The entries among rows with no column are computed apart, until that has cost a good part of one."""
        cache = self._cache
        new = positions[cache.lacks(positions)]
        cache.rent[new] += len(new)
        if len(positions) <= len(cache.lines) and (is_due := cache.rent[new] > len(self.slots) // 2).any():
            cache.fetch(np.setdiff1d(positions, new[~is_due], assume_unique=True), self._write)
            new = new[~is_due]
        if len(new) == len(positions):
            return super().block(positions)
        among_new = super().block(new) if len(new) else self.precision.no_sink.block
        return cache.read(positions, among_new, self.precision.padded(len(positions)), self.workers)

    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
        total, step = np.zeros(len(self.slots)), min(len(self._cache.lines), 512)
        for start in range(0, len(sources), step):
            lines = self._cache.fetch(sources[start : start + step], self._write)
            self._cache.combine(lines, coefs[start : start + step], total, self.workers)
        out += total[targets]

    def _write(self, positions: np.ndarray, lines: np.ndarray) -> None:
        """Dense rows stay packed between calls. The few that have come since are computed apart."""
        cache, place = self._cache, self._cache.place[: len(self.slots)]
        packed = self._packed
        if packed is None or 8 * np.count_nonzero(place < 0) > len(place):
            packed, place[:] = self.kernel.pack(self.rows, self.slots, self.precision), np.arange(len(place))
            self._packed = None if self.rows.is_sparse else packed
            # Many class pairs would each keep a copy of their rows, so only a large problem does so between calls.
            cache.packed = self._packed if 3 * packed.panels.size >= self.rows.values.size else None
        self.kernel.write(self.rows, self.slots[positions], packed, cache.lines, lines, self.workers)
        astray, lines = (place != np.arange(len(place))).nonzero()[0], lines[:, None]
        if len(astray):
            cache.lines[lines, astray] = cache.lines[lines, place[astray]]
        if len(loose := astray[place[astray] < 0]):
            cache.lines[lines, loose] = self._entries(positions, loose)[:, : len(loose)]
