"""A problem's kernel matrix, read from a cache of whole columns."""

import numpy as np

from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.feature_matrix import FeatureMatrix
from livesvm.kernels.functions import Form, apply_kernel_in_place
from livesvm.kernels.gram import Gram
from livesvm.kernels.kinds import IDENTITY
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.rows import take

_MOST_LINES_AT_ONCE = 512
_AS_STORED = Form(IDENTITY, 1.0, 0.0, 1, False, False)


class CachedGram(Gram):
    """An entry is `_form` applied to `_ratio` × a value of `_stored`, which is what the cache holds."""

    working_set = 256  # smaller, since reading a block from memory is slow

    def __init__(self, gram: Gram, cache: ColumnCache, stored: KernelMatrix, form: Form = _AS_STORED) -> None:
        super().__init__(gram.matrix, gram.slots, gram.precision, gram.workers)
        self._cache = cache
        self._slots = np.empty_like(self.slots)  # by the cache's positions
        self._slots[cache.position_of[: len(self.slots)]] = self.slots
        self._stored = stored
        self._form = form
        self._ratio = (form.scale / cache.scale) ** 2
        cache.extend(len(self.slots), self._stored_block)

    def block(self, positions: np.ndarray) -> np.ndarray:
        """The entries among rows with no column are computed apart, until that has cost a good part of one."""
        cache = self._cache
        given, positions = positions, take(cache.position_of, positions)
        new = positions[cache.lacks(positions)]
        cache.rent[new] += len(new)
        if len(positions) <= len(cache.lines) and (is_due := cache.rent[new] > len(self.slots) // 2).any():
            cache.fetch(np.setdiff1d(positions, new[~is_due], assume_unique=True), self._write)
            new = new[~is_due]
        if len(new) == len(positions):
            return super().block(given)
        among_new = self._stored_block(new, new) if len(new) else self.precision.no_sink.block
        block = cache.read(positions, among_new, self.precision.padded(len(positions)), self.workers)
        apply_kernel_in_place(block.reshape(-1), self._ratio, self._form)
        return block

    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
        sources = take(self._cache.position_of, sources)
        totals = np.zeros((out.ndim, len(self.slots)))
        step = min(len(self._cache.lines), _MOST_LINES_AT_ONCE)
        for start in range(0, len(sources), step):
            lines = self._cache.fetch(sources[start : start + step], self._write)
            self._cache.combine(lines, coefs[start : start + step], self._ratio, self._form, totals, self.workers)
        out += totals.take(take(self._cache.position_of, targets), axis=1).T.reshape(out.shape)

    def _stored_block(self, targets: np.ndarray, sources: np.ndarray) -> np.ndarray:
        return self._stored.block(take(self._slots, targets), take(self._slots, sources), self.precision, self.workers)

    def _write(self, positions: np.ndarray, lines: np.ndarray) -> None:
        block = self._stored_block(positions, np.arange(len(self.slots)))
        self._cache.lines[lines, : block.shape[1]] = block


class CachedFeatureGram(CachedGram):
    """The cache holds the kernel function's arguments, so it outlasts a change of gamma."""

    _stored: FeatureMatrix

    def __init__(self, gram: Gram, cache: ColumnCache, matrix: FeatureMatrix) -> None:
        super().__init__(gram, cache, matrix.arguments(cache.scale), matrix.form)
        self._packed = cache.packed

    def _write(self, positions: np.ndarray, lines: np.ndarray) -> None:
        """Dense rows stay packed between calls. The few that have come since are computed apart."""
        cache = self._cache
        place = cache.place[: len(self.slots)]
        rows = self._stored.rows
        packed = self._packed
        if packed is None or 8 * np.count_nonzero(place < 0) > len(place):
            packed = self._stored.pack(self._slots, self.precision)
            place[:] = np.arange(len(place))
            self._packed = None if rows.is_sparse else packed
            # Many class pairs would each keep a copy of their rows, so only a large problem does so between calls.
            cache.packed = self._packed if 3 * packed.panels.size >= rows.values.size else None
        self._stored.write(self._slots[positions], packed, cache.lines, lines, self.workers)
        astray = (place != np.arange(len(place))).nonzero()[0]
        lines = lines[:, None]
        if len(astray):
            cache.lines[lines, astray] = cache.lines[lines, place[astray]]
        if len(loose := astray[place[astray] < 0]):
            cache.lines[lines, loose] = self._stored_block(positions, loose)[:, : len(loose)]
