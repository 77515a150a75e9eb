"""How far float32 kernel entries can be trusted.

`doubt` bounds the rounding that has reached a problem's residuals. When it nears `tol`, some of them are checked
in float64, and all are renewed if need be. The goal leaves room for the `error` found, so that the true gap is
within `tol` too.
"""

from math import ceil, inf, log2
from typing import NamedTuple

import numpy as np

from livesvm.kernels.precision import DOUBLE, SINGLE, Precision


class Rounding(NamedTuple):
    largest_bound: float = 0.0  # on a coefficient
    doubt: float = 0.0
    error: float = 0.0
    needs_double_sums: bool = False  # moves may still be float32, since they are small

    def of_moves(self, allows_single: bool, tol: float) -> Precision:
        in_range = allows_single and self.largest_bound > 1e-12
        return SINGLE if in_range and 32 * SINGLE.rounding * max(self.largest_bound, 1.0) < tol else DOUBLE

    def is_trusted(self, tol: float) -> bool:
        return self.doubt <= tol / 2

    def goal(self, tol: float) -> float:
        return max(0.97 * tol - 2 * self.error, 0.4 * tol)

    def with_error(self, error: float) -> "Rounding":
        """For residuals that may be off by this much for some other reason."""
        return self._replace(doubt=max(self.doubt, error), error=max(self.error, error))

    def coarse(self) -> "Rounding":
        """Rounded up to powers of two. Their digits would tell how far gamma moved when a row left."""
        doubt, error = (2.0 ** ceil(log2(each)) if 0 < each < inf else each for each in (self.doubt, self.error))
        return self._replace(doubt=doubt, error=error)

    def unaudited(self, beta: np.ndarray, tol: float) -> "Rounding":
        """Float64 moves prompt no check that would show float32 sums to be too rough, so go by their usual error."""
        return self._replace(needs_double_sums=bool(8 * SINGLE.rounding * np.linalg.norm(beta) > tol))

    def after(self, l1_change: float, magnitude: float, precision: Precision, intercept: float) -> "Rounding":
        """With moves of Σ|Δβ| = `l1_change` added to the residuals."""
        added = l1_change * magnitude * precision.rounding + abs(intercept) * DOUBLE.rounding
        return Rounding(self.largest_bound, self.doubt + added, self.error, self.needs_double_sums)
