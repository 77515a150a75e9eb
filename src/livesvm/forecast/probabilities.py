"""Class probabilities, from how predictions for the latest rows turned out."""

import numpy as np
from scipy.special import softmax

_PRIOR_LEAD, _PRIOR_RIGHT = 2.0, 0.85  # a lead and how often it is right: two such outcomes keep a sharpness finite
_PRIOR_OUTCOMES = 2
_FEWEST_OWN = 60  # wins, for one of many scored classes to get a sharpness of its own rather than that of all
_LEAST_SHARPNESS = 0.01
_NEWTON_STEPS = 14


class Probabilities:
    """A softmax of class scores, at a sharpness fitted for each winning class. The winner stays the likeliest."""

    ROWS = 1000

    def __init__(self, winners: np.ndarray, scores: np.ndarray, true_scores: np.ndarray, is_right: np.ndarray) -> None:
        """For each outcome: the class predicted, the scores, and the score of the class that it turned out to be."""
        self._winners = winners
        self._scores = scores
        self._true_scores = true_scores
        self._is_right = is_right
        self._sharpness_of: dict[float | None, float] = {}

    @classmethod
    def of_leads(cls, winners: np.ndarray, leads: np.ndarray, labels: np.ndarray) -> "Probabilities":
        """Where only the winner's lead over the runner-up was kept."""
        is_right = winners == labels
        return cls(winners, np.column_stack((leads, np.zeros(len(leads)))), leads * is_right, is_right)

    @classmethod
    def of_scores(cls, scores: np.ndarray, classes: np.ndarray, labels: np.ndarray) -> "Probabilities":
        winners = classes[scores.argmax(axis=1)]
        return cls(winners, scores, (scores * (labels[:, None] == classes)).sum(axis=1), winners == labels)

    def of(self, scores: np.ndarray, classes: np.ndarray) -> np.ndarray:
        winners = scores.argmax(axis=1)
        sharpness = np.ones(len(classes))
        for winner in np.unique(winners):
            won = self._winners == classes[winner]
            key = float(classes[winner]) if self._scores.shape[1] == 2 or won.sum() >= _FEWEST_OWN else None
            if key not in self._sharpness_of:
                self._sharpness_of[key] = self._sharpness(won | (key is None))
            sharpness[winner] = self._sharpness_of[key]
        return softmax(scores * sharpness[winners, None], axis=1)

    def summary(self) -> dict[str, float | None]:
        return {"recent_accuracy": float(self._is_right.mean()) if len(self._is_right) else None}

    def _sharpness(self, rows: np.ndarray) -> float:
        """Of the greatest likelihood, by Newton's method."""
        prior = np.zeros((_PRIOR_OUTCOMES, self._scores.shape[1]))
        prior[:, 0] = _PRIOR_LEAD
        scores = np.vstack((self._scores[rows], prior))
        wanted = self._true_scores[rows].sum() + _PRIOR_OUTCOMES * _PRIOR_LEAD * _PRIOR_RIGHT
        low, high = 0.0, np.inf
        sharpness = 1.0
        for _ in range(_NEWTON_STEPS):
            chances = softmax(sharpness * scores, axis=1)
            means = (chances * scores).sum(axis=1)
            slope = wanted - means.sum()
            low, high = (sharpness, high) if slope > 0 else (low, sharpness)
            step = slope / ((chances * scores**2).sum() - means @ means + 1e-9)
            is_inside = low <= sharpness + step <= min(high, 4 * sharpness)
            sharpness = sharpness + step if is_inside else min((low + high) / 2, 4 * sharpness)
        return max(sharpness, _LEAST_SHARPNESS)
