"""A least-squares SVM, held as the Cholesky factor L of K + I/C with its rows in order.

The first k rows of L are the factor of the first k rows alone. So a new row adds a row to L, a changed or removed
one replaces those from it on, and the error of predicting any row from the rows before it can be read off.
"""

from collections.abc import Callable

import numpy as np

from livesvm._growing import Growing
from livesvm._jit import jit
from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.lssvm.inverse import InverseFactor
from livesvm.lssvm.kernel import Composite, Points

_FEW = 4  # rows, which are added one at a time
_BLOCK_ROWS = 48  # so that a block's entries stay in the cache
_ENTRY_COST = 80  # in multiply-adds, beside those for the features


class LeastSquaresMachine:
    """Call its methods under `one_blas_thread`."""

    def __init__(self, kernel: Composite, longest_gap: int) -> None:
        """`errors` can leave out up to `longest_gap` rows before each."""
        self.kernel = kernel
        self.coefs = np.empty((0, 0))  # with a column for each output
        self._numbers = Growing(np.empty((0, len(kernel.scales))))
        self._categories = Growing(np.empty((0, len(kernel.category_scales))))
        self._times = Growing(np.empty(0))
        self._norms = Growing(np.empty(0))
        self._inverse = InverseFactor()
        self._band = Growing(np.empty((0, longest_gap + 1)))  # of L: each row's entries from its diagonal backward
        self._latest: tuple[tuple[bytes, ...], np.ndarray] | None = None
        self._targets = np.empty((0, 0))
        self._whitened = np.empty((0, 0))  # L⁻¹ × targets

    def __len__(self) -> int:
        return len(self._times.items)

    @property
    def points(self) -> Points:
        return Points(self._numbers.items, self._categories.items, self._times.items, self._norms.items)

    def rows_kept(self, start: int, points: Points) -> int:
        """How many rows of the factor would stand if `points` took the place of those from `start` on."""
        count = min(len(self) - start, len(points))
        if count == 0:
            return start
        old, new = self.points.part(slice(start, start + count)), points.part(slice(count))
        is_same = (old.numbers == new.numbers).all(axis=1) & (old.categories == new.categories).all(axis=1)
        return start + int(np.append(is_same & (old.times == new.times), False).argmin())

    def replace_from(self, start: int, points: Points, targets: np.ndarray, undo: Undo) -> None:
        """`targets` has a column for each output. Their number can change only from the start."""
        undo.attributes(self)
        if start == 0:
            self.coefs = self._targets = self._whitened = targets[:0]
        coefs = self.coefs[:start]
        if 0 < start < len(self):
            coefs = coefs - self._inverse.transposed_times(self._whitened[start:])[:start]
        kept = self.rows_kept(start, points)
        self._replace_points(kept, points.part(slice(kept - start, None)), undo)
        self._targets = np.vstack((self._targets[:start], targets))
        tail = self._inverse.times(self._targets, start)
        self._whitened = np.vstack((self._whitened[:start], tail))
        self.coefs = self._inverse.transposed_times(tail)
        self.coefs[:start] += coefs

    def predict(self, queries: Points, workers: Workers) -> np.ndarray:
        outputs = np.empty((len(queries), self.coefs.shape[1]))

        def fill(rows: slice, entries: np.ndarray) -> None:
            outputs[rows] = entries @ self.coefs

        self._for_blocks(queries, fill, 0, workers)
        return outputs

    def variances(self, queries: Points, workers: Workers) -> np.ndarray:
        """Of a new result, as if the targets were a Gaussian process with this kernel."""
        variances = self.kernel.diagonal(queries) + self.kernel.ridge(queries)

        def fill(rows: slice, entries: np.ndarray) -> None:
            variances[rows] -= (self._inverse.times(entries.T) ** 2).sum(axis=0)

        self._for_blocks(queries, fill, len(self) / 2, workers)
        return np.maximum(variances, self.kernel.noise)

    def errors(self, known: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For the last rows, each predicted from the first `known` alone: target less prediction, and its variance."""
        errors = np.zeros((len(known), self._whitened.shape[1]))
        variances = np.zeros(len(known))
        _read_errors(self._band.items, self._whitened, known, errors, variances)
        return errors, variances

    def _for_blocks(
        self, queries: Points, use: Callable[[slice, np.ndarray], None], cost: float, workers: Workers
    ) -> None:
        """`use` gets the kernel's entries for each block of queries. `cost` is its own, for an entry."""
        points = self.points

        def work(part: slice) -> None:
            for start in range(part.start, min(part.stop, len(queries)), _BLOCK_ROWS):
                rows = slice(start, min(start + _BLOCK_ROWS, part.stop))
                use(rows, self.kernel.block(queries.part(rows), points)[:, : len(points)])

        if len(queries) == 1:
            return use(slice(1), self._column(queries))
        if len(queries) <= _BLOCK_ROWS:
            return work(slice(0, _BLOCK_ROWS))
        workers.split(work, len(queries), len(points) * (cost + _ENTRY_COST + 2 * len(self.kernel.scales)))

    def _column(self, point: Points) -> np.ndarray:
        """One point's entries, as a row. They are kept, since a row is predicted, logged and then learned."""
        key = point.numbers.tobytes(), point.categories.tobytes(), point.times.tobytes()
        latest = self._latest
        if latest is None or latest[0] != key:
            latest = self._latest = key, self.kernel.block(point, self.points)[:, : len(self)]
        return latest[1]

    def _replace_points(self, kept: int, new: Points, undo: Undo) -> None:
        column = self._column(new) if len(new) == 1 and kept == len(self) else None
        self._latest = None
        self._numbers.splice(kept, new.numbers, undo)
        self._categories.splice(kept, new.categories, undo)
        self._times.splice(kept, new.times, undo)
        self._norms.splice(kept, self.kernel.norms(new), undo)
        self._inverse.truncate(kept, undo)
        points = self.points
        band = np.zeros((len(new), self._band.items.shape[1]))
        while (start := self._inverse.size) < len(points):
            stop = min(start + (1 if len(new) <= _FEW else self._inverse.room), len(points))
            added = points.part(slice(start, stop))
            if column is None:
                entries = self.kernel.block(added, points.part(slice(stop)))[:, :stop]
            else:
                entries = np.append(column, self.kernel.diagonal(added))[None]
            diagonal = np.arange(len(added))
            entries[diagonal, start + diagonal] += self.kernel.ridge(added)
            _copy_band(self._inverse.extend(entries), start, band[start - kept :])
        self._band.splice(kept, band, undo)


@jit
def _copy_band(rows: np.ndarray, first: int, band: np.ndarray) -> None:
    for row in range(len(rows)):
        for back in range(min(band.shape[1], first + row + 1)):
            band[row, back] = rows[row, first + row - back]


@jit
def _read_errors(
    band: np.ndarray, whitened: np.ndarray, known: np.ndarray, errors: np.ndarray, variances: np.ndarray
) -> None:
    """With u = L⁻¹y and k rows known, row i's error is L[i, k:]·u[k:], and its variance is ‖L[i, k:]‖²."""
    first = len(whitened) - len(known)
    for line in range(len(known)):
        row = first + line
        for back in range(min(row - known[line] + 1, band.shape[1])):
            variances[line] += band[row, back] ** 2
            for output in range(whitened.shape[1]):
                errors[line, output] += band[row, back] * whitened[row - back, output]
