"""Intervals and probabilities, from how predictions for the latest rows turned out. Both are immutable."""

import numpy as np
from scipy.special import expit, softmax

from livesvm._jit import jit_brief

_STEP = 0.015  # of the level, for each miss or hit
_SOFTNESS = 0.2  # of the half-width: an error this near the edge is partly a miss, so that widths move smoothly
_STRETCH = 10.0  # beyond the largest error, for each unit by which the level aimed at is over 1
_PRIOR = (2.0, 0.85)  # a lead and how often it is right: two such outcomes keep a sharpness finite
_NEWTON_STEPS = 12


class Intervals:
    """Adaptive conformal inference (Gibbs and Candès, 2021), run afresh over the errors, oldest first."""

    ROWS = 200

    def __init__(self, errors: np.ndarray, level: float) -> None:
        self.errors = errors
        self.half_width = float(_adapted_width(errors, np.sort(errors), level)) if len(errors) else np.inf

    def summary(self) -> dict[str, float | None]:
        return {"recent_mae": float(self.errors.mean()) if len(self.errors) else None}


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


class Probabilities:
    """A softmax of class scores, at a sharpness fitted for each winning class. The winner stays the likeliest."""

    ROWS = 1000

    def __init__(self, winners: np.ndarray, leads: np.ndarray, labels: np.ndarray) -> None:
        self._winners = winners
        self._leads = leads
        self._is_right = winners == labels
        self._sharpness_of: dict[float, float] = {}

    def of(self, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
        winners = scores.argmax(axis=1)
        sharpness = np.ones(len(classes))
        for winner in np.unique(winners):
            if classes[winner] not in self._sharpness_of:
                self._sharpness_of[classes[winner]] = self._sharpness(classes[winner])
            sharpness[winner] = self._sharpness_of[classes[winner]]
        return softmax(scores * sharpness[winners, None], axis=1)

    def summary(self) -> dict[str, float | None]:
        return {"recent_accuracy": float(self._is_right.mean()) if len(self._is_right) else None}

    def _sharpness(self, winner: float) -> float:
        """Logistic regression through the origin."""
        won = self._winners == winner
        leads = np.append(self._leads[won], [_PRIOR[0]] * 2)
        right = np.append(self._is_right[won], [_PRIOR[1]] * 2)
        sharpness = 0.0
        for _ in range(_NEWTON_STEPS):
            chance = expit(sharpness * leads)
            sharpness += leads @ (right - chance) / (leads**2 @ (chance * (1 - chance)) + 1e-9)
        return max(sharpness, 0.01)
