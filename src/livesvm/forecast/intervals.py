"""Intervals of each row's own width, from how predictions for the latest rows turned out."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_brief
from livesvm.forecast.distribution import USUAL_LEVEL, ErrorDistribution, width_ratio

_STEP = 0.004  # of the level, for each miss or hit
_SOFTNESS = 0.2  # of the half-width: an error this near the edge is partly a miss, so that widths move smoothly
_STRETCH = 10.0  # beyond the largest error, for each unit by which the level aimed at is over 1
_CAUTION = 0.24  # the share of misses given up where errors come in long spells, and so show less of their range
_FLATTERY = 1.1  # how much larger an error would be if its row had played no part in the settings
_LARGEST_SCORE = 8.0  # times the upper quartile; one wild error counts for no more in a factor
_SUMMARY_ROWS = 200
_ENOUGH_ERRORS, _DOUBT = 9, 0.8  # with fewer, even the largest is often passed; and the power of the shortfall

_BANDS = 4  # of the predicted value
_MOST_GROUPINGS = 4  # columns of categories
_CHANCE = 2.0  # groups must differ by this many times the variance that chance explains on average
_RUN_SHARE = 0.1  # of the correlation between neighbours, that rows of one run are taken to share
_LEAST_PRIOR = 3.0  # rows' worth of belief that a group's errors are like the others'
_TAIL_ROWS = 30  # likewise for the tail of its errors
_FEWEST_REPEATS = 10  # rows beyond one a group, to tell chance by
_RECENT_GAIN, _MOST_RECENT_SHARE = 0.15, 0.7


class Rows(NamedTuple):
    """What a width depends on."""

    predicted: np.ndarray
    spreads: np.ndarray  # the model's own idea of its error
    categories: np.ndarray  # a column for each grouping


class Outcomes(NamedTuple):
    errors: np.ndarray  # result less prediction, oldest first
    known: np.ndarray | None  # in a series: for each, how many of the others were known when it was predicted
    is_untuned: np.ndarray  # the row played no part in the model's settings, which would flatter it


class Intervals:
    """Adaptive conformal inference (Gibbs and Candès, 2021), run afresh over the errors, oldest first.

    An error is measured against its row's spread, and then against the errors of rows predicted about as high, of its
    groups, and of the rows just before. It is immutable.
    """

    def __init__(self, outcomes: Outcomes, rows: Rows, level: float) -> None:
        errors, known, is_untuned = outcomes
        self.errors = errors = np.abs(errors)
        self.level = level
        self._outcomes = outcomes
        self._rows = rows
        self._scores = np.empty(0)
        self._groups: list[tuple[np.ndarray, np.ndarray]] = []
        self._bands = np.zeros(1), np.ones(1)
        self._width = np.inf if len(errors) == 0 else 0.0
        if not errors.any():
            return
        scores = errors / rows.spreads * np.where(is_untuned, 1.0, _FLATTERY)
        order = rows.predicted.argsort(kind="stable")
        bands = min(_BANDS, len(order))
        band_of = order.argsort() * bands // len(order)
        centres = np.bincount(band_of, rows.predicted) / np.bincount(band_of)
        self._bands = centres, _factors(scores, band_of, bands)
        scores = scores / np.interp(rows.predicted, *self._bands)
        for cells in rows.categories.T[:_MOST_GROUPINGS]:
            categories, group_of = np.unique(np.nan_to_num(cells, nan=-2.0), return_inverse=True)
            factors = _factors(scores, group_of, len(categories))
            factors *= _tail_factors(scores / factors[group_of], group_of, len(categories), level)
            self._groups.append((np.append(categories, np.inf), np.append(factors, 1.0)))
            scores = scores / factors[group_of]
        recent = _recent_factors(scores, known) if known is not None else np.ones(1)
        scores = scores / recent[0 if known is None else known]
        level += _CAUTION * (1 - level) * _persistence(scores) if known is not None else 0.0
        self._scores = scores
        self._factor = float(recent[-1]) * max(_ENOUGH_ERRORS / len(scores), 1.0) ** _DOUBT
        self._width = self._factor * _adapted_width(scores, np.sort(scores), level)

    def at_level(self, level: float) -> "Intervals":
        return self if level == self.level else Intervals(self._outcomes, self._rows, level)

    @cached_property
    def distribution(self) -> ErrorDistribution:
        scores = self._scores
        usual = np.quantile(scores, USUAL_LEVEL) if len(scores) else 0.0
        if not (usual and self._width):
            return ErrorDistribution(scores[:0], scores[:0], scores[:0], width_ratio(USUAL_LEVEL, self.level))
        usual_width = self._factor * _adapted_width(scores, np.sort(scores), USUAL_LEVEL) / self._width
        errors = np.copysign(scores, self._outcomes.errors) * usual_width / usual
        return ErrorDistribution(
            errors, self._rows.predicted, self._rows.predicted + self._outcomes.errors, usual_width
        )

    def half_widths(self, rows: Rows) -> np.ndarray:
        widths = self._width * rows.spreads * np.interp(rows.predicted, *self._bands)
        for (categories, factors), cells in zip(self._groups, rows.categories.T, strict=False):
            cells = np.where(np.isnan(cells), -2.0, cells)
            places = categories.searchsorted(cells)
            widths *= np.where(categories[places] == cells, factors[places], 1.0)
        return widths

    def summary(self) -> dict[str, float | None]:
        return {"recent_mae": float(self.errors[-_SUMMARY_ROWS:].mean()) if len(self.errors) else None}


def _capped(scores: np.ndarray) -> np.ndarray:
    quartile = np.partition(scores, 3 * len(scores) // 4)[3 * len(scores) // 4]
    return np.minimum(scores, _LARGEST_SCORE * quartile) if quartile > 0 else scores


def _factors(scores: np.ndarray, group_of: np.ndarray, groups: int) -> np.ndarray:
    """Each group's mean score over that of all, drawn toward 1 as far as chance explains the differences."""
    if len(scores) - groups < _FEWEST_REPEATS:
        return np.ones(groups)
    scores = _capped(scores)
    scores = scores / scores.mean()
    sizes = np.bincount(group_of, None, groups)
    means = np.bincount(group_of, scores, groups) / sizes
    within = np.sum((scores - means[group_of]) ** 2) / (len(scores) - groups)
    # A run of rows of one group tells less than as many apart, if errors come in spells.
    run = len(scores) / (1 + np.count_nonzero(np.diff(group_of)))
    chance = _CHANCE * within * (1 + (run - 1) * _RUN_SHARE * _persistence(scores))
    real = max(sizes @ (means - 1) ** 2 - (groups - 1) * chance, 0.0) / len(scores)
    belief = np.minimum(real * sizes / (real * sizes + chance), sizes / (sizes + _LEAST_PRIOR)) if real else 0.0
    return 1 + belief * (means - 1)


