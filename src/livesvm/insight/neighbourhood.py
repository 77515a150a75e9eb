"""Whether inputs go together as they did in the rows that have results."""

import numpy as np

from livesvm.cluster.neighbours import nearest_rows
from livesvm.features.encoding import Encoding

_SAMPLE = 2000
_LEVEL = 0.99  # of the rows, that count as like the others
_RIDGE = 1e-3  # of a standardised input's variance, that the others never explain


def precision_of(centred: np.ndarray) -> np.ndarray:
    """Row j, over its diagonal entry, gives feature j less what a straight line in the others makes of it."""
    return np.linalg.inv(centred.T @ centred / len(centred) + _RIDGE * np.eye(centred.shape[1]))


class Neighbourhood:
    """A row is like the past ones if one of them is near, and if its `varied` inputs suit its others."""

    def __init__(self, values: np.ndarray, encoding: Encoding, varied: list[int]) -> None:
        self._encoding = encoding
        self._points = points = encoding.points(values[:: 1 + len(values) // _SAMPLE])
        self._centre = points.mean(axis=0)
        features = encoding.layout.numbers.searchsorted(varied)
        precision = precision_of(points - self._centre)
        # The varied inputs' residuals, given the others, in units that make them independent.
        root = np.linalg.cholesky(precision[np.ix_(features, features)])
        self._whitening = np.linalg.solve(root, precision[features]).T
        distinct = np.unique(points, axis=0)
        apart = nearest_rows(distinct, distinct, min(2, len(distinct)))[0][:, -1]
        self._limits = np.quantile(apart, _LEVEL) or 1.0, np.quantile(self._misfits(points), _LEVEL) or 1.0

    def strangeness(self, values: np.ndarray) -> np.ndarray:
        """Up to 1 for rows like the past ones."""
        points = self._encoding.points(values)
        apart = nearest_rows(self._points, points, 1)[0][:, 0]
        return np.maximum(apart / self._limits[0], self._misfits(points) / self._limits[1])

    def _misfits(self, points: np.ndarray) -> np.ndarray:
        return np.linalg.norm((points - self._centre) @ self._whitening, axis=1)
