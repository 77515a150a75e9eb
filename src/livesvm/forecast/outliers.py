"""Gross errors in numeric labels: out of range and alone there, or a lone spike in a series."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from livesvm.cluster.neighbours import nearest_rows
from livesvm.features.encoding import for_distances
from livesvm.features.extremes import reach_of
from livesvm.features.layout import Layout, Series

_FEWEST = 20  # labels, before any is doubted
_SCALE_SAMPLE = 2000
_FAR_GAP, _FAR_SHARE = 20.0, 1 / 3  # for `reach_of`
_EMPTY_RATIOS = (2.0, 3.0)  # to the middle label
_UNIT_RATIO = 6.2  # a ksi is 6.9 MPa, and other units are further apart


class UnitBounds(NamedTuple):
    """Labels beyond these seem to be in another unit, so they cannot bear each other out."""

    middle: float = 0.0
    reach: float = np.inf  # from the middle
    least: float = 0.0  # that a positive label can be
    most: float = np.inf

    @classmethod
    def of(cls, labels: np.ndarray, vouched: np.ndarray) -> "UnitBounds":
        """The `vouched` labels are within them."""
        middle, reach = reach_of(labels, _FAR_GAP, _FAR_SHARE)
        if (farthest := np.abs(vouched - middle).max(initial=0.0)) > reach:
            reach = reach_of(labels, _FAR_GAP, _FAR_SHARE, least=farthest)[1]
        if middle <= 0 or (np.abs(np.log2(labels[labels > 0] / middle)) < 1).sum() < (1 - _FAR_SHARE) * len(labels):
            return cls(middle, reach)
        # Most labels are within a factor of two, so a ratio tells. Subtraction hides a unit that is too large.
        below = _ratio_bound(middle / labels[labels > 0], middle / vouched[vouched > 0])
        return cls(middle, reach, middle / below, middle * _ratio_bound(labels / middle, vouched / middle))

    def excludes(self, labels: np.ndarray) -> np.ndarray:
        is_small = (labels > 0) & (labels < self.least)
        return (np.abs(labels - self.middle) > self.reach) | is_small | (labels > self.most)


def _ratio_bound(ratios: np.ndarray, vouched: np.ndarray) -> float:
    """On one side of the middle. Infinite if labels spread into `_EMPTY_RATIOS`, or those beyond are too near."""
    low, high = _EMPTY_RATIOS
    beyond = ratios[ratios > high]
    if ((ratios > low) & (ratios <= high)).any() or (vouched > high).any():
        return np.inf
    if len(beyond) == 0:
        return _UNIT_RATIO
    return high if np.median(beyond) >= _UNIT_RATIO else np.inf


class Limits(NamedTuple):
    low: float = -np.inf
    high: float = np.inf
    jump: float = np.inf  # from one label to the next, in a series
    leap: float = np.inf  # beyond any lasting jump so far

    @classmethod
    def of(cls, labels: np.ndarray, ordered: bool) -> "Limits":
        """The labels' range ends at the first wide gap beyond their bulk, so a long tail is kept."""
        if len(labels) < _FEWEST:
            return cls()
        ranked, tail = np.sort(labels), 1 + len(labels) // 25
        bulk, middle = ranked[-1 - tail] - ranked[tail], ranked[len(ranked) // 2]
        if bulk == 0:
            return cls()

        def end(outward: np.ndarray) -> float:
            reach = outward + np.maximum(bulk, outward)
            return float(reach[np.argmax(np.append(outward[1:] > reach[:-1], True))])

        low, high = middle - end(middle - ranked[tail::-1]), middle + end(ranked[-1 - tail :] - middle)
        if not ordered:
            return cls(float(low), float(high))
        jump = max(5 * np.quantile(np.abs(np.diff(labels)), 0.95), 1.5 * bulk)
        leap = max(jump, 1.25 * np.abs(np.diff(median_filter(labels, 3))).max())
        return cls(float(low), float(high), float(jump), float(leap))

    def doubts(self, labels: np.ndarray) -> np.ndarray:
        """For consecutive labels: out of range and alone there, or a lone spike.

        The newest label has no successor to show that, so its jump must be unheard of, or look like a slipped digit.
        """
        outside, steps = (labels < self.low) | (labels > self.high), np.abs(labels[1:] - labels[:-1])
        if not outside.any() and not (steps > self.jump).any():
            return outside
        before, after = np.append(np.nan, steps), np.append(steps, np.nan)
        surprise = labels - (self.low + self.high) / 2
        outside &= ~(_bears_out(before, surprise) | _bears_out(after, surprise))
        across = np.concatenate(([np.nan], np.abs(labels[2:] - labels[:-2]), [np.nan]))[: len(labels)]
        spike = (np.minimum(before, after) > self.jump) & (across < before / 2)
        if len(labels) > 1 and steps[-1] > self.jump:
            small, large = sorted(np.abs(labels[-2:]))
            spike[-1] = not spike[-2] and (steps[-1] > self.leap or 8 * small < large < 12.5 * small)
        return outside | spike


def _bears_out(difference: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """A label that is close, but not the very same: that would be a code for "missing"."""
    return (difference > 0) & (difference < np.abs(surprise) / 3)


def borne_out_by_inputs(series: Series, doubted: np.ndarray, others: np.ndarray, layout: Layout) -> np.ndarray:
    """Whether each doubted row's nearest row has a label like its own: a rare grade, not a slip.

    Both are positions, and `others` include the doubted rows.
    """
    if len(others) < 2:
        return np.zeros(len(doubted), bool)
    values = series.values[others]
    labels = series.labels[others]
    points = for_distances(values[:: 1 + len(values) // _SCALE_SAMPLE], layout).points(values)
    own = others.searchsorted(doubted)
    nearest = nearest_rows(points, points[own], 2)[1]  # one of the two is usually the row itself
    differences = np.abs(labels[nearest] - labels[own, None]).max(axis=1)
    return _bears_out(differences, labels[own] - np.median(labels))
