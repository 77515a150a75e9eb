"""How classification, regression and one-class learning each become the solver's one problem."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from livesvm.store.totals import Totals

Key = tuple[int, ...]  # the numbers of the classes whose rows make up a problem
Terms = tuple[np.ndarray, np.ndarray, np.ndarray]  # t, lower, upper


class Formulation:
    """The defaults suit a machine with no classes, whose rows all carry the number 0."""

    task: str
    epsilon = 0.0

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        """For each class, the bound on a row of weight 1."""
        raise NotImplementedError

    def keys(self, classes: list[int]) -> list[Key]:
        return [(0,)] if classes else []

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        raise NotImplementedError

    def total(self, totals: Totals) -> float:
        """Σβ."""
        return 0.0


@dataclass
class Classification(Formulation):
    """One problem for each pair of classes, in which the first class is positive."""

    C: float
    class_weight: dict[Any, float] | str | None
    task = "classification"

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


@dataclass
class Regression(Formulation):
    C: float
    epsilon: float = 0.0
    task = "regression"

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        return np.array([self.C], np.float64)

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        return target, -bound, bound


@dataclass
class OneClass(Formulation):
    nu: float
    task = "one-class"

    def costs(self, labels: np.ndarray, totals: Totals) -> np.ndarray:
        return np.ones(1)

    def terms(self, key: Key, label: np.ndarray, target: np.ndarray, bound: np.ndarray) -> Terms:
        return np.zeros(len(bound)), np.zeros(len(bound)), bound

    def total(self, totals: Totals) -> float:
        return self.nu * totals.weight
