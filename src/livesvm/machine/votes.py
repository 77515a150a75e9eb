"""From one decision value for each pair of classes to one score for each class."""

import numpy as np

from livesvm._jit import jit


@jit
def vote(decisions: np.ndarray, n_classes: int, break_ties: bool) -> np.ndarray:
    """The pairs that each class wins. With `break_ties`, plus its summed margins squeezed into (−⅓, ⅓)."""
    votes, margins = np.zeros((len(decisions), n_classes)), np.zeros(n_classes)
    first_wins_draws = break_ties and n_classes > 2  # as in scikit-learn, whose scores and LIBSVM's votes differ here
    for row in range(len(decisions)):
        pair = 0
        for first in range(n_classes):
            for second in range(first + 1, n_classes):
                value = decisions[row, pair]
                votes[row, first if value > 0 or (value == 0 and first_wins_draws) else second] += 1
                margins[first] += value
                margins[second] -= value
                pair += 1
            if break_ties:
                votes[row, first] += margins[first] / (3 * (abs(margins[first]) + 1))
            margins[first] = 0.0
    return votes
