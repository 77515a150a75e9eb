"""From a series to the rows and targets that an estimator sees."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from livesvm._jit import jit_brief
from livesvm.features.layout import Layout, Series, lagged
from livesvm.features.scale import Scale

_MOST_DENSE_INDICATORS = 200  # beyond this, rows are sparse
_COLUMN_STRIDE = 2.0**32  # over any category's number, so that a column and a category make one float


class Numbering:
    """Numbers pairs of (column, category) by their place in `pairs`."""

    def __init__(self, pairs: np.ndarray) -> None:
        self.pairs = pairs
        joined = pairs[:, 0] * _COLUMN_STRIDE + pairs[:, 1]
        order = np.argsort(joined)
        self._joined = np.append(joined[order], np.inf)
        self._numbers = np.append(order, -1)

    def __len__(self) -> int:
        return len(self.pairs)

    def of(self, cells: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """−1 for a cell that is missing or has no number."""
        joined = np.add(cells, columns * _COLUMN_STRIDE, order="C")
        numbers = np.empty(joined.shape, np.int64)
        _look_up(joined.reshape(-1), self._joined, self._numbers, numbers.reshape(-1))
        return numbers


@jit_brief
def _look_up(wanted: np.ndarray, keys: np.ndarray, values: np.ndarray, out: np.ndarray) -> None:
    """`keys` are sorted, and end in infinity."""
    for at in range(len(wanted)):
        low, high = 0, len(keys) - 1
        while low < high:
            middle = (low + high) // 2
            if keys[middle] < wanted[at]:
                low = middle + 1
            else:
                high = middle
        out[at] = values[low] if keys[low] == wanted[at] else -1


NO_CATEGORIES = Numbering(np.empty((0, 2), np.int64))


def firsts(values: np.ndarray) -> np.ndarray:
    """The places at which a value first appears, in order."""
    return np.sort(np.unique(values, return_index=True)[1])


def first_appearances(cells: np.ndarray, columns: np.ndarray, numbered: Numbering) -> np.ndarray:
    """Rows of (row, column, category) for the categories in `cells` that have no number yet, in order of row."""
    is_new = (numbered.of(cells, columns) < 0) & ~np.isnan(cells)
    if not is_new.any():
        return np.empty((0, 3), np.int64)
    rows, places = is_new.nonzero()
    first = firsts(cells[is_new] + columns[places] * _COLUMN_STRIDE)
    return np.column_stack((rows[first], columns[places[first]], cells[is_new][first])).astype(np.int64)


def is_sparse(indicators: int) -> bool:
    return indicators > _MOST_DENSE_INDICATORS


class Encoded(NamedTuple):
    scaled: np.ndarray
    hot: np.ndarray  # for each column of categories, the indicator that is on, or −1
    anchors: np.ndarray  # the labels that changes are measured from


@dataclass(frozen=True, eq=False)
class Encoding:
    """Features are the scaled numbers, cycles and lags, then an indicator for each category in order of appearance."""

    layout: Layout
    lags: int
    scale: Scale
    label_shift: float = 0.0
    label_unit: float = 1.0
    quoted_classes: np.ndarray | None = None  # those that lags can quote; None for regression
    indicators: Numbering = NO_CATEGORIES
    classes: Numbering = NO_CATEGORIES  # in the estimator's numbering, all under column 0

    @classmethod
    def measured_on(
        cls, series: Series, rows: np.ndarray, layout: Layout, lags: int, delay: int, has_classes: bool
    ) -> "Encoding":
        """It has no categories or classes yet."""
        labels = series.labels[rows]
        quoted = labels[firsts(labels)] if has_classes else None
        features, anchors = lagged(series, rows, lags, delay, layout, quoted)
        encoding = cls(layout, lags, Scale.of(features), quoted_classes=quoted)
        return encoding if has_classes else encoding.with_label_scale(Scale.of((labels - anchors)[:, None]))

    def with_label_scale(self, scale: Scale) -> "Encoding":
        shift, unit = scale.of_label()
        return replace(self, label_shift=shift, label_unit=unit)

    @cached_property
    def width(self) -> int:
        """There is always at least one column."""
        return max(len(self.scale.shift) + len(self.indicators), 1)

    def encode(self, series: Series, rows: np.ndarray, gap: np.ndarray | int) -> Encoded:
        features, anchors = lagged(series, rows, self.lags, gap, self.layout, self.quoted_classes)
        return Encoded(self.scale.apply(features), self.hot(series.values, rows), anchors)

    def hot(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        columns = self.layout.categories
        if len(columns) == 0:
            return np.empty((len(rows), 0), np.int64)
        return self.indicators.of(values.take(rows, axis=0).take(columns, axis=1), columns)

    def targets(self, labels: np.ndarray, anchors: np.ndarray) -> np.ndarray:
        if self.quoted_classes is not None:
            return self.classes.of(labels, np.zeros(1))
        changes = labels - anchors
        changes[np.isnan(changes)] = 0.0  # the first rows of a series have nothing before them
        return (changes - self.label_shift) / self.label_unit

    def matrix(self, scaled: np.ndarray, hot: np.ndarray, as_sparse: bool = False) -> np.ndarray | sparse.csr_matrix:
        if self.width == scaled.shape[1]:
            return scaled
        if as_sparse:
            rows, places = (hot >= 0).nonzero()
            shape = len(hot), len(self.indicators)
            indicators = sparse.csr_matrix((np.ones(len(rows)), (rows, hot[rows, places])), shape)
            return sparse.hstack((sparse.csr_matrix(scaled), indicators), format="csr")
        matrix = np.zeros((len(scaled), self.width))
        matrix[:, : scaled.shape[1]] = scaled
        _turn_on(hot, scaled.shape[1], matrix)
        return matrix

    def points(self, values: np.ndarray) -> np.ndarray:
        """Dense rows for inputs that need no series, as there are no lags."""
        return self.matrix(self.scale.apply(self.layout.measured(values)), self.hot(values, np.arange(len(values))))


@jit_brief
def _turn_on(hot: np.ndarray, first: int, matrix: np.ndarray) -> None:
    for row in range(len(hot)):
        for place in range(hot.shape[1]):
            if hot[row, place] >= 0:
                matrix[row, first + hot[row, place]] = 1.0


def for_distances(values: np.ndarray, layout: Layout) -> Encoding:
    """An encoding whose `points` can be compared. Only the commonest categories count."""
    cells = values[:, layout.categories]
    found, counts = np.unique((cells + layout.categories * _COLUMN_STRIDE)[~np.isnan(cells)], return_counts=True)
    commonest = found[np.argsort(-counts, kind="stable")[:_MOST_DENSE_INDICATORS]]
    pairs = np.column_stack(np.divmod(commonest, _COLUMN_STRIDE)).astype(np.int64)
    return Encoding(layout, 0, Scale.of(layout.measured(values)), indicators=Numbering(pairs))
