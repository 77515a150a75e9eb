"""How far a row's inputs are from those seen before."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_sums
from livesvm.cluster.distances import nearest_centres, spread_seeds
from livesvm.table.design import Layout, Scale, points_of

_LANDMARKS = 96
_RECENT = 32  # the newest rows are landmarks too, so that steady drift raises no alarm
_SAMPLE = 2000


class Novelty(NamedTuple):
    scale: Scale
    landmarks: np.ndarray  # positions in the table
    squared_limit: float

    @classmethod
    def of(cls, values: np.ndarray, layout: Layout) -> "Novelty":
        sample = np.arange(0, len(values), 1 + len(values) // _SAMPLE)
        scale = Scale.of(layout.measured(values[sample]))
        # A column that never varied has no spread to go by, so a tenth of its value stands in.
        stand_in = 10 / np.where(scale.shift == 0, 10, np.abs(scale.shift))
        scale = Scale(scale.shift, np.where(scale.factor > 0, scale.factor, stand_in))
        points = points_of(values[sample], scale, layout)
        seeds = spread_seeds(points, np.random.default_rng(0).random(min(_LANDMARKS, 1 + len(points) // 2)))
        usual = np.quantile(nearest_centres(points, points[seeds])[1], 0.98)
        return cls(scale, sample[seeds], float(max(6 * usual, 25.0)))

    def flags(self, queries: np.ndarray, values: np.ndarray, layout: Layout) -> np.ndarray:
        """`values` are the table's rows."""
        landmarks = points_of(np.vstack((values[self.landmarks], values[-_RECENT:])), self.scale, layout)
        is_far = np.ones(len(queries), bool)
        _clear_near(points_of(queries, self.scale, layout), landmarks, self.squared_limit, is_far)
        return is_far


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
