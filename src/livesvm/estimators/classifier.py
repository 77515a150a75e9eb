"""What the classifiers share: one-against-one votes, probabilities, and classes that are declared before they come."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils.metaestimators import available_if

from livesvm._undo import Undo
from livesvm.estimators.checks import checked_labels
from livesvm.estimators.exact import IncrementalSVM
from livesvm.machine.declared import Declared
from livesvm.machine.machine import Machine
from livesvm.machine.platt import couple
from livesvm.machine.votes import vote


def _wants_probabilities(model: "IncrementalClassifier") -> bool:
    if not model.probability:
        raise AttributeError("There are no probabilities unless probability=True.")
    return True


class IncrementalClassifier(ClassifierMixin, IncrementalSVM):
    class_weight: dict[Any, float] | str | None
    decision_function_shape: str
    break_ties: bool
    probability = False  # pickles of 0.1 have neither this nor `_declared`
    _declared: np.ndarray | None = None
    _private_state = (*IncrementalSVM._private_state, "_declared")

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None, classes: Any = None) -> Self:
        """Learn more rows. One whose id is held replaces that row.

        `classes` is not needed. Each label in it has a column of scores from now on, whether or not rows have it.
        """
        fresh = not self.__sklearn_is_fitted__()
        with self._changing() as call:
            self._learn(X, y, sample_weight, ids, call, fresh)
            if classes is not None:
                self._declare(classes)
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Of shape (rows,) for two classes; else (rows, classes), or (rows, pairs) with "ovo"."""
        count = len(self.classes_)
        if count == 1:
            raise ValueError(
                f"There is no decision function while only one class, {self.classes_.tolist()[0]!r}, is held. "
                "Pass `classes` to partial_fit."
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
        votes = (vote(chunk, len(classes), bool(self.break_ties)) for chunk in self._decisions(X))
        return classes[np.concatenate([chunk.argmax(axis=1) for chunk in votes])]

    @available_if(_wants_probabilities)
    def predict_proba(self, X: Any) -> np.ndarray:
        """Of shape (rows, classes). The likeliest class need not be the one that `predict` gives."""
        machine = self._require_rows()
        if len(machine.problems.calibrations) != len(machine.problems):
            raise NotFittedError(
                "predict_proba is not available when fitted with probability=False. "
                "The change takes effect at the next fit, partial_fit or forget."
            )
        if "sigmoids" not in self._derived:
            sigmoids = [machine.problems.calibrations[key].sigmoid for key in machine.problems]
            self._derived["sigmoids"] = np.array(sigmoids).reshape(-1, 2).T
        slopes, offsets = self._derived["sigmoids"]
        chances = [couple(chunk * slopes + offsets, len(machine.classes)) for chunk in super()._decisions(X)]
        declared = self._absent_classes()
        return np.concatenate(chances) if declared is None else declared.by_class(np.concatenate(chances))

    @available_if(_wants_probabilities)
    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`: −∞ for a declared class that no row has."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    @property
    def classes_(self) -> np.ndarray:
        """The labels that have weight among the rows, and any that were declared, sorted."""
        machine = self._fitted()
        held = machine.ledger.labels[machine.classes]
        if self._declared is None:
            return held
        return np.union1d(held, self._declared) if len(held) else self._declared.copy()

    @property
    def class_weight_(self) -> np.ndarray:
        machine = self._fitted()
        formulation: Any = self._formulation()
        labels = np.union1d(machine.ledger.labels, self.classes_)
        totals = machine.ledger.relabelled(labels).totals
        return formulation.class_weights(labels, totals)[labels.searchsorted(self.classes_)]

    @property
    def n_support_(self) -> np.ndarray:
        declared = self._absent_classes()
        return super().n_support_ if declared is None else declared.by_class(super().n_support_)

    @property
    def n_iter_(self) -> np.ndarray:
        """For each pair of classes held, the solver's steps in the latest call that concerned it."""
        return np.array([problem.steps for problem in self._fitted().problems.values()], np.int32)

    @property
    def _sign(self) -> float:
        return -1.0 if len(self.classes_) == 2 else 1.0

    def _has_probabilities(self) -> bool:
        return bool(self.probability)

    def _declare(self, classes: Any) -> None:
        classes = np.asarray(classes)
        if classes.ndim != 1 or len(classes) == 0:
            raise ValueError(f"classes must be a list of labels, but has the shape {classes.shape}.")
        classes = np.unique(checked_labels(classes, len(classes), self._known_labels()))
        self._declared = classes if self._declared is None else np.union1d(self._declared, classes)

    def _known_labels(self) -> np.ndarray:
        return self._machine.ledger.labels if self._declared is None else self._declared

    def _absent_classes(self) -> Declared | None:
        """None unless some declared class has no rows."""
        if self._declared is None:
            return None
        if "declared" not in self._derived:
            machine, classes = self._machine, self.classes_
            places = classes.searchsorted(machine.ledger.labels[machine.classes])
            self._derived["declared"] = Declared(places, len(classes)) if len(places) < len(classes) else None
        return self._derived["declared"]

    def _decisions(self, X: Any) -> Iterator[np.ndarray]:
        decisions = super()._decisions(X)
        declared = self._absent_classes()
        return decisions if declared is None else map(declared.by_pair, decisions)

    def _dual_coefs(self) -> np.ndarray:
        declared = self._absent_classes()
        return super()._dual_coefs() if declared is None else declared.dual_coefs(self._solved().coefs)

    def _intercepts(self) -> np.ndarray:
        declared = self._absent_classes()
        return super()._intercepts() if declared is None else declared.by_pair(super()._intercepts())

    def _to_outputs(self, factors: np.ndarray | float) -> sparse.csr_matrix:
        declared = self._absent_classes()
        return super()._to_outputs(factors) if declared is None else declared.placing() @ super()._to_outputs(factors)

    def _first_labels(self) -> np.ndarray:
        self._declared = None
        return np.zeros(0)

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return self._machine.number_labels(checked_labels(y, count, self._known_labels()), undo), np.zeros(count)

    def _targets_of(self, slots: np.ndarray) -> np.ndarray:
        return self._machine.ledger.labels[self._machine.store.label[slots]]

    def _check_fit(self, machine: Machine) -> None:
        super()._check_fit(machine)
        if not machine.classes:
            raise ValueError("Every class has a weight of zero, so there is nothing to learn from.")
        if isinstance(self.class_weight, dict):
            labels = set(machine.ledger.labels.tolist())
            # Either alone is normal: a class may come later, or have the default weight. Both suggest a slip.
            if (unknown := self.class_weight.keys() - labels) and (missed := labels - self.class_weight.keys()):
                raise ValueError(
                    f"class_weight names {list(unknown)}, which y lacks, and omits the classes {sorted(missed)}."
                )

    def _require_rows(self) -> Machine:
        if not self._fitted().classes:
            raise NotFittedError(f"This {type(self).__name__} holds no rows with weight. Call partial_fit first.")
        return self._machine

    def _state(self) -> dict[str, Any]:
        return super()._state() | ({} if self._declared is None else {"declared_classes": self._declared})

    def _restore(self, state: dict[str, Any]) -> None:
        super()._restore(state)
        self._declared = state.get("declared_classes")
