"""Kohonen's self-organising map."""

from typing import Any, Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from livesvm._jit import jit
from livesvm._rules import POSITIVE, Rule, at_least, check_parameters, is_real, is_whole
from livesvm.cluster.checks import checked_points
from livesvm.cluster.distances import least_at, nearest_centres, squared_distances
from livesvm.cluster.groups import sums_by_group

GRID: Rule = (
    lambda grid: (
        isinstance(grid, tuple | list) and len(grid) == 2 and all(is_whole(side) and side > 0 for side in grid)
    ),
    "two whole numbers above 0, such as (10, 10) or (1, 20)",
)
_RULES = {
    "grid": GRID,
    "epochs": at_least(1),
    "final_radius": POSITIVE,
    "learning_rate": (lambda value: is_real(value) and 0 < value <= 1, "above 0 and at most 1"),
}
_ORDERING_ROWS = 40  # for each node: how long row-by-row learning takes to shrink its neighbourhood
_PATIENCE = 10  # rows for each node, after which a node that has won none is dead


class SelfOrganizingMap(ClusterMixin, BaseEstimator):
    """A grid of nodes that spreads over the data, neighbours on the grid staying near each other.

    `fit` is the batch form: `epochs` passes, with a neighbourhood that shrinks to `final_radius` grid steps.
    `partial_fit` moves the winner and its neighbours toward each row in turn, at a rate that decays from
    `learning_rate`. Either way, a node that wins no row is moved onto a badly served row nearby.

    Fitted: `cluster_centers_` (nodes × features, the grid row by row), `hits_` and `u_matrix_` (shaped like the
    grid), and for the latest rows `labels_` and `quantization_error_`.

    >>> line = SelfOrganizingMap((1, 3), random_state=0).fit([[0], [0], [5], [5], [10], [10]])
    >>> line.hits_, line.predict([[4]])
    (array([[2, 2, 2]]), array([1]))
    """

    def __init__(
        self,
        grid: tuple[int, int] = (10, 10),
        *,
        epochs: int = 20,
        final_radius: float = 0.3,
        learning_rate: float = 0.5,
        random_state: Any = None,
    ) -> None:
        self.grid = grid
        self.epochs = epochs
        self.final_radius = final_radius
        self.learning_rate = learning_rate
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_parameters(self, _RULES)
        X = checked_points(self, X, reset=True)
        nodes, steps, random = self._start(X), self._squared_steps(), check_random_state(self.random_state)
        for epoch, radius in enumerate(np.geomspace(self.final_radius, self._first_radius(), self.epochs)[::-1]):
            # A wide neighbourhood averages over many rows, so a sample of them will do.
            is_early = epoch < self.epochs * 2 // 3 and len(X) > 30 * len(nodes)
            rows = X[random.randint(len(X), size=30 * len(nodes))] if is_early else X
            winners, errors = nearest_centres(rows, nodes)
            hits = np.bincount(winners, minlength=len(nodes))
            sums = sums_by_group(rows, winners, len(nodes))
            pull = np.exp(-steps[:, hits > 0] / (2 * radius**2)) + 1e-300
            nodes = pull @ sums[hits > 0] / (pull @ hits[hits > 0])[:, None]
            if not is_early and epoch >= self.epochs // 2:
                _revive(nodes, (hits == 0).nonzero()[0], rows, winners, errors, steps)
        winners, errors = nearest_centres(X, nodes)
        _revive(nodes, np.setdiff1d(np.arange(len(nodes)), winners), X, winners, errors, steps)
        self._rows_seen = max(len(X), _ORDERING_ROWS * len(nodes))  # so that `partial_fit` only refines
        self._last_won, self.hits_ = np.full(len(nodes), self._rows_seen), np.zeros(self.grid, np.int64)
        return self._adopt(nodes, X)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        check_parameters(self, _RULES)
        is_first = not hasattr(self, "cluster_centers_")
        X = checked_points(self, X, reset=is_first)
        if is_first:
            self.cluster_centers_, self.hits_ = self._start(X), np.zeros(self.grid, np.int64)
            self._rows_seen, self._last_won = 0, np.zeros(self.hits_.size, np.int64)
        if self.hits_.shape != tuple(self.grid):
            raise ValueError(f"The grid has changed from {self.hits_.shape}. Call fit to start again.")
        columns = self.cluster_centers_.T.copy()
        progress = (self._rows_seen + np.arange(len(X))) / (_ORDERING_ROWS * self.hits_.size)
        radii = self.final_radius * (self._first_radius() / self.final_radius) ** np.maximum(1 - progress, 0)
        rates = self.learning_rate * np.maximum(1 / (1 + 5 * progress), 0.02)  # never zero: the data may drift
        self._last_won = self._last_won.copy()
        _learn_rows(X, columns, self._squared_steps(), radii, rates, self._last_won, self._rows_seen)
        self._rows_seen += len(X)
        return self._adopt(columns.T.copy(), X)

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest node."""
        return nearest_centres(checked_points(self, X, reset=False), self.cluster_centers_)[0]

    @property
    def u_matrix_(self) -> np.ndarray:
        """Each node's mean distance to the nodes beside it. Ridges part clusters."""
        beside = self._squared_steps() == 1
        distances = cdist(self.cluster_centers_, self.cluster_centers_) * beside
        return (distances.sum(axis=1) / np.maximum(beside.sum(axis=1), 1)).reshape(self.grid)

    def plot_u_matrix(self, axes: Any = None) -> Any:
        return self._plot("u_matrix_", "Mean distance to neighbouring nodes", axes)

    def plot_hits(self, axes: Any = None) -> Any:
        return self._plot("hits_", "Rows won", axes)

    def _plot(self, attribute: str, title: str, axes: Any) -> Any:
        check_is_fitted(self)
        if axes is None:
            from matplotlib import pyplot  # slow to import

            axes = pyplot.subplots()[1]
        axes.figure.colorbar(axes.imshow(getattr(self, attribute)), ax=axes)
        axes.set(title=title, xticks=[], yticks=[])
        return axes

    def _adopt(self, nodes: np.ndarray, X: np.ndarray) -> Self:
        self.cluster_centers_, (self.labels_, errors) = nodes, nearest_centres(X, nodes)
        self.hits_ = self.hits_ + np.bincount(self.labels_, minlength=len(nodes)).reshape(self.grid)
        self.quantization_error_ = float(np.sqrt(errors).mean())
        return self

    def _first_radius(self) -> float:
        return max(max(self.grid) / 4, self.final_radius)

    def _places(self) -> np.ndarray:
        return np.indices(self.grid).reshape(2, -1).T

    def _squared_steps(self) -> np.ndarray:
        return cdist(self._places(), self._places(), "sqeuclidean")

    def _start(self, X: np.ndarray) -> np.ndarray:
        """A sheet along the two main axes of the data, the longer side of the grid along the first."""
        sample = X[:: 1 + len(X) // 1000]
        _, sizes, axes = np.linalg.svd(sample - sample.mean(axis=0), full_matrices=False)
        places = (self._places() - (np.array(self.grid) - 1) / 2) / np.array(self.grid) * 3
        places = places[:, np.argsort(self.grid)[::-1]][:, : len(sizes)]
        return sample.mean(axis=0) + places @ (axes[:2] * sizes[:2, None]) / np.sqrt(len(sample))


def _revive(
    nodes: np.ndarray, dead: np.ndarray, X: np.ndarray, winners: np.ndarray, errors: np.ndarray, steps: np.ndarray
) -> None:
    for node in dead:
        if errors[row := np.argmax(errors / (1 + steps[node, winners]) ** 3)] > 0:
            nodes[node] = X[row]
            errors = np.minimum(errors, ((X - X[row]) ** 2).sum(axis=1))


@jit
def _learn_rows(
    X: np.ndarray,
    columns: np.ndarray,
    steps: np.ndarray,
    radii: np.ndarray,
    rates: np.ndarray,
    last_won: np.ndarray,
    seen: int,
) -> None:
    distances = np.empty(len(steps))
    for row in range(len(X)):
        squared_distances(X[row], columns, distances)
        winner, now, revived = least_at(distances), seen + row, False
        last_won[winner] = now
        for node in range(len(steps)):
            closeness = steps[winner, node] / (2 * radii[row] ** 2)
            pull = rates[row] * np.exp(-closeness) if closeness < 10 else 0.0
            if not revived and steps[winner, node] <= 2 and now - last_won[node] > _PATIENCE * len(steps):
                pull, last_won[node], revived = 1.0, now, True
            if pull > 0:
                for feature in range(len(columns)):
                    columns[feature, node] += pull * (X[row, feature] - columns[feature, node])
