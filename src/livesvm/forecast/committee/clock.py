"""A column of time stamps, as a kernel takes it."""

from typing import NamedTuple

import numpy as np

_LONGEST_TIME = 1e9  # steps, so that a stray date keeps the others' digits
_STEP_ROWS = 16  # over which the usual time between rows is measured
_MOST_FALLS = 0.01  # of the steps


class Clock(NamedTuple):
    """Time is counted in the usual steps between rows."""

    column: int
    origin: float
    step: float

    @classmethod
    def of(cls, values: np.ndarray, column: int) -> "Clock | None":
        """None unless the column's times rise with the rows."""
        times = values[:, column]
        times = times[~np.isnan(times)]
        if len(times) < max(len(values) / 2, 2) or np.mean(np.diff(times) < 0) > _MOST_FALLS or times[-1] <= times[0]:
            return None
        apart = min(_STEP_ROWS, len(times) - 1)
        step = np.median(times[apart:] - times[:-apart]) / apart
        return cls(column, float(times[-1]), float(step if step > 0 else (times[-1] - times[0]) / len(times)))

    def read(self, values: np.ndarray) -> np.ndarray:
        """A row with no time is taken to be long ago."""
        return np.minimum(np.fmax((values[:, self.column] - self.origin) / self.step, -_LONGEST_TIME), _LONGEST_TIME)

    def filled(self, values: np.ndarray, past: np.ndarray) -> np.ndarray:
        """A row that has no time is taken to be the next after the `past` ones."""
        is_blank = np.isnan(values[:, self.column])
        if is_blank.any():
            values = values.copy()
            values[is_blank, self.column] = past[-1, self.column] + self.step
        return values
