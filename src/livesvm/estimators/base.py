"""What every estimator shares: rows, ids, retention, rollback and saving."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from livesvm._rules import check_parameters
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.estimators.checks import RULES, checked_numbers, checked_weights, checked_X
from livesvm.kernels.kernel import Kernel
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.formulations import Formulation
from livesvm.machine.machine import Machine
from livesvm.machine.retain import Update, learn_within_policy, settle_within_policy
from livesvm.modelfile import Saveable
from livesvm.retention import Policy
from livesvm.store import Batch, Store
from livesvm.store.ids import checked_ids


class LiveModel(Saveable):
    """A model whose rows can be added, corrected and forgotten. A call that fails changes nothing."""

    _rules = RULES
    _derived: dict[str, Any]  # worked out on request, and emptied by every change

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
        retention: Policy | None,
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
        self.retention = retention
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
            self._update = settle_within_policy(machine, call, prune=False)
        return self

    def revise(
        self, X: Any, y: Any, *, ids: Any, forget: Any, weigh: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Self:
        """`partial_fit` and `forget` with one solve. `weigh` maps the ids then held to multipliers on their weights."""
        machine = self._fitted()
        with self._changing() as call:
            leaving = machine.store.require(checked_ids(forget))
            if len(ids):
                self._put(self._checked_batch(X, y, None, ids, call, fresh=False), call)
            if len(leaving):
                machine.drop(leaving, call)
            if weigh is not None:
                held = machine.store.held()
                machine.reweigh(held, weigh(machine.store.ids(held)), call)
            self._update = settle_within_policy(machine, call, prune=False)
        return self

    def reencode(self, features: Callable[[Matrix], Any], targets: Callable[[np.ndarray], Any] | None = None) -> Self:
        """Pass the rows held through `features`, and numeric targets through `targets`, and solve from where we are.

        This is for a scaler that has moved. The number of features may change.
        """
        machine = self._fitted()
        with self._changing() as call:
            held = machine.store.held()
            X = checked_X(self, features(machine.store.features.take(held)), reset=True, allow_empty=True)
            y = machine.store.target[held]
            machine.reencode(X, checked_numbers(y if targets is None else targets(y), "y", X.shape[0]), call)
            self._update = settle_within_policy(machine, call, prune=False)
        return self

    @property
    def ids_(self) -> np.ndarray:
        """The ids of the rows held, oldest first."""
        store = self._fitted().store
        return store.ids(store.held())

    @property
    def weights_(self) -> np.ndarray:
        """The weights of the rows held, after any decay or merging."""
        store = self._fitted().store
        return store.weight[store.held()]

    @property
    def last_update_(self) -> Update:
        """How many rows the latest call admitted, dropped and merged away."""
        self._fitted()
        return self._update

    def count_support(self) -> int:
        """How many rows are support vectors."""
        slots = [problem.support()[0] for problem in self._fitted().problems.values()]
        return len(slots[0]) if len(slots) == 1 else len(np.unique(np.concatenate([[], *slots])))

    def holds(self, ids: Any) -> np.ndarray:
        """For each id, whether its row is held as it was given: not dropped, and not merged."""
        return self._fitted().store.find(checked_ids(ids), refuse_merged=False) >= 0

    def has_merged(self, ids: Any) -> np.ndarray:
        """For each of the ids that were given to rows, whether its row has been merged with others."""
        return np.array([each in self._fitted().store.merged_ids for each in checked_ids(ids)], bool)

    def held_rows(self) -> tuple[Matrix, np.ndarray]:
        """A copy of the rows held and their targets, oldest first."""
        machine = self._fitted()
        held = machine.store.held()
        return machine.store.features.take(held), self._targets_of(held)

    @property
    def kernel_(self) -> Kernel:
        """The kernel in force: its `name`, `gamma`, `coef0` and `degree`."""
        return self._fitted().kernel

    @property
    def gamma_(self) -> float:
        return self._fitted().kernel.gamma

    @property
    def kkt_gap_(self) -> float:
        """The largest violation of the optimality conditions. It is within `tol` unless a warning said otherwise."""
        return self._fitted().gap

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

    def __getstate__(self) -> dict[str, Any]:
        return {name: {} if name == "_derived" else value for name, value in super().__getstate__().items()}

    def _workers(self) -> Workers:
        return Workers(thread_count(self.n_jobs))

    def _formulation(self) -> Formulation:
        raise NotImplementedError

    def _first_labels(self) -> np.ndarray:
        return np.zeros(1)

    def _labels_and_targets(self, y: Any, count: int, undo: Undo) -> tuple[np.ndarray, np.ndarray]:
        return np.zeros(count, np.int64), np.zeros(count)

    def _put(self, batch: Batch, call: Call) -> None:
        self._machine.put(batch, call)

    def _targets_of(self, slots: np.ndarray) -> np.ndarray:
        return self._machine.store.target[slots]

    def _check_fit(self, machine: Machine) -> None:
        if not machine.ledger.held.weight:
            raise ValueError("Every row has a weight of zero, so there is nothing to learn from.")

    @contextmanager
    def _changing(self) -> Iterator[Call]:
        check_parameters(self, self._rules)
        with Undo() as undo:
            undo.attributes(self)
            undo.call(vars(self).get("_derived", {}).clear)  # it may share arrays with what the call changes
            call = Call(
                self._formulation(),
                self.retention,
                self.kernel,
                self.gamma if isinstance(self.gamma, str) else float(self.gamma),
                float(self.coef0),
                int(self.degree),
                float(self.tol),
                inf if self.max_iter == -1 else self.max_iter,
                self.cache_size * 2**20,
                bool(self.verbose),
                self._workers(),
                undo,
            )
            if self.retention is not None:
                self.retention.check(call.formulation.task)
            yield call
            self._derived = {}
            self._report(call)

    def _report(self, call: Call) -> None:
        gap = self._machine.gap
        call.report_end(self._machine.store.count, gap)
        if gap > self.tol:
            cause = "Progress stalled" if self.max_iter == -1 else f"Stopped within max_iter={self.max_iter}"
            advice = "Scale the features (StandardScaler), or lower C, gamma or degree."
            warnings.warn(f"{cause} at a KKT gap of {gap:.3g}, above tol={self.tol:g}. {advice}", ConvergenceWarning, 5)

    def _learn(self, X: Any, y: Any, sample_weight: Any, ids: Any, call: Call, fresh: bool) -> None:
        batch = self._checked_batch(X, y, sample_weight, ids, call, fresh)
        self._update = learn_within_policy(self._machine, batch, call, self._put)

    def _checked_batch(self, X: Any, y: Any, sample_weight: Any, ids: Any, call: Call, fresh: bool) -> Batch:
        X = checked_X(self, X, reset=fresh, allow_empty=not fresh)
        count = X.shape[0]
        weights = checked_weights(sample_weight, count)
        if ids is not None and len(ids := checked_ids(ids)) != count:
            raise ValueError(f"X has {count} rows but there are {len(ids)} ids.")
        if fresh:
            self._machine = Machine(Store(X.shape[1], sparse.issparse(X), ids is not None), self._first_labels())
        labels, targets = self._labels_and_targets(y, count, call.undo)
        return Batch(X, labels, targets, weights, ids)

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._machine

    def _require_rows(self) -> Machine:
        if not self._fitted().ledger.held.weight:
            raise NotFittedError(f"This {type(self).__name__} holds no rows with weight. Call partial_fit first.")
        return self._machine

    def _state(self) -> dict[str, Any]:
        machine = self._fitted()
        update = self._update
        return {
            "machine": machine.state(),
            "feature_names": getattr(self, "feature_names_in_", None),
            "update": {"admitted": update.admitted, "dropped": update.dropped, "merged": update.merged},
        }

    def _restore(self, state: dict[str, Any]) -> None:
        update = state["update"]
        self._machine = Machine.from_state(state["machine"])
        self._update = Update(admitted=update["admitted"], dropped=update["dropped"], merged=update["merged"])
        self._derived = {}
        self.n_features_in_ = self._machine.store.features.rows.width
        if state["feature_names"] is not None:
            self.feature_names_in_ = state["feature_names"]
