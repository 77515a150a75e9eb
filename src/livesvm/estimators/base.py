"""What every estimator shares: rows, ids, retention, rollback and saving."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning, NotFittedError

from livesvm._rules import check_parameters
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.estimators.checks import RULES, checked_numbers, checked_weights, checked_X
from livesvm.estimators.given_kernels import checked_entries, checked_items, training_entries
from livesvm.kernels.kernel import CALLABLE, PRECOMPUTED, Kernel
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.formulations import Formulation
from livesvm.machine.machine import Machine
from livesvm.machine.retain import Update, learn_within_policy, settle_within_policy
from livesvm.machine.view import needs_features
from livesvm.modelfile import Saveable
from livesvm.retention import MarginFilter, Policy
from livesvm.store import Batch, Store
from livesvm.store.ids import checked_ids
from livesvm.store.layouts import empty_features

KernelParameter = str | Callable[[Any, Any], Any]


class LiveModel(Saveable):
    """A model whose rows can be added, corrected and forgotten. A call that fails changes nothing."""

    _rules = RULES
    _advice = "Scale the features (StandardScaler), or lower C, gamma or degree."  # if tol is not reached
    _private_state: tuple[str, ...] = ("_machine", "_update", "_derived")  # what `_restore` makes
    _machine: Machine
    _update: Update
    _derived: dict[str, Any]  # worked out on request, and emptied by every change

    def __init__(
        self,
        kernel: KernelParameter,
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

        `ids` names the rows, with integers, strings, UUIDs or times, so that they can be corrected later.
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
            self._require_same_kind_of_rows()
            leaving = machine.store.require(checked_ids(ids))
            machine.drop(leaving, call)
            self._settle_without(len(leaving), call)
        return self

    def revise(
        self, X: Any, y: Any, *, ids: Any, forget: Any, weigh: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Self:
        """`partial_fit` and `forget` with one solve. `weigh` maps the ids then held to multipliers on their weights."""
        machine = self._fitted()
        with self._changing() as call:
            self._require_same_kind_of_rows()
            leaving = machine.store.require(checked_ids(forget))
            if len(ids):
                self._put(self._checked_batch(X, y, None, ids, call, fresh=False), call)
            if len(leaving):
                machine.drop(leaving, call)
            if weigh is not None:
                held = machine.store.held()
                machine.reweigh(held, weigh(machine.store.ids(held)), call)
            self._settle_without(len(leaving), call)
        return self

    def reencode(self, features: Callable[[Matrix], Any], targets: Callable[[np.ndarray], Any] | None = None) -> Self:
        """Pass the rows held through `features`, and numeric targets through `targets`, and solve from where we are.

        This is for a scaler that has moved. The number of features may change.
        """
        machine = self._fitted()
        with self._changing() as call:
            self._require_same_kind_of_rows()
            if self.kernel == PRECOMPUTED:
                raise ValueError("A precomputed kernel has no features to encode again. Call fit with the new matrix.")
            held = machine.store.held()
            X = self._checked_rows(features(machine.store.features.take(held)), reset=True, allow_empty=True)
            y = machine.store.target[held]
            machine.reencode(X, checked_numbers(y if targets is None else targets(y), "y", X.shape[0]), call)
            update = settle_within_policy(machine, call, prune=False)
            self._update = update if any(update) else self._update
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
        """How many rows the latest change to them admitted, dropped (or forgot) and merged away."""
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
    def _gamma(self) -> float:
        """scikit-learn has no public name for `gamma_`, so its users read this one."""
        return self.gamma_

    @property
    def kkt_gap_(self) -> float:
        """The largest violation of the optimality conditions. It is within `tol` unless a warning said otherwise."""
        machine = self._fitted()
        gamma = machine.effective_gamma
        return max((problem.gap_at(gamma) for problem in machine.problems.values()), default=0.0)

    @property
    def n_iter_(self) -> Any:
        """Solver steps in the latest call."""
        return sum(problem.steps for problem in self._fitted().problems.values())

    @property
    def fit_status_(self) -> int:
        return int(self._fitted().problems.gap > self._machine.tol)

    @property
    def shape_fit_(self) -> tuple[int, int]:
        return self._fitted().store.count, self.n_features_in_

    def __sklearn_is_fitted__(self) -> bool:
        return "_machine" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        """Parameters, numbers and arrays, and none of our classes, so that skops can write and audit it too."""
        state = {name: value for name, value in super().__getstate__().items() if name not in self._private_state}
        if not self.__sklearn_is_fitted__():
            return state
        tree = self._state()
        machine = tree["machine"]
        # skops has no way to write a tuple as a key.
        return state | {"_tree": tree | {"machine": machine | {"problems": list(machine["problems"].items())}}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({name: value for name, value in state.items() if name != "_tree"})
        if tree := state.get("_tree"):
            machine = tree["machine"]
            self._restore(tree | {"machine": machine | {"problems": dict(machine["problems"])}})

    def _workers(self) -> Workers:
        return Workers(thread_count(self.n_jobs))

    def _has_probabilities(self) -> bool:
        return False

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
                self._has_probabilities(),
                bool(self.verbose),
                self._workers(),
                undo,
            )
            if self.retention is not None:
                self.retention.check(call.formulation.task)
                may_merge = isinstance(self.retention, MarginFilter) or self.retention.largest_batch() is not None
                if may_merge and self.kernel not in list(KINDS):
                    raise needs_features(self.retention)
            yield call
            self._derived = {}
            if self.kernel == PRECOMPUTED:
                self.n_features_in_ = self._machine.store.count
            self._report(call)

    def _report(self, call: Call) -> None:
        problems = self._machine.problems
        gap = problems.gap
        call.report_end(self._machine.store.count, gap)
        if getattr(self, "C", None) == inf and self.max_iter == -1 and not problems.has_hard_margin(self.tol):
            raise ValueError("C is infinite, but this kernel cannot fit every row. Give C a finite value.")
        if gap > self.tol:
            cause = "Progress stalled" if self.max_iter == -1 else f"Stopped within max_iter={self.max_iter}"
            message = f"{cause} at a KKT gap of {gap:.3g}, above tol={self.tol:g}. {self._advice}"
            warnings.warn(message, ConvergenceWarning, 5)

    def _learn(self, X: Any, y: Any, sample_weight: Any, ids: Any, call: Call, fresh: bool) -> None:
        batch = self._checked_batch(X, y, sample_weight, ids, call, fresh)
        self._update = learn_within_policy(self._machine, batch, call, self._put)

    def _checked_batch(self, X: Any, y: Any, sample_weight: Any, ids: Any, call: Call, fresh: bool) -> Batch:
        if not fresh:
            self._require_same_kind_of_rows()
        X = self._checked_rows(X, reset=fresh, allow_empty=not fresh)
        count = X.shape[0]
        weights = checked_weights(sample_weight, count)
        if ids is not None and len(ids := checked_ids(ids)) != count:
            raise ValueError(f"X has {count} rows but there are {len(ids)} ids.")
        if self.kernel == PRECOMPUTED:
            X = training_entries(X, None if fresh else self._machine.store, ids, self.n_jobs)
        if fresh:
            store = Store(empty_features(X, callable(self.kernel)), has_ids=ids is not None)
            self._machine = Machine(store, self._first_labels())
        labels, targets = self._labels_and_targets(y, count, call.undo)
        return Batch(X, labels, targets, weights, ids)

    def _checked_rows(self, X: Any, *, reset: bool, allow_empty: bool = False) -> Any:
        if callable(self.kernel):
            return checked_items(self, X, reset=reset, allow_empty=allow_empty)
        if self.kernel == PRECOMPUTED:
            return checked_entries(self, X, reset=reset, allow_empty=allow_empty)
        return checked_X(self, X, reset=reset, allow_empty=allow_empty)

    def _require_same_kind_of_rows(self) -> None:
        old = self._machine.kernel.name
        new = CALLABLE if callable(self.kernel) else self.kernel
        if new != old and not (new in KINDS and old in KINDS):
            raise ValueError(f"A change from the {old} kernel to the {new} one needs a new fit: X means another thing.")

    def _settle_without(self, forgotten: int, call: Call) -> None:
        update = settle_within_policy(self._machine, call, prune=False)
        self._update = update._replace(dropped=update.dropped + forgotten)

    def _fitted(self) -> Machine:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit or partial_fit first.")
        return self._machine

    def _require_rows(self) -> Machine:
        if not self._fitted().ledger.held.weight:
            raise NotFittedError(f"This {type(self).__name__} holds no rows with weight. Call partial_fit first.")
        return self._machine

    def _saved_parameters(self) -> dict[str, Any]:
        if callable(self.kernel) or self._fitted().kernel.name == CALLABLE:
            raise TypeError("A model file holds no code, so it cannot hold a kernel function. Use pickle or joblib.")
        return super()._saved_parameters()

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
        store = self._machine.store
        self.n_features_in_ = store.count if self._machine.kernel.name == PRECOMPUTED else store.features.width
        if state["feature_names"] is not None:
            self.feature_names_in_ = state["feature_names"]
