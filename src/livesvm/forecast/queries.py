"""Rows to predict, with as much of the series before them as a member looks at."""

from typing import NamedTuple

import numpy as np

from livesvm.features.layout import Series

_NONE = np.empty(0, np.int64)


class Queries(NamedTuple):
    series: Series
    rows: np.ndarray  # in `series`
    positions: np.ndarray  # in the whole series
    is_settled: bool = False  # the rows before each are made up, as if its numbers had long held

    @classmethod
    def alone(cls, values: np.ndarray, positions: np.ndarray) -> "Queries":
        return cls(Series(_NONE, values, np.full(len(values), np.nan), _NONE), np.arange(len(values)), positions)

    def part(self, some: slice | np.ndarray) -> "Queries":
        return self._replace(rows=self.rows[some], positions=self.positions[some])

    @property
    def values(self) -> np.ndarray:
        return self.series.values[self.rows]

    def varied(self, values: np.ndarray, numbers: np.ndarray, recent: int, delay: int, is_settled: bool) -> "Queries":
        """With `values` in the rows' place. The `recent` rows before each take its `numbers`, or only their change.

        Past results stay with the inputs that gave them. Those of the last `delay` rows are not quoted.
        """
        series = self.series
        known = series.known[series.known < self.rows.max() - delay]
        quoted = int(known.max(initial=-1)) + 1
        blocks = series.values[np.maximum(self.rows[:, None] - np.arange(recent, -1, -1), 0)]
        if is_settled:
            blocks[:, :, numbers] = values[:, None, numbers]
        else:
            blocks[:, :, numbers] += np.nan_to_num(values[:, numbers] - blocks[:, -1, numbers])[:, None]
        blocks[:, -1] = values
        blank = np.full((delay, values.shape[1]), np.nan)
        joined = np.vstack((series.values[:quoted], blank, blocks.reshape(-1, values.shape[1])))
        labels = np.append(series.labels[:quoted], np.full(len(joined) - quoted, np.nan))
        rows = quoted + delay + recent + (recent + 1) * np.arange(len(values))
        return Queries(Series(_NONE, joined, labels, known), rows, self.positions, is_settled or self.is_settled)
