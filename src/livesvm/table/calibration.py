"""Intervals and probabilities, from how earlier predictions turned out. Both are immutable."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

_RESIDUALS_KEPT = 200
_OUTCOMES_KEPT = 1000
_STEP = 0.03


class Intervals(NamedTuple):
    """Adaptive conformal inference (Gibbs and Candès, 2021): each miss widens the interval, each hit narrows it."""

    keys: np.ndarray = np.empty(0, np.int64)
    errors: np.ndarray = np.empty(0)
    caution: float = 0.0  # added to the level

    def half_width(self, level: float) -> float:
        if len(self.errors) == 0:
            return np.inf
        aim = level + self.caution
        rank = min(max(int(np.ceil(aim * (len(self.errors) + 1))) - 1, 0), len(self.errors) - 1)
        return float(np.partition(self.errors, rank)[rank] * (1 + 10 * max(aim - 1, 0)))

    def told(self, keys: np.ndarray, errors: np.ndarray, half_widths: np.ndarray, level: float) -> "Intervals":
        """A batch met one interval, so it counts as a few steps however long it is."""
        misses = (errors > half_widths)[np.isfinite(half_widths)]
        change = _STEP * min(len(misses), 5) * (misses.mean() - (1 - level)) if len(misses) else 0.0
        kept = slice(-_RESIDUALS_KEPT, None)
        keys, errors = np.append(self.keys, keys)[kept], np.append(self.errors, errors)[kept]
        return Intervals(keys, errors, float(self.caution + change))

    def summary(self) -> dict[str, float | None]:
        return {"recent_mae": float(self.errors.mean()) if len(self.errors) else None}

    def without(self, keys: np.ndarray) -> "Intervals":
        kept = ~np.isin(self.keys, keys)
        return Intervals(self.keys[kept], self.errors[kept], self.caution)


class Probabilities(NamedTuple):
    """A softmax of class scores, at a sharpness fitted for each winning class. The winner stays the likeliest."""

    keys: np.ndarray = np.empty(0, np.int64)
    outcomes: np.ndarray = np.empty((0, 3))  # the winner, its lead over the runner-up, and whether it was right

    def of(self, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
        winners = scores.argmax(axis=1)
        sharpness = np.ones(len(classes))
        for winner in np.unique(winners):
            sharpness[winner] = self._sharpness(classes[winner])
        return softmax(scores * sharpness[winners, None], axis=1)

    def told(self, keys: np.ndarray, winners: np.ndarray, leads: np.ndarray, labels: np.ndarray) -> "Probabilities":
        outcomes, kept = np.column_stack((winners, leads, winners == labels)), slice(-_OUTCOMES_KEPT, None)
        return Probabilities(np.append(self.keys, keys)[kept], np.vstack((self.outcomes, outcomes))[kept])

    def summary(self) -> dict[str, float | None]:
        return {"recent_accuracy": float(self.outcomes[:, 2].mean()) if len(self.outcomes) else None}

    def without(self, keys: np.ndarray) -> "Probabilities":
        kept = ~np.isin(self.keys, keys)
        return Probabilities(self.keys[kept], self.outcomes[kept])

    def _sharpness(self, winner: int) -> float:
        """Logistic regression through the origin, with two mildly doubtful outcomes as a prior."""
        _, leads, right = np.vstack((self.outcomes[self.outcomes[:, 0] == winner], [[winner, 2, 0.85]] * 2)).T
        sharpness = 0.0
        for _ in range(12):
            chance = expit(sharpness * leads)
            sharpness += leads @ (right - chance) / (leads**2 @ (chance * (1 - chance)) + 1e-9)
        return max(sharpness, 0.01)
