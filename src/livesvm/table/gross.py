"""Gross errors in numeric labels, judged afresh from the rows held, so that a correction undoes the verdict."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from livesvm.cluster.neighbours import nearest_rows
from livesvm.table.design import Layout, Scale, points_of

_FEWEST = 20  # labels, before any is doubted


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
        outside &= ~_bears_out(np.fmin(before, after), labels - (self.low + self.high) / 2)
        across = np.concatenate(([np.nan], np.abs(labels[2:] - labels[:-2]), [np.nan]))[: len(labels)]
        spike = (np.minimum(before, after) > self.jump) & (across < before / 2)
        if len(labels) > 1 and steps[-1] > self.jump:
            small, large = sorted(np.abs(labels[-2:]))
            spike[-1] = not spike[-2] and (steps[-1] > self.leap or 8 * small < large < 12.5 * small)
        return outside | spike


def _bears_out(difference: np.ndarray, surprise: np.ndarray) -> np.ndarray:
    """A label that is close, but not the very same: that would be a code for "missing"."""
    return (difference > 0) & (difference < np.abs(surprise) / 3)


def borne_out_by_inputs(doubts: np.ndarray, values: np.ndarray, labels: np.ndarray, layout: Layout) -> np.ndarray:
    """Doubted rows whose nearest row has a label like theirs: a rare grade, not a slip."""
    borne_out = np.zeros(len(doubts), bool)
    if np.count_nonzero(doubts) > 1:
        points, doubted = points_of(values, Scale.of(layout.measured(values)), layout), doubts.nonzero()[0]
        differences = np.abs(labels[nearest_rows(points, points[doubted], 2)[1]] - labels[doubted, None]).max(axis=1)
        borne_out[doubted] = _bears_out(differences, labels[doubted] - np.median(labels))
    return borne_out
