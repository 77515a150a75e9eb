"""Sums of points by group."""

import numpy as np
from scipy import sparse


def sums_by_group(points: np.ndarray, groups: np.ndarray, count: int, weights: np.ndarray | None = None) -> np.ndarray:
    """A row for each of `count` groups, numbered from 0."""
    weights = np.ones(len(points)) if weights is None else weights
    return sparse.csc_matrix((weights, groups, np.arange(len(points) + 1)), (count, len(points))) @ points
