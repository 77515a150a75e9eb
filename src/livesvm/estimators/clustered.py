"""Clustered incremental regression (Wang Ling, Mu Zhichun and Guo Hui, 2007). docs/methods.md lists our repairs."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import ConvergenceWarning

from livesvm._rules import POSITIVE, Rule, check_parameters, is_whole, one_of, optional
from livesvm._undo import Undo
from livesvm.cluster import NeighborGraphClustering
from livesvm.estimators.base import LiveModel
from livesvm.estimators.checks import RULES, checked_numbers, checked_X
from livesvm.kernels.kernel import OVERFLOW
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.precision import DOUBLE
from livesvm.kernels.rows import rows_of
from livesvm.local.clusters import Clusters
from livesvm.local.fits import Fits, Recipe, fit_locally
from livesvm.machine.call import Call
from livesvm.machine.formulations import ASIDE, RegressionByCluster
from livesvm.retention import Policy
from livesvm.store import Batch

_NEAREST_WEIGHT = 0.05  # standard deviations: a nearer row, or a duplicate, weighs no more
_CHUNK = 2048
_RULES: dict[str, Rule] = RULES | {
    "kernel": one_of(*KINDS),
    "C": POSITIVE,
    "clusterer": optional((lambda value: hasattr(value, "fit_predict"), "a scikit-learn clusterer")),
    "a": POSITIVE,
    "delta": POSITIVE,
    "n_neighbors": (lambda value: is_whole(value) and 1 <= value <= 2000, "a whole number from 1 to 2000"),
    "half_life": optional(POSITIVE),
    "noise_threshold": optional(POSITIVE),
}


class Explanation(NamedTuple):
    """One prediction, and the past rows behind it, nearest first. Those with a coefficient are its support vectors."""

    prediction: float
    cluster: int
    ids: np.ndarray
    weights: np.ndarray
    coefficients: np.ndarray


class ClusteredSVR(RegressorMixin, LiveModel):
    """For each row, a small SVR on the most similar history, weighted by the inverse of distance.

    `fit` clusters the rows, by default with `NeighborGraphClustering(a)`. Each cluster keeps an SVR, whose support
    vectors stand for it. A later row joins its nearest member's cluster, or opens one if every member and centre
    is over `delta` standard deviations away. A prediction uses the `n_neighbors` nearest rows that stand for the
    nearest clusters, whose weights halve every `half_life` rows. A label more than `noise_threshold` typical
    deviations from its neighbours' is set aside, in `noise_ids_`, until other rows bear it out.

    >>> X = np.linspace(0, 6, 50)[:, None]
    >>> model = ClusteredSVR(C=10, epsilon=0.01).fit(X, np.sin(X[:, 0]))
    >>> model.predict([[1.57]]).round(1), model.explain([[1.57]])[0].cluster
    (array([1.]), 0)
    """

    _rules = _RULES
    _private_state = (*LiveModel._private_state, "_clusters")

    def __init__(
        self,
        *,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
        epsilon: float = 0.1,
        clusterer: Any = None,
        a: float = 2.0,
        delta: float = 3.0,
        n_neighbors: int = 100,
        half_life: float | None = None,
        noise_threshold: float | None = 5.0,
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        retention: Policy | None = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, retention, n_jobs)
        self.C = C
        self.epsilon = epsilon
        self.clusterer = clusterer
        self.a = a
        self.delta = delta
        self.n_neighbors = n_neighbors
        self.half_life = half_life
        self.noise_threshold = noise_threshold

    def fit(self, X: Any, y: Any, *, ids: Any = None) -> Self:  # type: ignore[override]
        """Start again from these rows, oldest first."""
        return super().fit(X, y, ids=ids)

    def partial_fit(self, X: Any, y: Any, *, ids: Any = None) -> Self:  # type: ignore[override]
        """Learn more rows. One whose id is held replaces that row."""
        return super().partial_fit(X, y, ids=ids)

    def predict(self, X: Any) -> np.ndarray:
        return np.concatenate([fits.prediction for fits in self._fits(X)])

    def explain(self, X: Any) -> list[Explanation]:
        machine = self._fitted()
        return [
            Explanation(
                float(prediction),
                int(machine.ledger.labels[cluster]),
                machine.store.ids(slots[used]),
                weights[used],
                coefs[used],
            )
            for fits in self._fits(X)
            for prediction, _, cluster, slots, weights, coefs in zip(*fits, strict=True)
            for used in [slots >= 0]
        ]

    @property
    def labels_(self) -> np.ndarray:
        """The cluster of each row held, and −1 for those set aside."""
        machine = self._fitted()
        return machine.ledger.labels[machine.store.label[machine.store.held()]]

    @property
    def n_clusters_(self) -> int:
        return len(np.setdiff1d(self.labels_, [ASIDE]))

    @property
    def noise_ids_(self) -> np.ndarray:
        """Rows whose labels are set aside as gross errors. They are in no prediction."""
        return self.ids_[self.labels_ == ASIDE]

    @property
    def n_iter_(self) -> int:
        """Solver steps in the clusters' latest solves. Local fits, which come at prediction, count as one."""
        return 1 + super().n_iter_

    def _formulation(self) -> RegressionByCluster:
        return RegressionByCluster(float(self.C), float(self.epsilon))

    def _first_labels(self) -> np.ndarray:
        self._clusters = Clusters()
        return np.array([ASIDE])

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        targets, machine = checked_numbers(y, "y", count), self._machine
        if len(machine.ledger.labels) == 0:
            machine.number_labels(np.array([ASIDE]), undo)
        return np.zeros(count, np.int64), targets  # `_put` gives the real labels

    def _put(self, batch: Batch, call: Call) -> None:
        clusterer = NeighborGraphClustering(self.a) if self.clusterer is None else self.clusterer
        slots = self._machine.put(batch, call)
        self._clusters.assign(self._machine, slots, call, clusterer, self.delta, self.noise_threshold)

    def _fits(self, X: Any) -> Iterator[Fits]:
        machine = self._require_rows()
        check_parameters(self, _RULES)
        X = checked_X(self, X, reset=False)
        if "history" not in self._derived:
            self._derived["history"] = self._clusters.history(machine)
        history, workers = self._derived["history"], self._workers()
        recipe = Recipe(
            machine.kernel.form,
            float(self.C),
            float(self.epsilon),
            machine.tol,
            1000 * int(self.n_neighbors) if self.max_iter == -1 else int(self.max_iter),
            _NEAREST_WEIGHT * (self._clusters.unit or 1.0),
            float(self.half_life or np.inf),
        )
        for start in range(0, len(X), _CHUNK):
            count = min(_CHUNK, len(X) - start)
            queries, shape = rows_of(X[start : start + count]), (count, self.n_neighbors)
            fits = Fits(
                np.empty(count),
                np.zeros(count),
                np.empty(count, np.int64),
                np.full(shape, -1),
                np.empty(shape),
                np.zeros(shape),
            )
            workers.split(
                lambda part: fit_locally(queries, np.arange(count)[part], history, recipe, DOUBLE.no_sink, fits),  # noqa: B023
                count,
                10 * machine.store.size * X.shape[1] + 400 * self.n_neighbors**2,
            )
            if not np.isfinite(fits.prediction).all():
                raise ValueError(OVERFLOW)
            if (gap := fits.gap.max()) > 2 * machine.tol:
                warnings.warn(
                    f"A local fit stopped at a KKT gap of {gap:.3g}. Scale the features.", ConvergenceWarning, 3
                )
            yield fits

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"clusters": self._clusters.state()}

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._clusters = Clusters.from_state(state["clusters"])
