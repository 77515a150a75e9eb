"""The chance that a result falls below a limit, from the signs and sizes of the latest errors."""

import numpy as np
from scipy.special import stdtr, stdtrit

USUAL_LEVEL = 0.9

_FREEDOM = 4  # of the Student distribution that stands in where errors are few, and beyond the largest
_STUDENT_EDGE = float(stdtrit(_FREEDOM, (1 + USUAL_LEVEL) / 2))
_PRIOR_ROWS = 8  # of belief in that distribution
# Errors are skewed differently at different heights, as near a floor. So each counts for rows predicted about as high.
_HEIGHTS = np.linspace(0, 1, 21)  # quantiles of the predictions
_HEIGHT_WIDTH = 0.05
_FAR_WEIGHT = 0.03  # of every other error, so that chances rest on more than a few dozen
_ROUNDING, _DIGITS = 1e-10, 4
_FEWEST_TIES = 5
_FEWEST_AT_FLOOR, _PILE = 10, 2  # results; and how many times those at the next value
_OPEN = np.array([-np.inf, np.inf])


class ErrorDistribution:
    """Errors are measured in half-widths of their rows' intervals. It is immutable."""

    def __init__(self, errors: np.ndarray, predicted: np.ndarray, results: np.ndarray, usual_width: float) -> None:
        """`usual_width` is the half-width at `USUAL_LEVEL`, in those units."""
        order = errors.argsort(kind="stable")
        self._errors = errors[order]
        self._predicted = np.sort(predicted)
        heights = self._height_of(predicted[order])
        weights = _FAR_WEIGHT + np.exp(-(((_HEIGHTS[:, None] - heights) / _HEIGHT_WIDTH) ** 2) / 2)
        self._below = np.pad(weights.cumsum(axis=1), ((0, 0), (1, 0)))  # by height, the weight of the smallest errors
        self._usual_width = usual_width
        self._step = _resolution(results)
        self._floor = _floor(results)
        self._ceiling = -_floor(-results)

    def widened(self, limits: np.ndarray) -> np.ndarray:
        """Rows of a low and a high limit. A lab that rounds its results passes those that round to a limit.

        A limit that results cannot pass, such as zero for an impurity, is as none.
        """
        limits = np.where(np.column_stack((limits[:, 0] <= self._floor, limits[:, 1] >= self._ceiling)), _OPEN, limits)
        if not self._step:
            return limits
        steps = (limits / self._step).round(_DIGITS)
        return self._step * np.column_stack((np.ceil(steps[:, 0]) - 0.5, np.floor(steps[:, 1]) + 0.5))

    def chances_below(self, limits: np.ndarray, predicted: np.ndarray, half_widths: np.ndarray) -> np.ndarray:
        """A limit may be infinite. NaN for a row whose interval is."""
        with np.errstate(divide="ignore", invalid="ignore"):
            margins = np.where(limits == predicted, 0.0, (limits - predicted) / half_widths)
        prior = stdtr(_FREEDOM, margins * _STUDENT_EDGE / self._usual_width)
        place = self._height_of(predicted) * (len(_HEIGHTS) - 1)
        lower = np.minimum(place.astype(np.int64), len(_HEIGHTS) - 2)
        counts = self._errors.searchsorted(margins)
        below, total = (
            (lower + 1 - place) * self._below[lower, each] + (place - lower) * self._below[lower + 1, each]
            for each in (counts, -1)
        )
        return np.where(np.isinf(half_widths), np.nan, (below + _PRIOR_ROWS * prior) / (total + _PRIOR_ROWS))

    def _height_of(self, predicted: np.ndarray) -> np.ndarray:
        return self._predicted.searchsorted(predicted) / max(len(self._predicted), 1)


def _floor(results: np.ndarray) -> float:
    """A lowest value at which results pile up, or zero if they crowd above it, or else minus infinity."""
    if len(results) < _FEWEST_AT_FLOOR:
        return -np.inf
    ranked = np.sort(results)
    noise = _ROUNDING * np.abs(results).max()
    lowest, others = np.split(ranked, [ranked.searchsorted(ranked[0] + noise, "right")])
    at_next = int(np.count_nonzero(others <= others[:1] + noise))
    if len(lowest) >= max(_FEWEST_AT_FLOOR, _PILE * at_next):
        return float(ranked[0] + noise)
    return noise if ranked[0] >= -noise and ranked[0] < ranked.std() else -np.inf


def _resolution(results: np.ndarray) -> float:
    """The step that the results are rounded to, or 0."""
    size = np.abs(results).max(initial=0.0)
    gaps = np.diff(np.sort(results))
    gaps = gaps[gaps > _ROUNDING * size]
    if len(gaps) == 0 or len(results) - len(gaps) < _FEWEST_TIES:
        return 0.0
    step = float(f"{gaps.min():.{_DIGITS}g}")
    return step if np.abs(results / step - (results / step).round()).max() < 10.0**-_DIGITS else 0.0


def width_ratio(level: float, before: float) -> float:
    """Between the intervals at two levels, where there are no errors to go by."""
    return float(stdtrit(_FREEDOM, (1 + level) / 2) / stdtrit(_FREEDOM, (1 + before) / 2))
