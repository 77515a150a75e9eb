"""Incremental support vector regression, with a given ε or a given ν."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin

from livesvm._undo import Undo
from livesvm.estimators.checks import checked_numbers
from livesvm.estimators.exact import IncrementalSVM
from livesvm.estimators.fitted import KernelParameter
from livesvm.machine.formulations import HARD_MARGIN, NuRegression, Regression
from livesvm.retention import Policy


class IncrementalRegressor(RegressorMixin, IncrementalSVM):
    def predict(self, X: Any) -> np.ndarray:
        return self._decision_values(X)[:, 0]

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(count, np.int64), checked_numbers(y, "y", count)


class IncrementalSVR(IncrementalRegressor):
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
        kernel: KernelParameter = "rbf",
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

    def _formulation(self) -> Regression:
        return Regression(min(float(self.C), HARD_MARGIN), float(self.epsilon))


class IncrementalNuSVR(IncrementalRegressor):
    """scikit-learn's `NuSVR`, with `partial_fit`, `forget` and `save`. docs/reference.md lists the differences.

    The tube's half-width, `epsilon_`, is found so that about the share `nu` of the rows lie outside it.

    >>> model = IncrementalNuSVR(kernel="linear", C=100).fit([[0], [1], [2]], [0, 2, 4])
    >>> model.partial_fit([[3]], [6]).predict([[4]]).round(2)
    array([8.])
    """

    def __init__(
        self,
        *,
        nu: float = 0.5,
        kernel: KernelParameter = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        C: float = 1.0,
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
        self.nu = nu

    @property
    def epsilon_(self) -> float:
        return next(iter(self._require_rows().problems.values())).epsilon

    def _formulation(self) -> NuRegression:
        return NuRegression(min(float(self.C), HARD_MARGIN), float(self.nu))
