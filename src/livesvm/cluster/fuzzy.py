"""Fuzzy c-means (Bezdek, 1981)."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_array, check_random_state

from livesvm._jit import jit, jit_sums
from livesvm._rules import FLAG, NOT_NEGATIVE, Rule, at_least, check_parameters, is_real
from livesvm._threads import Workers, thread_count
from livesvm.cluster.checks import checked_points
from livesvm.cluster.distances import least_at, nearest_centres, spread_seeds, squared_distances

_RULES: dict[str, Rule] = {
    "n_clusters": at_least(1),
    "m": (lambda value: is_real(value) and value > 1, "a finite number above 1"),
    "init": (lambda value: not isinstance(value, str) or value == "k-means++", "'k-means++' or an array of centres"),
    "max_iter": at_least(1),
    "tol": NOT_NEGATIVE,
    "warm_start": FLAG,
}
_PIECES = 8  # fixed, so that sums do not depend on the number of threads


class FuzzyCMeans(ClusterMixin, BaseEstimator):
    """Minimise Σ membershipᵐ × squared distance, where each row's memberships sum to 1.

    Centres start at rows chosen by k-means++, at an array `init`, or with `warm_start` where the last fit left
    them. (From random memberships they all fall onto the mean when there are many features.) The fit ends when
    no centre moves by more than `tol` standard deviations of the data.

    Fitted: `cluster_centers_`, `labels_`, `memberships_` (rows × clusters), `objective_` and `n_iter_`.

    >>> model = FuzzyCMeans(2, init=[[0], [10]]).fit([[0], [1], [9], [10]])
    >>> model.predict_proba([[5], [0.5]]).round(2)
    array([[0.5, 0.5],
           [1. , 0. ]])
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float = 2.0,
        init: Any = "k-means++",
        max_iter: int = 300,
        tol: float = 1e-4,
        warm_start: bool = False,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.m = m
        self.init = init
        self.max_iter = max_iter
        self.tol = tol
        self.warm_start = warm_start
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        check_parameters(self, _RULES)
        is_warm = self.warm_start and hasattr(self, "cluster_centers_")
        X = checked_points(self, X, reset=not is_warm)
        if len(X) < self.n_clusters:
            raise ValueError(f"n_samples={len(X)} is too few for n_clusters={self.n_clusters}.")
        centres, reach = self._start(X, is_warm), self.tol**2 * X.var(axis=0).mean()
        rounds, shift = 0, np.inf
        while rounds < self.max_iter and shift > reach:
            moved, objective = self._step(X, centres)
            rounds, shift, centres = rounds + 1, ((moved - centres) ** 2).sum(axis=1).max(), moved
        self.cluster_centers_, self.labels_ = centres, nearest_centres(X, centres)[0]
        self.n_iter_, self.objective_ = rounds, objective
        self._rows, self._power = X.copy(), 1 / (self.m - 1)
        return self

    @property
    def memberships_(self) -> np.ndarray:
        """Worked out on request: with many clusters they are far larger than the rows."""
        return _all_memberships(self._rows, self.cluster_centers_.T.copy(), self._power)

    def predict(self, X: Any) -> np.ndarray:
        return nearest_centres(checked_points(self, X, reset=False), self.cluster_centers_)[0]

    def predict_proba(self, X: Any) -> np.ndarray:
        """The memberships of any rows."""
        return _all_memberships(checked_points(self, X, reset=False), self.cluster_centers_.T.copy(), self._power)

    def _start(self, X: np.ndarray, is_warm: bool) -> np.ndarray:
        if is_warm and len(self.cluster_centers_) == self.n_clusters:
            return self.cluster_centers_
        if isinstance(self.init, str):
            return X[spread_seeds(X, check_random_state(self.random_state).random_sample(self.n_clusters))]
        centres = check_array(self.init, dtype=np.float64)
        if centres.shape != (self.n_clusters, X.shape[1]):
            raise ValueError(f"init has shape {centres.shape}, but needs {(self.n_clusters, X.shape[1])}.")
        return centres

    def _step(self, X: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
        """The next centres, and the objective at these."""
        columns, pieces = centres.T.copy(), np.array_split(X, _PIECES)
        pulls, masses = np.zeros((_PIECES, *columns.shape)), np.zeros((_PIECES, len(centres)))
        objectives = np.zeros(_PIECES)

        def add_up(piece: int) -> None:
            objectives[piece] = _pull(pieces[piece], columns, float(self.m), pulls[piece], masses[piece])

        Workers(thread_count(None) if len(X) * centres.size > 1e6 else 1).each(add_up, range(_PIECES))
        mass = masses.sum(axis=0)[:, None]
        return np.divide(pulls.sum(axis=0).T, mass, out=centres.copy(), where=mass > 0), float(objectives.sum())


@jit_sums
def _memberships(distances: np.ndarray, power: float, out: np.ndarray) -> None:
    """From squared distances. A row on one or more centres belongs to those alone."""
    least, total = max(distances[least_at(distances)], 1e-300), 0.0
    for at in range(np.uintp(len(out))):
        out[at] = least / max(distances[at], least)
    if power != 1:
        for at in range(len(out)):
            out[at] **= power
    for at in range(np.uintp(len(out))):
        total += out[at]
    for at in range(np.uintp(len(out))):
        out[at] *= 1 / total


@jit
def _all_memberships(X: np.ndarray, columns: np.ndarray, power: float) -> np.ndarray:
    memberships, distances = np.empty((len(X), columns.shape[1])), np.empty(columns.shape[1])
    for row in range(len(X)):
        squared_distances(X[row], columns, distances)
        _memberships(distances, power, memberships[row])
    return memberships


@jit_sums
def _add_pull(
    point: np.ndarray, distances: np.ndarray, weights: np.ndarray, m: float, pulls: np.ndarray, masses: np.ndarray
) -> float:
    objective = 0.0
    if m != 2:
        for at in range(len(weights)):
            weights[at] **= m / 2
    for at in range(np.uintp(len(weights))):
        weights[at] *= weights[at]
        masses[at] += weights[at]
        objective += weights[at] * distances[at]
    for feature, value in enumerate(point):
        for at in range(np.uintp(len(weights))):
            pulls[feature, at] += weights[at] * value
    return objective


@jit
def _pull(X: np.ndarray, columns: np.ndarray, m: float, pulls: np.ndarray, masses: np.ndarray) -> float:
    distances, weights, objective = np.empty(len(masses)), np.empty(len(masses)), 0.0
    for row in range(len(X)):
        squared_distances(X[row], columns, distances)
        _memberships(distances, 1 / (m - 1), weights)
        objective += _add_pull(X[row], distances, weights, m, pulls, masses)
    return objective
