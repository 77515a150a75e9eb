"""What the three incremental estimators share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.utils import Tags

from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.estimators.checks import check_parameters, checked_weights, checked_X
from livesvm.kernels.kernel import LinearExpansion
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.formulations import Formulation
from livesvm.machine.machine import Machine
from livesvm.machine.solution import Solution
from livesvm.modelfile import Saveable
from livesvm.store import Batch, Store
from livesvm.store.ids import checked_ids


class IncrementalSVM(Saveable, BaseEstimator):
    """A model that equals a fresh fit on the rows it holds, after any sequence of calls."""

    def __init__(
        self,
        kernel: str,
        degree: int,
        gamma: float | str,
        coef0: float,
        tol: float,
        shrinking: bool,
        cache_size: float,
        verbose: bool | int,
        max_iter: int,
        n_jobs: int | None,
    ) -> None:
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.tol = tol
        self.shrinking = shrinking
        self.cache_size = cache_size
        self.verbose = verbose
        self.max_iter = max_iter
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Start again from these rows.

        `ids` names the rows, with integers or strings, so that they can be corrected later.
        Without it they are numbered from 0 in order of arrival.
        """
        with self._changing() as call:
            self._learn(X, y, sample_weight, ids, call, fresh=True)
            self._check_fit(self._machine)
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, ids: Any = None) -> Self:
        """Learn more rows. One whose id is held replaces that row. Changed parameters take effect."""
        with self._changing() as call:
            self._learn(X, y, sample_weight, ids, call, fresh=not self.__sklearn_is_fitted__())
        return self

    def forget(self, ids: Any) -> Self:
        """Remove rows, as if they had never been seen. An id that is not held is a KeyError."""
        machine = self._fitted()
        with self._changing() as call:
            machine.drop(machine.store.require(checked_ids(ids)), call)
            machine.settle(call)
        return self

    @property
    def ids_(self) -> np.ndarray:
        """The ids of the rows held, oldest first."""
        store = self._fitted().store
        return store.ids(store.held())

    @property
    def gamma_(self) -> float:
        return self._fitted().kernel.gamma

    @property
    def kkt_gap_(self) -> float:
        """The largest violation of the optimality conditions. It is within `tol` unless a warning said otherwise."""
        return self._fitted().gap

    @property
    def objective_(self) -> float:
        """The minimised dual (LIBSVM's `obj`), summed over class pairs."""
        return sum((problem.objective for problem in self._fitted().problems.values()), 0.0)

    @property
    def support_(self) -> np.ndarray:
        """Positions of the support vectors among the rows held."""
        return self._fitted().store.numbering()[self._solved().support].astype(np.int32)

    @property
    def support_vectors_(self) -> Matrix:
        return self._fitted().store.features.take(self._solved().support)

    @property
    def n_support_(self) -> np.ndarray:
        return np.array([len(group.slots) for group in self._solved().groups], np.int32)

    @property
    def dual_coef_(self) -> Matrix:
        return self._like_rows(self._sign * np.hstack([group.coefs for group in self._solved().groups]))

    @property
    def intercept_(self) -> np.ndarray:
        return self._sign * self._solved().intercepts

    @property
    def coef_(self) -> Matrix:
        if not (self._fitted().problems and isinstance(expansion := self._solved().expansion, LinearExpansion)):
            raise AttributeError("coef_ is only available when using a linear kernel")
        return self._like_rows(self._sign * expansion.weights)

    @property
    def n_iter_(self) -> Any:
        """Solver steps in the latest call."""
        return sum(problem.steps for problem in self._fitted().problems.values())

    @property
    def fit_status_(self) -> int:
        return int(self.kkt_gap_ > self._fitted().tol)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        return self._fitted().store.count, self.n_features_in_

    def __sklearn_is_fitted__(self) -> bool:
        return "_machine" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_solution"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.__sklearn_is_fitted__():
            self._solution = Solution(self._machine)

    @property
    def _sign(self) -> float:
        """Turns the solver's signs into scikit-learn's."""
        return 1.0

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _first_labels(self) -> np.ndarray:
        return np.zeros(1)

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(count, np.int64), np.zeros(count)

    def _check_fit(self, machine: Machine) -> None:
        if not machine.classes:
            raise ValueError("Every row has a weight of zero, so there is nothing to learn from.")

    @contextmanager
    def _changing(self) -> Iterator[Call]:
        check_parameters(self)
        with Undo() as undo:
            undo.attributes(self)
            call = Call(
                self._formulation(),
                self.kernel,
                self.gamma if isinstance(self.gamma, str) else float(self.gamma),
                float(self.coef0),
                int(self.degree),
                float(self.tol),
                inf if self.max_iter == -1 else self.max_iter,
                self.cache_size * 2**20,
                bool(self.verbose),
                Workers(thread_count(self.n_jobs)),
                undo,
            )
            yield call
            self._solution = Solution(self._machine)
            gap = self._machine.gap
            call.report_end(self._machine.store.count, gap)
            if gap > self.tol:
                cause = "Progress stalled" if self.max_iter == -1 else f"Stopped within max_iter={self.max_iter}"
                advice = "Scale the features (StandardScaler), or lower C, gamma or degree."
                warnings.warn(
                    f"{cause} at a KKT gap of {gap:.3g}, above tol={self.tol:g}. {advice}",
                    ConvergenceWarning,
                    4,
                )

    def _learn(self, X: Any, y: Any, sample_weight: Any, ids: Any, call: Call, fresh: bool) -> None:
        X = checked_X(self, X, reset=fresh, allow_empty=not fresh)
        count = X.shape[0]
        weights = checked_weights(sample_weight, count)
        if ids is not None and len(ids := checked_ids(ids)) != count:
            raise ValueError(f"X has {count} rows but there are {len(ids)} ids.")
        if fresh:
            self._machine = Machine(Store(X.shape[1], sparse.issparse(X), ids is not None), self._first_labels())
        labels, targets = self._labels_and_targets(y, count, call.undo)
        if count:
            self._machine.put(Batch(X, labels, targets, weights, ids), call)
        self._machine.settle(call)

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._machine

    def _solved(self) -> Solution:
        if not self._fitted().classes:
            raise NotFittedError(f"This {type(self).__name__} holds no rows with weight. Call partial_fit first.")
        return self._solution

    def _decisions(self, X: Any) -> Iterator[np.ndarray]:
        solution = self._solved()
        return solution.decisions(checked_X(self, X, reset=False), Workers(thread_count(self.n_jobs)))

    def _decision_values(self, X: Any) -> np.ndarray:
        return np.concatenate(list(self._decisions(X)))

    def _like_rows(self, matrix: np.ndarray) -> Matrix:
        return self._machine.store.features.conform(matrix)

    def _state(self) -> dict[str, Any]:
        return {"machine": self._fitted().state(), "feature_names": getattr(self, "feature_names_in_", None)}

    def _restore(self, state: dict[str, Any]) -> None:
        self._machine = Machine.from_state(state["machine"])
        self._solution = Solution(self._machine)
        self.n_features_in_ = self._machine.store.features.rows.width
        if state["feature_names"] is not None:
            self.feature_names_in_ = state["feature_names"]
