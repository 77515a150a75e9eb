"""Small simulated data sets."""

import numpy as np
from sklearn.base import is_classifier

from livesvm import IncrementalNuSVC, IncrementalNuSVR, IncrementalOneClassSVM, IncrementalSVC, IncrementalSVR

ESTIMATORS = [IncrementalSVC, IncrementalSVR, IncrementalOneClassSVM]
NU_ESTIMATORS = [IncrementalNuSVC, IncrementalNuSVR]


def simulate(model, count, width=4, seed=0, classes=2):
    """Noisy rows with targets that suit `model`."""
    random = np.random.default_rng(seed)
    X = random.normal(size=(count, width))
    signal = np.sin(2 * X[:, 0]) + X[:, -1] + 0.3 * random.normal(size=count)
    return X, np.digitize(signal, np.linspace(-2, 2, classes + 1)[1:-1]) if is_classifier(model) else signal
