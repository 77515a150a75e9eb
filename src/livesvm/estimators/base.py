"""The calls that change any estimator: their checks, retention and rollback."""

import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import inf
from typing import Any, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from livesvm._rules import check_parameters
from livesvm._threads import Workers, thread_count
from livesvm._undo import Undo
from livesvm.estimators.checks import RULES, checked_numbers, checked_weights, checked_X
from livesvm.estimators.fitted import FittedModel, KernelParameter
from livesvm.estimators.given_kernels import checked_entries, checked_items, training_entries
from livesvm.kernels.kernel import CALLABLE, PRECOMPUTED
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.formulations import Formulation
from livesvm.machine.machine import Machine
from livesvm.machine.retain import learn_within_policy, settle_within_policy
from livesvm.machine.view import needs_features
from livesvm.retention import MarginFilter, Policy
from livesvm.solver.descent import NO_HARD_MARGIN
from livesvm.store import Batch, Store
from livesvm.store.ids import checked_ids
from livesvm.store.layouts import empty_features


class LiveModel(FittedModel):
    """A model whose rows can be added, corrected and forgotten. A call that fails changes nothing."""

    _rules = RULES
    _advice = "Scale the features (StandardScaler), or lower C, gamma or degree."  # if tol is not reached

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
        gap = self._machine.problems.gap
        call.report_end(self._machine.store.count, gap)
        if gap > self.tol:
            if getattr(self, "C", None) == inf and self.max_iter == -1:
                raise ValueError(NO_HARD_MARGIN)
            cause = "Progress stalled" if self.max_iter == -1 else f"Stopped within max_iter={self.max_iter}"
            message = f"{cause} at a KKT gap of {gap:.3g}, above tol={self.tol:g}. {self._advice}"
            warnings.warn(message, ConvergenceWarning, 5)
        for message in self._cautions():
            warnings.warn(message, UserWarning, 5)

    def _cautions(self) -> Iterable[str]:
        return ()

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
