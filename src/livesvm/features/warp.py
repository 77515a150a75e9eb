"""Evens out a skewed column, by a rising function that is straight between its quantiles."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from livesvm._jit import jit

_LEVELS = np.array([0, 1, 3, 6, 10, 16, 23, 32, 41, 50, 59, 68, 77, 84, 90, 94, 97, 99, 100]) / 100
_LEAST_SLOPE = 0.1  # beyond the values seen, so that a far value stays far


class Warp(NamedTuple):
    """For standardised columns: `slope` × z, plus a function that is flat beyond each column's `knots`."""

    knots: np.ndarray  # a row for each column, never falling
    heights: np.ndarray
    slope: np.ndarray
    keeps_values: bool = False  # the columns as they were follow the warped ones

    @classmethod
    def of(cls, scaled: np.ndarray, rank_share: float, is_normal: bool) -> "Warp":
        """A blend of each value and its rank, or the normal score of its rank. The result is standardised."""
        ranked = np.sort(scaled, axis=0).T
        knots = np.ascontiguousarray(ranked[:, np.round(_LEVELS * (len(scaled) - 1)).astype(int)])
        ranks = np.empty_like(knots)
        for column, values in enumerate(ranked):
            ranks[column] = values.searchsorted(knots[column]) + values.searchsorted(knots[column], "right")
        ranks /= 2 * len(scaled)
        scores = ndtri(ranks) if is_normal else np.sqrt(12) * (ranks - 0.5)
        warp = cls(knots, rank_share * scores, np.full(len(knots), max(1 - rank_share, _LEAST_SLOPE)))
        warped = warp.apply(scaled)
        spread = np.where(np.ptp(warped, axis=0) > 0, warped.std(axis=0), 1.0)
        return cls(knots, (warp.heights - warped.mean(axis=0)[:, None]) / spread[:, None], warp.slope / spread)

    def apply(self, scaled: np.ndarray) -> np.ndarray:
        warped = np.empty(scaled.shape)
        _interpolate(scaled, self.knots, self.heights, self.slope, warped)
        return np.hstack((warped, scaled)) if self.keeps_values else warped


@jit
def _interpolate(
    scaled: np.ndarray, knots: np.ndarray, heights: np.ndarray, slope: np.ndarray, out: np.ndarray
) -> None:
    if not (scaled.shape[1] == len(knots) == len(slope) and knots.shape == heights.shape and knots.shape[1] > 0):
        raise ValueError("The warp does not fit the columns.")
    for row in range(len(scaled)):
        for column in range(len(knots)):
            value = scaled[row, column]
            above = 0
            for knot in knots[column]:
                above += knot <= value
            low, high = max(above - 1, 0), min(above, knots.shape[1] - 1)
            height = heights[column, low]
            if high > low:
                share = (value - knots[column, low]) / (knots[column, high] - knots[column, low])
                height += share * (heights[column, high] - height)
            out[row, column] = height + slope[column] * value
