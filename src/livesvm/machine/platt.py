"""From decision values to probabilities: a sigmoid for each pair of classes (Platt, 2000), then one set for all."""

import numpy as np

from livesvm._jit import jit

Sigmoid = tuple[float, float]  # P(first class) = 1 / (1 + exp(−(slope × value + offset)))
_MOST_STEPS = 100
_LEAST_GAIN = 1e-13  # of the loss
_SHORTEST_STEP = 1e-10
_RIDGE = 1e-12
_MOST_LOG_ODDS = 36.0  # keeps a probability apart from 0 and 1


@jit
def fit_sigmoid(
    values: np.ndarray, signs: np.ndarray, weights: np.ndarray, counts: tuple[float, float], start: Sigmoid
) -> Sigmoid:
    """The likeliest one that does not fall, by Newton's method. A sign is positive for the first class.

    `counts` says how many rows each class stands for.
    """
    weights = weights / weights.max()
    first, second = 0.0, 0.0
    for row in range(len(signs)):
        first += weights[row] * (signs[row] > 0)
        second += weights[row] * (signs[row] < 0)
    # Platt's targets: one imagined row of the other class keeps a clean split from giving certainty.
    aims = (counts[0] + 1) / (counts[0] + 2), 1 / (counts[1] + 2)
    flat = 0.0, np.log((first * aims[0] + second * aims[1]) / (first * (1 - aims[0]) + second * (1 - aims[1])))

    slope, offset = start
    loss, step, gain = _newton_step(values, signs, weights, aims, slope, offset)
    if not loss <= (first + second) * np.log(2.0):
        slope, offset = flat
        loss, step, gain = _newton_step(values, signs, weights, aims, slope, offset)
    length = 1.0
    for _ in range(_MOST_STEPS):
        if gain <= _LEAST_GAIN * loss or length < _SHORTEST_STEP:
            break
        trial = slope + length * step[0], offset + length * step[1]
        outcome = _newton_step(values, signs, weights, aims, *trial)
        if outcome[0] < loss:
            slope, offset = trial
            loss, step, gain = outcome
            length = 1.0
        else:
            length /= 2
    return (slope, offset) if slope > 0 else flat


@jit
def _newton_step(
    values: np.ndarray, signs: np.ndarray, weights: np.ndarray, aims: tuple[float, float], slope: float, offset: float
) -> tuple[float, tuple[float, float], float]:
    """The loss, the step in slope and offset, and twice the fall in the loss that it promises."""
    loss = by_slope = by_offset = across = 0.0
    slope_curvature = offset_curvature = _RIDGE
    for row, value in enumerate(values):
        aim = aims[0] if signs[row] > 0 else aims[1]
        log_odds = slope * value + offset
        small = np.exp(-abs(log_odds))
        chance = (1.0 if log_odds > 0 else small) / (1 + small)
        loss += weights[row] * (np.log1p(small) + max(log_odds, 0.0) - aim * log_odds)
        error = weights[row] * (aim - chance)
        curvature = weights[row] * small / (1 + small) ** 2
        by_slope += error * value
        by_offset += error
        slope_curvature += curvature * value * value
        across += curvature * value
        offset_curvature += curvature
    determinant = max(slope_curvature * offset_curvature - across * across, _RIDGE * slope_curvature * offset_curvature)
    slope_step = (offset_curvature * by_slope - across * by_offset) / determinant
    offset_step = (slope_curvature * by_offset - across * by_slope) / determinant
    return loss, (slope_step, offset_step), slope_step * by_slope + offset_step * by_offset


@jit
def couple(log_odds: np.ndarray, n_classes: int) -> np.ndarray:
    """Class probabilities from each pair's log odds for its first class (Price et al., 1995).

    If the pairs agree, 1 / pᵢ = 1 + Σⱼ pⱼ / pᵢ. Where they do not, the results are scaled to sum to one.
    """
    chances = np.ones((len(log_odds), n_classes))
    for row in range(len(log_odds)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                odds = np.exp(min(max(log_odds[row, pair], -_MOST_LOG_ODDS), _MOST_LOG_ODDS))
                chances[row, first] += 1 / odds
                chances[row, second] += odds
                pair += 1
        total = 0.0
        for number in range(n_classes):
            chances[row, number] = 1 / chances[row, number]
            total += chances[row, number]
        for number in range(n_classes):
            chances[row, number] /= total
    return chances
