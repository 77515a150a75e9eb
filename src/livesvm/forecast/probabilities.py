"""Class probabilities, from how predictions for the latest rows turned out."""

import numpy as np
from scipy.special import expit, softmax

_PRIOR = (2.0, 0.85)  # a lead and how often it is right: two such outcomes keep a sharpness finite
_NEWTON_STEPS = 12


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
