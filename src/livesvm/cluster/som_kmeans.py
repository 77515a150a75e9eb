"""A self-organising map finds the number of clusters and their first centres; k-means refines them."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state

from livesvm._rules import Rule, at_least, check_parameters, optional
from livesvm.cluster.checks import checked_points
from livesvm.cluster.distances import nearest_centres
from livesvm.cluster.groups import sums_by_group
from livesvm.cluster.som import GRID, SelfOrganizingMap
from livesvm.cluster.ward import ward_groups

_RULES: dict[str, Rule] = {"n_clusters": optional(at_least(1)), "max_clusters": at_least(2), "grid": GRID}
_SILHOUETTE_ROWS = 1500
_NODE_RESTARTS = 30
_FINALISTS = 3


class SOMKMeans(ClusterMixin, BaseEstimator):
    """Without `n_clusters`, Ward's method merges the map's nodes, and the best silhouette up to `max_clusters` wins.

    Fitted: `cluster_centers_`, `labels_`, `inertia_`, `n_clusters_`, `som_`, and `silhouettes_` by number of clusters.

    >>> X = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [20, 0], [0, 20]], 30, axis=0)
    >>> SOMKMeans(random_state=0).fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        max_clusters: int = 20,
        grid: tuple[int, int] = (12, 12),
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.max_clusters = max_clusters
        self.grid = grid
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        from sklearn.cluster import KMeans  # slow to import

        check_parameters(self, _RULES)
        X, random = checked_points(self, X, reset=True), check_random_state(self.random_state)
        som = SelfOrganizingMap(self.grid, random_state=random).fit(X)
        _, node_of, hits = np.unique(som.labels_, return_inverse=True, return_counts=True)
        nodes = _means(X, node_of, np.ones(len(X)))
        if self.n_clusters is not None and self.n_clusters > len(nodes):
            raise ValueError(
                f"n_clusters={self.n_clusters}, but n_samples={len(X)} fill only {len(nodes)} nodes. "
                "Ask for fewer clusters, or use a larger grid."
            )

        def merged(count: int) -> np.ndarray:
            return np.unique(ward_groups(nodes, hits * 1.0, 0 * hits, count).member, return_inverse=True)[1]

        counts = range(2, min(self.max_clusters, len(nodes), len(X) - 1) + 1) if self.n_clusters is None else ()
        self.silhouettes_ = _silhouettes(X, {count: merged(count)[node_of] for count in counts}, random)
        count = self.n_clusters or max(self.silhouettes_, key=self.silhouettes_.__getitem__, default=1)

        # Restarts on the few nodes are nearly free, and the best of them mend a poor merge.
        tries = [
            KMeans(count, n_init=1, random_state=random).fit(nodes, sample_weight=hits) for _ in range(_NODE_RESTARTS)
        ]
        distinct = {round(each.inertia_, 9): each.cluster_centers_ for each in tries}
        starts = [_means(nodes, merged(count), hits), *(distinct[key] for key in sorted(distinct)[:_FINALISTS])]
        best = min((KMeans(count, init=start, n_init=1).fit(X) for start in starts), key=lambda each: each.inertia_)
        self.som_, self.n_clusters_, self.cluster_centers_ = som, count, best.cluster_centers_
        self.labels_, errors = nearest_centres(X, best.cluster_centers_)
        self.inertia_ = float(errors.sum())
        return self

    def predict(self, X: Any) -> np.ndarray:
        return nearest_centres(checked_points(self, X, reset=False), self.cluster_centers_)[0]


def _means(points: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    masses = np.bincount(groups, weights)
    return sums_by_group(points, groups, len(masses), weights) / masses[:, None]


def _silhouettes(X: np.ndarray, labellings: dict[int, np.ndarray], random: np.random.RandomState) -> dict[int, float]:
    from sklearn.metrics import pairwise_distances, silhouette_score

    if not labellings:
        return {}
    sample = random.permutation(len(X))[:_SILHOUETTE_ROWS]
    distances = pairwise_distances(X[sample] - X.mean(axis=0))
    return {
        count: float(silhouette_score(distances, labels[sample], metric="precomputed"))
        for count, labels in labellings.items()
        if np.ptp(labels[sample]) > 0
    }
