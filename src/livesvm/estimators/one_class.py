"""Incremental one-class SVM, for novelty detection."""

from typing import Any, Self

import numpy as np
from sklearn.base import OutlierMixin

from livesvm.estimators.exact import IncrementalSVM
from livesvm.estimators.fitted import KernelParameter
from livesvm.machine.formulations import OneClass
from livesvm.retention import Policy


class IncrementalOneClassSVM(OutlierMixin, IncrementalSVM):
    """scikit-learn's `OneClassSVM`, with `partial_fit`, `forget` and `save`. docs/reference.md lists the differences.

    >>> model = IncrementalOneClassSVM(gamma=0.1).fit([[0], [1], [2], [3]])
    >>> model.predict([[1.5], [21.5]])
    array([ 1, -1])
    >>> model.partial_fit([[20], [21], [22], [23]]).predict([[21.5]])
    array([1])
    """

    def __init__(
        self,
        *,
        kernel: KernelParameter = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        tol: float = 1e-3,
        nu: float = 0.5,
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
        self.nu = nu

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Start again from these rows. `y` is ignored."""
        return super().fit(X, y, sample_weight, ids=ids)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Learn more rows. One whose id is held replaces that row. `y` is ignored."""
        return super().partial_fit(X, y, sample_weight, ids=ids)

    def decision_function(self, X: Any) -> np.ndarray:
        """Positive for inliers, negative for outliers."""
        return self._decision_values(X)[:, 0]

    def score_samples(self, X: Any) -> np.ndarray:
        return self.decision_function(X) + self.offset_

    def predict(self, X: Any) -> np.ndarray:
        """+1 for inliers, −1 for outliers."""
        return np.where(self.decision_function(X) >= 0, 1, -1)

    @property
    def offset_(self) -> np.ndarray:
        return -self.intercept_

    def _formulation(self) -> OneClass:
        return OneClass(float(self.nu))
