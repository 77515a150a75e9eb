"""Incremental C-support vector classification."""

from typing import Any

from livesvm.estimators.classifier import IncrementalClassifier
from livesvm.estimators.fitted import KernelParameter
from livesvm.machine.formulations import HARD_MARGIN, Classification
from livesvm.retention import Policy


class IncrementalSVC(IncrementalClassifier):
    """scikit-learn's `SVC`, with `partial_fit`, `forget` and `save`. docs/reference.md lists the differences.

    >>> model = IncrementalSVC(gamma=1).fit([[0], [1]], ["cold", "warm"])
    >>> model.partial_fit([[2]], ["hot"]).predict([[2.1]])
    array(['hot'], dtype='<U4')
    >>> model.forget([2]).predict([[2.1]])
    array(['warm'], dtype='<U4')
    """

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: KernelParameter = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 200,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool | int = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
        retention: Policy | None = None,
        n_jobs: int | None = None,
        device: str = "cpu",
    ) -> None:
        super().__init__(kernel, degree, gamma, coef0, tol, shrinking, cache_size, verbose, max_iter, retention, n_jobs)
        self.device = device
        self.C = C
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def _formulation(self) -> Classification:
        return Classification(min(float(self.C), HARD_MARGIN), self.class_weight)
