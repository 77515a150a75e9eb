"""How classification, regression and one-class learning each become the solver's one problem."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from livesvm.solver.context import Constraints
from livesvm.solver.problem import Problem
from livesvm.store.totals import Ledger, Totals

Key = tuple[int, ...]  # the numbers of the classes whose rows make up a problem
Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # t, lower, upper
ASIDE = -1
_SMALL_CLUSTER = 20  # rows; up to here, all of them stand for their cluster
HARD_MARGIN = 1e30  # stands for C = ∞, since bounds are added up and scaled


class Formulation:
    """The defaults suit a machine with no classes, whose rows all carry the number 0."""

    task: str
    epsilon = 0.0
    has_labels = False

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        """For each class, the bound on a row of weight 1."""
        raise NotImplementedError

    def classes(self, labels: np.ndarray, held: Totals, costs: np.ndarray) -> np.ndarray:
        """Which classes take part."""
        return (held.by_class > 0) & (costs > 0)

    def keys(self, classes: list[int]) -> list[Key]:
        return [(number,) for number in classes]

    def kinds(self, labels: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A number for each row, such that only rows with the same number may be merged."""
        return label

    def slack(self, targets: np.ndarray, errors: np.ndarray, problem: Problem) -> np.ndarray:
        """How far rows with t − f(x) = `errors` are beyond the margin. Below zero they violate it."""
        raise NotImplementedError

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        raise NotImplementedError

    def constraints(self, key: Key, ledger: Ledger) -> Constraints:
        return self._same_for_all

    @cached_property
    def _same_for_all(self) -> Constraints:
        return Constraints(self.epsilon)


@dataclass
class Classification(Formulation):
    """One problem for each pair of classes, in which the first class is positive."""

    C: float
    class_weight: dict[Any, float] | str | None
    task = "classification"
    has_labels = True

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        return self.C * self.class_weights(labels, totals)

    def class_weights(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        if isinstance(self.class_weight, dict):
            return np.array([self.class_weight.get(label, 1.0) for label in labels.tolist()], np.float64)
        weights = np.ones(len(labels))
        if self.class_weight == "balanced":
            present = totals.by_class > 0
            weights[present] = totals.weight / (present.sum() * totals.by_class[present])
        return weights

    def keys(self, classes: list[int]) -> list[Key]:
        return list(combinations(classes, 2))

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        positive = label == key[0]
        upper = bound * positive
        return 2.0 * positive - 1.0, upper - bound, upper

    def slack(self, targets: np.ndarray, errors: np.ndarray, problem: Problem) -> np.ndarray:
        return (problem.epsilon - targets * errors) / problem.margin


class NuClassification(Classification):
    """Each row's bound is its weight, as in LIBSVM, where the classes' weights play no part."""

    def __init__(self, nu: float) -> None:
        super().__init__(1.0, None)
        self.nu = nu

    def constraints(self, key: Key, ledger: Ledger) -> Constraints:
        discarded = ledger.discarded.by_class
        return Constraints(nu=self.nu, unheld_bounds=float(discarded[key[0]] + discarded[key[1]]), has_margin=True)


@dataclass
class Regression(Formulation):
    C: float
    epsilon: float = 0.0
    task = "regression"

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        return np.full(len(labels), self.C)

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        return target, -bound, bound

    def slack(self, targets: np.ndarray, errors: np.ndarray, problem: Problem) -> np.ndarray:
        return (problem.epsilon - np.abs(errors)) / (problem.epsilon or 1.0)


class NuRegression(Regression):
    def __init__(self, C: float, nu: float) -> None:
        super().__init__(C)
        self.nu = nu

    def constraints(self, key: Key, ledger: Ledger) -> Constraints:
        return Constraints(nu=self.nu, unheld_bounds=self.C * ledger.discarded.weight)


@dataclass
class RegressionByCluster(Regression):
    """Clusters stand where classes do, and each large one has a problem. Rows set aside have the label `ASIDE`."""

    has_labels = True

    def classes(self, labels: np.ndarray, held: Totals, costs: np.ndarray) -> np.ndarray:
        return (held.by_class > _SMALL_CLUSTER) & (labels != ASIDE)

    def kinds(self, labels: np.ndarray, label: np.ndarray) -> np.ndarray:
        return (labels == ASIDE)[label].astype(np.int64)


@dataclass
class OneClass(Formulation):
    nu: float
    task = "one-class"

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        return np.ones(1)

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        return np.zeros(len(bound)), np.zeros(len(bound)), bound

    def slack(self, targets: np.ndarray, errors: np.ndarray, problem: Problem) -> np.ndarray:
        return -errors / (abs(problem.intercept) or 1.0)

    def constraints(self, key: Key, ledger: Ledger) -> Constraints:
        return Constraints(total=self.nu * ledger.totals.weight)
