"""Distances from one point to many. The many are stored feature by feature, so the loop vectorises."""

import numpy as np

from livesvm._jit import jit, jit_inline, jit_sums
from livesvm._threads import Workers, thread_count


@jit_sums
def squared_distances(point: np.ndarray, columns: np.ndarray, out: np.ndarray) -> None:
    """From `point` to the first len(out) points of `columns`, which has shape (features, points)."""
    count, width = np.uintp(len(out)), len(point)
    for at in range(count):
        out[at] = 0.0
    for feature in range(0, width - 3, 4):
        a, b, c, d = point[feature], point[feature + 1], point[feature + 2], point[feature + 3]
        for at in range(count):
            first = (columns[feature, at] - a) ** 2 + (columns[feature + 1, at] - b) ** 2
            out[at] += first + (columns[feature + 2, at] - c) ** 2 + (columns[feature + 3, at] - d) ** 2
    for feature in range(width - width % 4, width):
        value = point[feature]
        for at in range(count):
            out[at] += (columns[feature, at] - value) ** 2


@jit_inline
def least_at(values: np.ndarray) -> int:
    """The first arg-min of values that are 0 or more. Their bits sort as integers, whose minimum vectorises."""
    bits = values.view(np.int64)
    least = bits[0]
    for at in range(np.uintp(len(bits))):
        least = min(least, bits[at])
    for at in range(len(bits)):
        if bits[at] == least:
            return at
    return 0


@jit
def _assign(X: np.ndarray, columns: np.ndarray, labels: np.ndarray, errors: np.ndarray) -> None:
    distances = np.empty(columns.shape[1])
    for row in range(len(X)):
        squared_distances(X[row], columns, distances)
        labels[row] = least_at(distances)
        errors[row] = distances[labels[row]]


def nearest_centres(X: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's nearest centre, and its squared distance."""
    labels, errors, columns = np.empty(len(X), np.int64), np.empty(len(X)), centres.T.copy()
    Workers(thread_count(None)).split(
        lambda part: _assign(X[part], columns, labels[part], errors[part]), len(X), 6 * centres.size
    )
    return labels, errors


@jit
def spread_seeds(X: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """k-means++: a row for each uniform draw, with a chance proportional to its squared distance from those before."""
    columns, seeds = X.T.copy(), np.empty(len(draws), np.int64)
    nearest, distances = np.full(len(X), np.inf), np.empty(len(X))
    total = 0.0
    for number, draw in enumerate(draws):
        row, rest = (0, draw * total) if total > 0 else (int(draw * len(X)), -1.0)
        while rest >= nearest[row] and row < len(X) - 1:
            rest, row = rest - nearest[row], row + 1
        seeds[number] = row
        squared_distances(X[row], columns, distances)
        total = _lower(nearest, distances)
    return seeds


@jit_sums
def _lower(nearest: np.ndarray, distances: np.ndarray) -> float:
    total = 0.0
    for at in range(np.uintp(len(nearest))):
        nearest[at] = min(nearest[at], distances[at])
        total += nearest[at]
    return total
