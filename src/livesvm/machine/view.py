"""What a retention policy may see of a machine. `livesvm.retention.View` says what each name means."""

from dataclasses import replace
from functools import cached_property
from types import MappingProxyType

import numpy as np
from scipy import sparse

from livesvm._undo import Undo
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.precision import DOUBLE
from livesvm.kernels.rows import Matrix
from livesvm.machine.call import Call
from livesvm.machine.changes import gather
from livesvm.machine.machine import Machine
from livesvm.machine.sphere import squared_distances_to_centre
from livesvm.store import Batch, Store
from livesvm.store.layouts import empty_features

_WIDEST_POINTS = 256


def needs_features(policy: object) -> ValueError:
    return ValueError(f"{policy!r} works on the rows' features, so it cannot take a precomputed or callable kernel.")


class MachineView:
    def __init__(self, machine: Machine, call: Call) -> None:
        self._machine, self._store, self._call = machine, machine.store, call
        self.slots = machine.store.held()
        self.task, self.seen = call.formulation.task, machine.store.seen
        self.memory = MappingProxyType(machine.memory)

    def __len__(self) -> int:
        return len(self.slots)

    @cached_property
    def ages(self) -> np.ndarray:
        return self._store.seen - 1 - self._store.arrival[self.slots]

    @cached_property
    def classes(self) -> np.ndarray:
        return self._call.formulation.kinds(self._machine.ledger.labels, self._store.label[self.slots])

    @cached_property
    def targets(self) -> np.ndarray:
        return self._store.target[self.slots]

    @cached_property
    def weights(self) -> np.ndarray:
        return self._store.weight[self.slots]

    @cached_property
    def class_totals(self) -> np.ndarray:
        discarded = self._machine.ledger.discarded.by_class
        return np.bincount(self._store.label[self.slots], self.weights, len(discarded)) + discarded

    @cached_property
    def class_ages(self) -> np.ndarray:
        return self._store.seen - self._machine.ledger.latest

    @cached_property
    def bounds(self) -> np.ndarray:
        ledger = self._machine.ledger
        totals = ledger.held._replace(by_class=self.class_totals, weight=self.class_totals.sum())
        return self.weights * self._call.formulation.costs(ledger.labels, totals)[self._store.label[self.slots]]

    @cached_property
    def is_new(self) -> np.ndarray:
        is_new = self._store.waiting[: self._store.size].copy()
        is_new[self._machine.pending] = True
        return is_new[self.slots]

    @cached_property
    def is_stand_in(self) -> np.ndarray:
        return self._store.stand_in[self.slots]

    @cached_property
    def is_support(self) -> np.ndarray:
        is_support = np.zeros(self._store.size, bool)
        for problem in self._machine.problems.values():
            is_support[problem.support()[0]] = True
        # Small clusters have no problem, and offer every row.
        unsolved = np.isneginf(self.slack) & ~self.is_new & (self.task == "regression")
        return is_support[self.slots] | unsolved

    @cached_property
    def slack(self) -> np.ndarray:
        slack = self._slack_under(self._machine, self.slots[self.is_new])
        for problem in self._machine.problems.values():
            rows = problem.variables
            own = self._call.formulation.slack(rows.targets, rows.residual - problem.intercept, problem)
            slack[rows.slots] = np.fmin(slack[rows.slots], own)
        return np.where(self.weights > 0, np.where(np.isnan(held := slack[self.slots]), -np.inf, held), np.inf)

    @cached_property
    def is_above(self) -> np.ndarray:
        is_above = np.zeros(self._store.size, bool)
        for problem in self._machine.problems.values() if self.task == "regression" else ():
            is_above[problem.variables.slots] = problem.variables.residual > problem.intercept
        return is_above[self.slots]

    def require_features(self) -> None:
        if self._call.kernel not in list(KINDS):
            raise needs_features(self._call.retention)

    def X(self, rows: np.ndarray) -> Matrix:
        self.require_features()
        return self._store.features.take(self.slots[rows])

    def points(self, rows: np.ndarray) -> np.ndarray:
        X = self.X(rows)
        if isinstance(X, np.ndarray):
            return X
        if X.shape[1] <= _WIDEST_POINTS:
            return X.toarray()
        # A signed hash of the columns keeps distances roughly as they are (Weinberger et al., 2009).
        mixed = (X.indices.astype(np.uint64) + 1) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(40)
        signs, columns = 1.0 - 2.0 * (mixed & 1), (mixed >> 1) % _WIDEST_POINTS
        return sparse.csr_matrix((X.data * signs, columns, X.indptr), (X.shape[0], _WIDEST_POINTS)).toarray()

    def kernel_distances(self, rows: np.ndarray, others: np.ndarray) -> np.ndarray:
        targets, sources = self.slots[rows], self.slots[others]
        matrix = self._machine.context(self._call.workers).matrix.uncentred()
        block = matrix.block(targets, sources, DOUBLE, self._call.workers)[:, : len(sources)]
        own, theirs = matrix.diagonal(targets), matrix.diagonal(sources)
        return np.sqrt(np.maximum(own[:, None] + theirs - 2 * block, 0.0))

    def distances_to_centre(self, rows: np.ndarray) -> np.ndarray:
        context = self._machine.context(self._call.workers, self._call)
        return np.sqrt(squared_distances_to_centre(self.slots[rows], context))

    def slack_if_trained_on(self, training: np.ndarray, rows: np.ndarray) -> np.ndarray:
        store, slots = self._store, self.slots[training]
        gamma = self._machine.kernel.gamma
        call = replace(self._call, gamma=gamma, retention=None, probability=False, verbose=False, undo=Undo())
        X = self.X(training)
        other = Machine(Store(empty_features(X), has_ids=False), self._machine.ledger.labels)
        other.put(Batch(X, store.label[slots], store.target[slots], store.weight[slots], None), call)
        other.settle(call)
        slack = self._slack_under(other, self.slots[rows])[self.slots[rows]]
        return np.where(np.isnan(slack), -np.inf, slack)

    def _slack_under(self, machine: Machine, slots: np.ndarray) -> np.ndarray:
        """By slot: the least slack of `slots` in `machine`'s problems, and NaN elsewhere."""
        slack = np.full(self._store.size, np.nan)
        by_class = self._machine.by_class(slots)
        context = machine.context(self._call.workers)
        rows = self._machine.context(self._call.workers).matrix.rows
        for key, problem in machine.problems.items():
            if problem.size and len(members := gather(by_class, key)):
                targets = self._machine.terms(key, members, self._call)[0]
                outputs = problem.expansion(context).at(rows, members, context.workers)[:, 0]
                own = self._call.formulation.slack(targets, targets - outputs - problem.intercept, problem)
                slack[members] = np.fmin(slack[members], own)
        return slack
