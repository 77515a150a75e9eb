"""Standardising, by scales that a few wild cells cannot move."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit
from livesvm.features.extremes import reach_of

CLIP = 30.0  # standard deviations, so that one wild cell cannot take over a linear model
_SLIPS = (10.0, 0.02)  # for `reach_of`: cells that are left out of the measurement
_TAIL = 200  # one cell in this many, at each end, is pulled in to _TAIL_REACH times the range of the others
_TAIL_REACH = 3
# Scales are rounded, so that most changes to the rows leave them, and so every other row's features, as they are.
_SPREAD_STEPS = 32  # in the mantissa: 3 to 6% apart
_SHIFT_STEPS = 4  # in a standard deviation


class Scale(NamedTuple):
    """z = (x − shift) × factor. The factor of a constant column is 0, and a missing cell is taken as the shift."""

    shift: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Scale":
        mean, spread = np.array([_moments(column) for column in matrix.T]).reshape(-1, 2).T
        varies = spread > np.maximum(1e-13 * np.abs(mean), 1e-100)
        return cls(mean, np.divide(1, spread, out=np.zeros(len(spread)), where=varies)).rounded()

    def rounded(self) -> "Scale":
        mantissa, exponent = np.frexp(self.factor)
        factor = np.ldexp(np.round(mantissa * _SPREAD_STEPS) / _SPREAD_STEPS, exponent)
        steps = _SHIFT_STEPS * factor
        return Scale(np.divide(np.round(self.shift * steps), steps, out=self.shift.copy(), where=steps > 0), factor)

    def of_label(self) -> tuple[float, float]:
        """For one column: its shift, and a unit that is never zero."""
        shift = float(self.shift[0])
        return shift, 1 / float(self.factor[0]) if self.factor[0] else abs(shift) or 1.0

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        scaled = np.empty(matrix.shape)
        _standardise(matrix if matrix.flags.carray else matrix.copy(), self.shift, self.factor, scaled)
        return scaled

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        return self.shift + scaled / np.where(self.factor > 0, self.factor, np.inf)


def _moments(column: np.ndarray) -> tuple[float, float]:
    ranked = np.sort(column)
    ranked = ranked[: ranked.searchsorted(np.nan)]
    if len(ranked) == 0 or ranked[0] == ranked[-1]:
        return float(ranked[:1].sum()), 0.0
    middle, reach = reach_of(ranked, *_SLIPS)
    ranked = ranked[ranked.searchsorted(middle - reach) : ranked.searchsorted(middle + reach, "right")]
    tail = 1 + len(ranked) // _TAIL if len(ranked) > 10 else 0
    low, high = ranked[tail], ranked[-1 - tail]
    if high > low:
        ranked = ranked.clip(low - _TAIL_REACH * (high - low), high + _TAIL_REACH * (high - low))
    return ranked.mean(), ranked.std()


@jit
def _standardise(matrix: np.ndarray, shift: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    if not matrix.shape[1] == len(shift) == len(factor):
        raise ValueError("The scale does not fit the columns.")
    for row in range(np.uintp(len(matrix))):
        for column in range(np.uintp(len(shift))):
            value = (matrix[row, column] - shift[column]) * factor[column]
            out[row, column] = 0.0 if np.isnan(value) else min(max(value, -CLIP), CLIP)
