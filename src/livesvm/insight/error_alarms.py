"""Tests on a model's errors, for a shift in the results and for lost skill.

They are tried at every result, so each limit is about five standard errors: steady data passes one in 10,000 results.
"""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from livesvm.forecast.scores import Scored

_MAD_TO_DEVIATION = 1.4826
_CLIP = 3.0  # deviations, so that one or two wild results shift nothing
_SHIFT_WINDOWS = (8, 16, 48)  # results
_FEWEST_BEFORE = 24
_SHIFT_LIMIT = 4.8
_LEAST_SHIFT = 0.75  # deviations
_SAME_SHIFT = 16  # results between two findings

_SKILL_WINDOWS = ((30, 2.0), (100, 1.5))  # results, and how many times the error must have grown over them
_SKILL_LIMIT = 4.5


class Shift(NamedTuple):
    """Places among the errors."""

    first: int
    last_found: int
    size: float  # of the errors at first


class Loss(NamedTuple):
    results: int
    before: float  # the RMSE, or the share of wrong classes
    now: float


def latest_shift(errors: np.ndarray, spreads: np.ndarray) -> Shift | None:
    """Where a stretch of errors, each over its spread, has a mean unlike that of those before it."""
    if len(errors) < _FEWEST_BEFORE + _SHIFT_WINDOWS[0]:
        return None
    scores = errors / spreads
    scores = scores - np.median(scores[: max(len(scores) // 2, _FEWEST_BEFORE)])
    deviation = _deviation(scores) or np.abs(scores).mean()
    if not deviation:
        return None
    scores = (scores / deviation).clip(-_CLIP, _CLIP)
    signs = np.sign(sum(_found_shifts(scores, window) for window in _SHIFT_WINDOWS))
    if len(found := signs.nonzero()[0]) == 0:
        return None
    is_new = np.append(True, (np.diff(found) > _SAME_SHIFT) | (np.diff(signs[found]) != 0))
    stop = found[is_new][-1] + 1
    backward = signs[stop - 1] * scores[:stop][::-1][: _SHIFT_WINDOWS[-1]]
    first = stop - 1 - int((backward.cumsum() / np.sqrt(1 + np.arange(len(backward)))).argmax())
    return Shift(first, int(found[-1]), float(np.median(errors[first : max(stop, first + _SHIFT_WINDOWS[0])])))


def lost_skill(scored: Scored) -> Loss | None:
    """The latest errors are larger than the earlier ones, by a rank-sum test and by a good deal."""
    losses = scored.losses("model")
    for window, growth in _SKILL_WINDOWS:
        before, now = losses[:-window], losses[-window:]
        if len(before) < _FEWEST_BEFORE:
            continue
        ranks = rankdata(losses)
        error = ranks.std() * np.sqrt(1 / window + 1 / len(before))
        is_clear = ranks[-window:].mean() - ranks[:-window].mean() > _SKILL_LIMIT * error * _persistence(
            ranks[:-window]
        )
        sizes = [float(each.mean() if scored.has_classes else np.sqrt(each.mean())) for each in (before, now)]
        if is_clear and sizes[1] > growth * sizes[0]:
            return Loss(window, *sizes)
    return None


def _found_shifts(scores: np.ndarray, window: int) -> np.ndarray:
    """For each score, 1 or −1 if the window that ends with it stands out."""
    found = np.zeros(len(scores))
    sums, squares = np.cumsum(scores), np.cumsum(scores**2)
    counts = np.arange(_FEWEST_BEFORE, len(scores) - window + 1)  # before each window
    if len(counts) == 0:
        return found
    usual = sums[counts - 1] / counts
    deviations = np.sqrt(np.maximum(squares[counts - 1] / counts - usual**2, _LEAST_SHIFT**2))
    means = (sums[counts + window - 1] - sums[counts - 1]) / window
    # Where errors come in spells, their means stray further than those of independent ones would.
    spell = _deviation((sums[window:] - sums[:-window]) / window)
    errors = np.maximum(deviations / np.sqrt(window), spell) * np.sqrt(1 + window / counts)
    is_found = (np.abs(means - usual) > _SHIFT_LIMIT * errors) & (np.abs(means) > _LEAST_SHIFT)
    found[counts + window - 1] = is_found * np.sign(means - usual)
    return found


def _deviation(values: np.ndarray) -> float:
    return float(_MAD_TO_DEVIATION * np.median(np.abs(values - np.median(values))))


def _persistence(values: np.ndarray) -> float:
    """How much wider a mean's standard error is for the correlation between neighbours."""
    centred = values - values.mean()
    correlation = np.clip(centred[1:] @ centred[:-1] / (centred @ centred or 1.0), 0.0, 0.5)
    return float(np.sqrt((1 + correlation) / (1 - correlation)))
