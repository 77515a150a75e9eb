"""How far a row's inputs are from those seen before."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_sums
from livesvm.cluster.distances import nearest_centres, spread_seeds
from livesvm.cluster.neighbours import nearest_rows
from livesvm.features.encoding import Encoding, for_distances
from livesvm.features.layout import Layout
from livesvm.features.scale import Scale

_LANDMARKS = 96
RECENT_ROWS = 32  # the newest rows are landmarks too, so that steady drift raises no alarm
_SAMPLE = 2000


class Novelty(NamedTuple):
    encoding: Encoding
    landmarks: np.ndarray  # points
    squared_limit: float

    @classmethod
    def of(cls, values: np.ndarray, layout: Layout) -> "Novelty":
        sample = values[:: 1 + len(values) // _SAMPLE]
        encoding = for_distances(sample, layout)
        # A column that never varied has no spread to go by, so a tenth of its value stands in.
        shift, factor = encoding.scale
        stand_in = 10 / np.where(shift == 0, 10, np.abs(shift))
        encoding = replace(encoding, scale=Scale(shift, np.where(factor > 0, factor, stand_in)))
        points = encoding.points(sample)
        seeds = spread_seeds(points, np.random.default_rng(0).random(min(_LANDMARKS, 1 + len(points) // 2)))
        usual = np.quantile(nearest_centres(points, points[seeds])[1], 0.98)
        return cls(encoding, points[seeds], float(max(6 * usual, 25.0)))

    def flags(self, queries: np.ndarray, newest: np.ndarray) -> np.ndarray:
        """`newest` are the last rows learned."""
        points = self.encoding.points(queries)
        is_far = np.ones(len(queries), bool)
        _clear_near(points, self.landmarks, self.squared_limit, is_far)
        if is_far.any():
            _clear_near(points, self.encoding.points(newest), self.squared_limit, is_far)
        return is_far

    def farthest_columns(self, queries: np.ndarray) -> np.ndarray:
        """For each row, the column in which it differs most from the nearest landmark."""
        points = self.encoding.points(queries)
        gaps = np.abs(points - self.landmarks[nearest_centres(points, self.landmarks)[0]])
        owners = np.append(self.encoding.layout.owners, self.encoding.indicators.pairs[:, 0])
        return owners[gaps.argmax(axis=1)]

    def nearest(self, queries: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
        """For each query, the positions of the `count` most similar rows."""
        return nearest_rows(self.encoding.points(values), self.encoding.points(queries), min(count, len(values)))[1]


@jit_sums
def _clear_near(points: np.ndarray, landmarks: np.ndarray, squared_limit: float, is_far: np.ndarray) -> None:
    """Nearly every row is within the limit of the first few landmarks, so the nearest is not sought."""
    for row in range(len(points)):
        for landmark in range(len(landmarks)):
            square = 0.0
            for feature in range(np.uintp(points.shape[1])):
                square += (points[row, feature] - landmarks[landmark, feature]) ** 2
            if square <= squared_limit:
                is_far[row] = False
                break
