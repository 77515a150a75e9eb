"""Incremental ν-support vector classification."""

from collections.abc import Iterator
from typing import Any

from livesvm.estimators.classifier import IncrementalClassifier
from livesvm.estimators.fitted import KernelParameter
from livesvm.machine.formulations import NuClassification
from livesvm.machine.machine import Machine
from livesvm.retention import Policy

_ROUNDING = 1e-12  # of ν


class IncrementalNuSVC(IncrementalClassifier):
    """scikit-learn's `NuSVC`, with `partial_fit`, `forget` and `save`. docs/reference.md lists the differences.

    `nu` is at most the share of rows that are support vectors, and at least the share inside the margin.

    >>> model = IncrementalNuSVC(nu=0.5).fit([[0], [1], [4], [5]], ["cold", "cold", "warm", "warm"])
    >>> model.partial_fit([[8], [9]], ["hot", "hot"]).predict([[8.5]])
    array(['hot'], dtype='<U4')
    """

    _advice = "nu may be less than the share of rows in which the classes overlap: raise it, or scale the features."

    def __init__(
        self,
        *,
        nu: float = 0.5,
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
        self.nu = nu
        self.probability = probability
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    @property
    def fit_status_(self) -> int:
        """1 if `tol` was not reached, or `nu` is infeasible for the rows held."""
        return super().fit_status_ or int(self._infeasibility() is not None)

    def _formulation(self) -> NuClassification:
        return NuClassification(float(self.nu))

    def _check_fit(self, machine: Machine) -> None:
        super()._check_fit(machine)
        if fault := self._infeasibility():
            raise ValueError(fault)

    def _cautions(self) -> Iterator[str]:
        if self.class_weight is not None:
            yield "As in LIBSVM, class_weight has no effect with nu. Use sample_weight."
        if self._infeasibility():
            # A stream must get past a class's first rows, and forgetting must never be refused.
            yield "nu is infeasible for the rows held, so pairs with too small a class use the largest that is not."

    def _infeasibility(self) -> str | None:
        machine = self._machine
        if len(machine.classes) < 2:
            return None
        weights = machine.ledger.totals.by_class[machine.classes]
        most = 2 * weights.min() / (weights.min() + weights.max())
        if self.nu <= most + _ROUNDING:
            return None
        smallest = machine.ledger.labels[machine.classes].tolist()[weights.argmin()]
        return (
            f"The specified nu is infeasible: the class {smallest!r} has so few rows that it can be at most {most:.3g}."
        )
