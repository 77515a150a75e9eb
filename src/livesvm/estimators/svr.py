"""Incremental ε-support vector regression."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from livesvm._undo import Undo
from livesvm.estimators.checks import checked_numbers
from livesvm.estimators.exact import IncrementalSVM
from livesvm.machine.formulations import Regression
from livesvm.retention import Policy


class IncrementalSVR(RegressorMixin, IncrementalSVM):
    """scikit-learn's `SVR`, with `partial_fit`, `forget` and `save`. docs/reference.md lists the differences.

    >>> model = IncrementalSVR(kernel="linear", C=100, epsilon=0).fit([[0], [1]], [0, 2], ids=["a", "b"])
    >>> model.predict([[2]]).round(2)
    array([4.])
    >>> model.partial_fit([[1]], [3], ids=["b"]).predict([[2]]).round(2)  # a corrected label
    array([6.])
    """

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
        shrinking: bool = True,
        cache_size: float = 200,
        verbose: bool | int = False,
        max_iter: int = -1,
        retention: Policy | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, retention, n_jobs)
        self.device = device
        self.C = C
        self.epsilon = epsilon

    def predict(self, X: Any) -> np.ndarray:
        return self._decision_values(X)[:, 0]

    def _formulation(self) -> Regression:
        return Regression(float(self.C), float(self.epsilon))

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(count, np.int64), checked_numbers(y, "y", count)
