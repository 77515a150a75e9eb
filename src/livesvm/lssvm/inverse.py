"""R = L⁻¹, where L is the Cholesky factor of a matrix that grows by rows.

With R rather than L, a new row takes one pass over memory rather than two, and a block takes matrix products alone.
"""

from collections.abc import Iterable

import numpy as np
from scipy.linalg import lapack

from livesvm._jit import jit_sums
from livesvm._undo import Undo

PANEL_ROWS = 128


class InverseFactor:
    """Each panel has `PANEL_ROWS` rows of R, as far as their diagonal."""

    def __init__(self) -> None:
        self.size = 0
        self._panels: list[np.ndarray] = []

    @property
    def room(self) -> int:
        """The most rows that `extend` takes now."""
        return PANEL_ROWS - self.size % PANEL_ROWS

    def truncate(self, size: int, undo: Undo) -> None:
        undo.attributes(self)
        whole, rest = divmod(size, PANEL_ROWS)
        if size < self.size:  # the way back needs the rows that would be written over
            self._panels = self._panels[:whole] + [each.copy() for each in self._panels[whole : whole + bool(rest)]]
        self.size = size

    def extend(self, entries: np.ndarray) -> np.ndarray:
        """Call `truncate` first. `entries` are the matrix's new rows, up to its last column. Returns those of L."""
        size, count = self.size, len(entries)
        factor, through = np.zeros((2, count, size + count))
        for start, panel in self._filled(0):
            stop = start + len(panel)
            if count == 1:
                _multiply_both_ways(panel, start, entries[0], factor[0], through[0])
            else:
                factor[:, start:stop] = entries[:, :stop] @ panel[:, :stop].T
                through[:, :stop] += factor[:, start:stop] @ panel[:, :stop]
        rest = entries[:, size:] - factor @ factor.T
        factor[:, size:] = corner = np.sqrt(rest) if count == 1 else np.linalg.cholesky(rest)
        inverse = 1 / corner if count == 1 else lapack.dtrtri(corner, lower=True)[0]
        if size % PANEL_ROWS == 0:
            self._panels = [*self._panels, np.zeros((PANEL_ROWS, size + PANEL_ROWS))]
        rows = self._panels[-1][size % PANEL_ROWS :][:count]
        rows[:, :size] = np.dot(-inverse, through[:, :size])
        rows[:, size : size + count] = inverse
        rows[:, size + count :] = 0.0
        self.size += count
        return factor

    def times(self, columns: np.ndarray, first: int = 0) -> np.ndarray:
        """R[first:] × columns."""
        parts = [panel[:, : start + len(panel)] @ columns[: start + len(panel)] for start, panel in self._filled(first)]
        return np.vstack((columns[:0], *parts))

    def transposed_times(self, tail: np.ndarray) -> np.ndarray:
        """Rᵀ × columns that are zero but for their last rows, `tail`."""
        first = self.size - len(tail)
        product = np.zeros((self.size, tail.shape[1]))
        for start, panel in self._filled(first):
            stop = start + len(panel)
            product[:stop] += panel[:, :stop].T @ tail[start - first : stop - first]
        return product

    def _filled(self, first: int) -> Iterable[tuple[int, np.ndarray]]:
        """The rows from `first` on, by panel, each with the number of its first."""
        skipped, within = divmod(first, PANEL_ROWS)
        panels = self._panels[skipped:]
        if panels:
            panels[-1] = panels[-1][: (self.size - 1) % PANEL_ROWS + 1]
            panels[0] = panels[0][within:]
        return zip((first, *range(first - within + PANEL_ROWS, self.size, PANEL_ROWS)), panels, strict=False)


@jit_sums
def _multiply_both_ways(
    panel: np.ndarray, start: int, entries: np.ndarray, solved: np.ndarray, back: np.ndarray
) -> None:
    """solved = R × entries and back += Rᵀ × solved, using four rows at a time twice while they are in the cache."""
    last = len(panel) - 1
    for first in range(0, len(panel), 4):
        # A row that is repeated to make up four gets no weight.
        a, b, c, d = panel[first], panel[min(first + 1, last)], panel[min(first + 2, last)], panel[min(first + 3, last)]
        width = np.uintp(start + min(first + 4, len(panel)))
        by_a = by_b = by_c = by_d = 0.0
        for at in range(width):
            by_a += a[at] * entries[at]
            by_b += b[at] * entries[at]
            by_c += c[at] * entries[at]
            by_d += d[at] * entries[at]
        for row, total in enumerate((by_a, by_b, by_c, by_d)):
            solved[start + min(first + row, last)] = total
        by_b, by_c, by_d = by_b * (first + 1 <= last), by_c * (first + 2 <= last), by_d * (first + 3 <= last)
        for at in range(width):
            back[at] += by_a * a[at] + by_b * b[at] + by_c * c[at] + by_d * d[at]
