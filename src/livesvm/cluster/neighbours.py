"""Nearest rows, by whichever library is quick at this width."""

import numpy as np
from scipy.spatial import KDTree

from livesvm._threads import thread_count

_WIDEST_TREE = 15


def nearest_rows(
    rows: np.ndarray, queries: np.ndarray, count: int, reach: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Distances to each query's `count` nearest rows, and their positions. Any beyond `reach` may be left out."""
    if rows.shape[1] <= _WIDEST_TREE:
        bound = np.nextafter(reach, np.inf)
        return KDTree(rows).query(queries, range(1, count + 1), distance_upper_bound=bound, workers=thread_count(None))
    from sklearn.neighbors import NearestNeighbors  # slow to import

    centre = rows.mean(axis=0)  # brute force expands the square, which cancels
    return NearestNeighbors(n_neighbors=count, algorithm="brute").fit(rows - centre).kneighbors(queries - centre)
