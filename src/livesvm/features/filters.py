"""Weighted sums of an input's recent values. A filter has a weight for each of the last `REACH` rows, newest first."""

import numpy as np

from livesvm._jit import jit

REACH = 32
_AGES = np.arange(REACH)


def mean_over(nearest: int, farthest: int) -> np.ndarray:
    """Of the rows from so many back to so many back."""
    return ((nearest <= _AGES) & (farthest >= _AGES)) / (farthest - nearest + 1)


def exponential_mean(span: float) -> np.ndarray:
    weights = (1 - 2 / (span + 1)) ** _AGES
    return weights / weights.sum()


def departure(span: float) -> np.ndarray:
    """The row less the exponential mean of those before it."""
    earlier = exponential_mean(span)[:-1]
    return np.append(1.0, -earlier / earlier.sum())


def filtered(values: np.ndarray, rows: np.ndarray, filters: np.ndarray) -> np.ndarray:
    """For values[rows], each filter of each column. The first row stands in for those before it."""
    out = np.zeros((len(rows), len(filters), values.shape[1]))
    _add_up(np.ascontiguousarray(values), rows, filters, out)
    return out.reshape(len(rows), len(filters) * values.shape[1])


@jit
def _add_up(values: np.ndarray, rows: np.ndarray, filters: np.ndarray, out: np.ndarray) -> None:
    for line, row in enumerate(rows):
        for number in range(len(filters)):
            for age in range(filters.shape[1]):
                weight, earlier = filters[number, age], max(row - age, 0)
                for column in range(np.uintp(values.shape[1] if weight else 0)):
                    out[line, number, column] += weight * values[earlier, column]


def window_means(values: np.ndarray, rows: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """For values[rows]. A window is a column, and the nearest and the farthest rows back that are averaged."""
    out = np.zeros((len(rows), len(windows)))
    _average(np.ascontiguousarray(values), rows, np.ascontiguousarray(windows), out)
    return out


@jit
def _average(values: np.ndarray, rows: np.ndarray, windows: np.ndarray, out: np.ndarray) -> None:
    """Running sums would be quicker, but would round a row differently in each batch."""
    for number in range(len(windows)):
        column, nearest, farthest = windows[number, 0], windows[number, 1], windows[number, 2]
        if not (0 <= column < values.shape[1] and 0 <= nearest <= farthest):
            raise ValueError("The window does not fit the columns.")
        for line, row in enumerate(rows):
            total = 0.0
            for age in range(nearest, farthest + 1):
                total += values[max(row - age, 0), column]
            out[line, number] = total / (farthest - nearest + 1)
