"""Clusters as the connected components of a neighbour graph (Tseng and Yang, 2000)."""

from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.base import BaseEstimator, ClusterMixin

from livesvm._rules import POSITIVE, check_parameters
from livesvm.cluster.checks import checked_points
from livesvm.cluster.neighbours import nearest_rows

_NEIGHBOURS = 10


class NeighborGraphClustering(ClusterMixin, BaseEstimator):
    """Join rows that are at most `a` × the mean nearest-neighbour distance apart.

    Duplicates count once, so they cannot shrink that distance. Memory is linear in the rows, whatever the radius.
    Fitted: `labels_` (numbered in order of first row), `n_clusters_` and `radius_`.

    >>> NeighborGraphClustering().fit_predict([[0], [1], [1], [9], [10]])
    array([0, 0, 0, 1, 1])
    """

    def __init__(self, a: float = 2.0) -> None:
        self.a = a

    def fit(self, X: Any, y: Any = None) -> Self:
        check_parameters(self, {"a": POSITIVE})
        points, point_of = np.unique(checked_points(self, X, reset=True), axis=0, return_inverse=True)
        distances, neighbours = nearest_rows(points, points, min(_NEIGHBOURS, len(points)))
        self.radius_ = float(self.a * distances[:, 1].mean()) if len(points) > 1 else 0.0
        reach = self.radius_ * (1 + 1e-9)  # on a grid, many distances equal the radius
        within = distances <= reach
        labels = _join(np.arange(len(points)), within.nonzero()[0], neighbours[within])

        # An edge can be missing only between two points whose listed neighbours are all in reach.
        crowded = within[:, -1].nonzero()[0]
        while len((edges := _edges_between_components(points, crowded, labels, reach))[0]):
            labels = _join(labels, *edges)

        _, first_row, labels = np.unique(labels[point_of], return_index=True, return_inverse=True)
        self.labels_, self.n_clusters_ = np.argsort(np.argsort(first_row))[labels], len(first_row)
        return self


def _join(labels: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    graph = sparse.coo_matrix((np.ones(len(starts)), (labels[starts], labels[ends])), shape=(len(labels),) * 2)
    return connected_components(graph, directed=False)[1][labels]


def _edges_between_components(points: np.ndarray, among: np.ndarray, labels: np.ndarray, reach: float) -> np.ndarray:
    """Some edges between components, if any exist. Two components differ in a bit, so split by each bit in turn."""
    components, numbers = np.unique(labels[among], return_inverse=True)
    edges = [np.empty((2, 0), np.int64)]
    for bit in range(max(len(components) - 1, 0).bit_length()):
        side = (numbers >> bit) & 1 == 1
        asking, answering = sorted((among[side], among[~side]), key=len)
        distances, nearest = nearest_rows(points[answering], points[asking], 1, reach)
        found = distances[:, 0] <= reach
        edges.append(np.stack((asking[found], answering[nearest[found, 0]])))
    return np.hstack(edges)
