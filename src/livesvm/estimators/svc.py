"""Incremental support vector classification."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from livesvm._undo import Undo
from livesvm.estimators.checks import checked_labels, checked_X
from livesvm.estimators.exact import IncrementalSVM
from livesvm.machine.formulations import Classification
from livesvm.machine.machine import Machine
from livesvm.machine.votes import vote
from livesvm.retention import Policy


class IncrementalSVC(ClassifierMixin, IncrementalSVM):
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
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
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
        self.class_weight = class_weight
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None, classes: Any = None) -> Self:
        """Learn more rows. One whose id is held replaces that row. `classes` is not needed, and is ignored."""
        return super().partial_fit(X, y, sample_weight, ids=ids)

    def decision_function(self, X: Any) -> np.ndarray:
        """Of shape (rows,) for two classes; else (rows, classes), or (rows, pairs) with "ovo"."""
        count = len(self._fitted().classes)
        if count == 1:
            raise ValueError(
                f"There is no decision function while only one class, {self.classes_.tolist()[0]!r}, is held."
            )
        if count == 2:
            return -self._decision_values(X)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._decision_values(X)
        return np.concatenate([vote(chunk, count, True) for chunk in self._decisions(X)])

    def pair_decisions(self, X: Any) -> np.ndarray:
        """A column for each pair of classes, positive for its first class, however many classes there are."""
        return self._decision_values(X)

    def predict(self, X: Any) -> np.ndarray:
        classes = self.classes_
        if self.break_ties and self.decision_function_shape == "ovo":
            raise ValueError("break_ties must be False when decision_function_shape is 'ovo'.")
        if len(classes) == 0:
            raise NotFittedError("This IncrementalSVC holds no rows with weight. Call partial_fit first.")
        if len(classes) == 1:
            return classes.repeat(checked_X(self, X, reset=False).shape[0])
        votes = (vote(chunk, len(classes), bool(self.break_ties)) for chunk in self._decisions(X))
        return classes[np.concatenate([chunk.argmax(axis=1) for chunk in votes])]

    @property
    def classes_(self) -> np.ndarray:
        """The labels that have weight among the rows, sorted."""
        machine = self._fitted()
        return machine.ledger.labels[machine.classes]

    @property
    def class_weight_(self) -> np.ndarray:
        machine = self._fitted()
        return self._formulation().class_weights(machine.ledger.labels, machine.ledger.totals)[machine.classes]

    @property
    def n_iter_(self) -> np.ndarray:
        """For each pair of classes, the solver's steps in the latest call that concerned it."""
        return np.array([problem.steps for problem in self._fitted().problems.values()], np.int32)

    @property
    def _sign(self) -> float:
        return -1.0 if len(self._machine.classes) == 2 else 1.0

    def _formulation(self) -> Classification:
        return Classification(float(self.C), self.class_weight)

    def _first_labels(self) -> np.ndarray:
        return np.zeros(0)

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return self._machine.number_labels(checked_labels(y, count, self._machine.ledger.labels), undo), np.zeros(count)

    def _targets_of(self, slots: np.ndarray) -> np.ndarray:
        return self._machine.ledger.labels[self._machine.store.label[slots]]

    def _check_fit(self, machine: Machine) -> None:
        if not machine.classes:
            raise ValueError("Every row or class has a weight of zero, so there is nothing to learn from.")
        if isinstance(self.class_weight, dict):
            labels = set(machine.ledger.labels.tolist())
            # Either alone is normal: a class may come later, or have the default weight. Both suggest a slip.
            if (unknown := self.class_weight.keys() - labels) and (missed := labels - self.class_weight.keys()):
                raise ValueError(
                    f"class_weight names {list(unknown)}, which y lacks, and omits the classes {sorted(missed)}."
                )