def _tail_factors(scores: np.ndarray, group_of: np.ndarray, groups: int, level: float) -> np.ndarray:
    """At least 1. A group whose errors have a longer tail than the others' would be covered less than they are."""
    sizes = np.bincount(group_of, None, groups)
    ranked = scores[np.lexsort((scores, group_of))]
    own = ranked[sizes.cumsum() - sizes + np.minimum(np.ceil(level * (sizes + 1)).astype(np.int64), sizes) - 1]
    shared = np.sort(scores)[int(level * (len(scores) - 1))]
    excess = np.maximum(own / shared - 1, 0.0) if shared else np.zeros(groups)
    return 1 + np.minimum(excess, 1.0) * sizes / (sizes + _TAIL_ROWS)


def _persistence(scores: np.ndarray) -> float:
    """The correlation of each score with the next, from 0 to 1."""
    centred = _capped(scores)
    centred = centred - centred.mean()
    return max(float(centred[1:] @ centred[:-1] / (centred @ centred or 1.0)), 0.0)


def _recent_factors(scores: np.ndarray, known: np.ndarray) -> np.ndarray:
    """After none of the scores, after one, and so on: their running mean, as far as that has foretold the next."""
    excess = _capped(scores)
    excess = excess / excess.mean() - 1
    running = _running_means(excess, _RECENT_GAIN)
    seen = running[known]
    energy = seen @ seen
    if not energy:
        return np.ones(len(running))
    # Less one standard error, so that a steady process gets steady widths.
    slope = (seen @ excess - np.sqrt(energy * np.mean(excess**2))) / energy
    return 1 + min(max(slope, 0.0), _MOST_RECENT_SHARE) * running


@jit_brief
def _running_means(values: np.ndarray, gain: float) -> np.ndarray:
    means = np.zeros(len(values) + 1)
    for at in range(len(values)):
        means[at + 1] = means[at] + gain * (values[at] - means[at])
    return means


@jit_brief
def _adapted_width(errors: np.ndarray, ranked: np.ndarray, level: float) -> float:
    """Each miss raises the quantile that is aimed at, and each hit lowers it."""
    aim = level
    last = len(ranked) - 1
    for at in range(len(errors) + 1):
        place = min(max(aim * (len(ranked) + 1) - 1, 0.0), last)
        below = int(place)
        width = ranked[below] + (place - below) * (ranked[min(below + 1, last)] - ranked[below])
        width *= 1 + _STRETCH * max(aim - 1, 0.0)
        if at < len(errors):
            excess = (errors[at] - width) / (_SOFTNESS * width) if width > 0 else 1.0 if errors[at] > 0 else -1.0
            aim += _STEP * (min(max(0.5 + excess, 0.0), 1.0) - (1 - level))
    return width
