"""From a table's numbers to the rows that an estimator sees: cycles, lags, indicators and scaling."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from livesvm._jit import jit
from livesvm.table.column import Column

_DAY = 86_400.0
_CYCLES = np.array([_DAY, 7 * _DAY, 365.2425 * _DAY])
_MOST_CATEGORIES = 100  # of one column get an indicator; the others count as unknown
CLIP = 30.0  # standard deviations, so that one wild cell cannot take over a linear model
DRIFT = 1.25  # the factor by which a scale may be off before the rows are encoded anew


@dataclass(frozen=True)
class Layout:
    """Which of a table's columns become which features."""

    numbers: np.ndarray
    cycles: np.ndarray  # rows of (column, index into _CYCLES)
    indicators: np.ndarray  # rows of (column, category), in order of arrival, so that a new one only appends

    @classmethod
    def of(cls, columns: Sequence[Column], values: np.ndarray) -> "Layout":
        """A date becomes its place in each cycle that the rows cover twice. The date itself would only drift away."""
        kinds, cycles = np.array([column.kind for column in columns]), []
        for at in (kinds == "date").nonzero()[0]:
            seconds = values[~np.isnan(values[:, at]), at]
            span = np.ptp(seconds) if len(seconds) else 0.0
            for cycle, period in enumerate(_CYCLES):
                if span >= 2 * period and np.ptp(seconds % period):
                    cycles.append((at, cycle))
        numbers = (kinds == "number").nonzero()[0]
        return cls(numbers, np.array(cycles, np.int64).reshape(-1, 2), np.empty((0, 2), np.int64))

    def with_categories(self, columns: Sequence[Column], values: np.ndarray) -> "Layout":
        """This very layout, unless `values` have categories that need an indicator."""
        added = []
        for at, column in enumerate(columns):
            if column.kind == "category":
                known = self.indicators[self.indicators[:, 0] == at, 1]
                if len(known) < min(len(column.categories), _MOST_CATEGORIES):
                    present = values[~np.isnan(values[:, at]), at].astype(np.int64)
                    counts = np.bincount(present, minlength=len(column.categories))
                    counts[known] = 0
                    commonest = np.argsort(-counts, kind="stable")[: _MOST_CATEGORIES - len(known)]
                    added += [(at, category) for category in commonest if counts[category]]
        return Layout(self.numbers, self.cycles, np.vstack((self.indicators, added))) if added else self

    def measured(self, values: np.ndarray) -> np.ndarray:
        if len(self.cycles) == 0:
            return values if len(self.numbers) == values.shape[1] else values[:, self.numbers]
        angles = 2 * np.pi * (values[:, self.cycles[:, 0]] / _CYCLES[self.cycles[:, 1]] % 1)
        return np.hstack((values[:, self.numbers], np.sin(angles).round(12), np.cos(angles).round(12)))

    def with_indicators(self, scaled: np.ndarray, values: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
        """Scaled features, then the indicators of values[rows]. There is always at least one column."""
        if len(self.indicators):
            scaled = np.hstack((scaled, values[rows][:, self.indicators[:, 0]] == self.indicators[:, 1]))
        return np.ascontiguousarray(scaled) if scaled.shape[1] else np.zeros((len(scaled), 1))


class Series(NamedTuple):
    """One target's rows, oldest first."""

    values: np.ndarray
    labels: np.ndarray
    trusted: np.ndarray


def lagged(
    series: Series, rows: np.ndarray, lags: int, gap: np.ndarray | int, layout: Layout, classes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Unscaled features of `rows`, and the label that each one's change is measured from.

    With lags, the features also say how the inputs differ from those of the rows before, and what the last trusted
    labels were, at least `gap` rows before that. What the series does not reach back to is NaN.
    """
    now = layout.measured(series.values.take(rows, axis=0))
    if lags == 0:
        return now, np.zeros(len(rows))
    known = series.trusted.nonzero()[0]
    order = known.searchsorted(rows - gap)[:, None] - 1 - np.arange(lags + 1)
    quoted = known[order.clip(0)] if len(known) else np.zeros_like(order)
    labels = np.where(order >= 0, series.labels[quoted], np.nan)
    # The first difference is from the row that gave the label, since the change is measured from there.
    earlier = np.where(order[:, :1] >= 0, quoted[:, :1], -1) - np.arange(lags)
    before = series.values[earlier.clip(0)][:, :, layout.numbers]
    steps = np.where(earlier[:, :, None] >= 0, now[:, None, : len(layout.numbers)] - before, np.nan)
    steps = steps.reshape(len(rows), -1)
    if classes:
        indicators = (labels[:, :lags, None] == np.arange(classes)).reshape(len(rows), -1)
        return np.hstack((now, steps, indicators)), np.zeros(len(rows))
    return np.hstack((now, steps, labels[:, :1], labels[:, :-1] - labels[:, 1:])), labels[:, 0]


class Scale(NamedTuple):
    """z = (x − shift) × factor. The factor of a constant column is 0, and a missing cell is taken as the mean."""

    shift: np.ndarray
    factor: np.ndarray

    @classmethod
    def of(cls, matrix: np.ndarray) -> "Scale":
        """Cells far outside the bulk are pulled in first, so that a slip of the keyboard does not flatten a column."""
        ranked, counts = np.sort(matrix.T, axis=1), np.maximum(np.count_nonzero(~np.isnan(matrix), axis=0), 1)
        tail = np.where(counts > 10, 1 + counts // 200, 0)
        low, high = (ranked[np.arange(len(ranked)), place][:, None] for place in (tail, counts - 1 - tail))
        reach = np.where(high > low, 3 * (high - low), np.inf)
        ranked = np.clip(ranked, low - reach, high + reach)
        shift = np.nansum(ranked, axis=1) / counts
        spread = np.sqrt(np.nansum((ranked - shift[:, None]) ** 2, axis=1) / counts)
        varies = spread > np.maximum(1e-13 * np.abs(shift), 1e-100)
        return cls(shift, np.divide(1, spread, out=np.zeros(len(spread)), where=varies))

    def apply(self, matrix: np.ndarray) -> np.ndarray:
        scaled = np.empty(matrix.shape)
        _standardise(np.require(matrix, np.float64, ["C", "W"]), self.shift, self.factor, scaled)
        return scaled

    def restore(self, scaled: np.ndarray) -> np.ndarray:
        return self.shift + scaled / np.where(self.factor > 0, self.factor, np.inf)

    def is_near(self, other: "Scale") -> bool:
        factors_agree = (self.factor <= DRIFT * other.factor) & (other.factor <= DRIFT * self.factor)
        moved = np.abs(self.shift - other.shift)
        shifts_agree = np.where(self.factor > 0, moved * self.factor < 3, moved == 0)
        return bool((factors_agree & shifts_agree).all())


@jit
def _standardise(matrix: np.ndarray, shift: np.ndarray, factor: np.ndarray, out: np.ndarray) -> None:
    if not matrix.shape[1] == len(shift) == len(factor):
        raise ValueError("The scale does not fit the columns.")
    for row in range(np.uintp(len(matrix))):
        for column in range(np.uintp(len(shift))):
            value = (matrix[row, column] - shift[column]) * factor[column]
            out[row, column] = 0.0 if np.isnan(value) else min(max(value, -CLIP), CLIP)


def points_of(values: np.ndarray, scale: Scale, layout: Layout) -> np.ndarray:
    """Rows as points to measure distances between."""
    return layout.with_indicators(scale.apply(layout.measured(values)), values, slice(None))
