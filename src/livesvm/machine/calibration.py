"""One class pair's probabilities, from a cross-validation that is kept up to date like the model itself.

Each fold is the pair's problem with a share of the rows pinned at β = 0. The solver keeps the residuals of those too,
so their outputs, which owe nothing to their own labels, are always at hand.
"""

from zlib import crc32

import numpy as np

from livesvm.machine.changes import Changes, RowSource, bring_up_to_date
from livesvm.machine.formulations import Key, Terms
from livesvm.machine.platt import Sigmoid, fit_sigmoid
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.problem import Problem
from livesvm.store import Store
from livesvm.store.store import NO_FOLD

FOLDS = 5
_TOL_FACTOR = 10.0  # the folds' errors are averaged into two numbers, so they need fewer digits
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ / φ
_SPREAD = np.uint64(0xD6E8FEB86659FD93)


class Calibration:
    """The folds are not saved. They are solved again when the sigmoid next has to move."""

    def __init__(self, sigmoid: Sigmoid | None = None) -> None:
        self.sigmoid = sigmoid
        self.folds: list[Problem] = []

    def is_current(self, constraints: Constraints, context: SolveContext) -> bool:
        gamma = context.matrix.gamma
        return self.sigmoid is not None and all(fold.is_solved(constraints, context.tol, gamma) for fold in self.folds)

    def update(
        self, whole: Problem, key: Key, changes: Changes, rows: RowSource, store: Store, context: SolveContext
    ) -> bool:
        """Bring the folds up to date with `whole`, the pair's solved problem. Returns whether they changed."""
        is_touched = changes.must_restart or not changes.classes.isdisjoint(key)
        if self.folds and not is_touched and self.is_current(whole.constraints, context):
            return False
        context.undo.attributes(self)
        are_new = not self.folds
        self.folds = self.folds or [whole.copy(_TOL_FACTOR) for _ in range(FOLDS)]
        for number, fold in enumerate(self.folds):

            def terms(slots: np.ndarray, number: int = number) -> Terms:
                targets, lower, upper = rows.terms(slots)
                is_trained_on = _fold_of(store, slots) != number
                return targets, lower * is_trained_on, upper * is_trained_on

            if are_new:
                fold.set_bounds(*terms(fold.variables.slots)[1:], context)
                fold.solve(whole.constraints, context)
            else:
                bring_up_to_date(fold, key, changes, rows._replace(terms=terms), whole.constraints, context)
        return True

    def fit(self, key: Key, store: Store, discarded: np.ndarray) -> None:
        """Fit the sigmoid, after an `update`. `discarded` is each class's weight that a margin filter has dropped."""
        outputs, targets, slots = map(np.concatenate, zip(*map(_held_out, self.folds), strict=True))
        weights = store.weight[slots]
        for sign, weight in zip((1.0, -1.0), discarded[list(key)], strict=True):
            if weight:
                # They lay beyond the margin. Without them the model would seem far less sure than it is.
                beyond = sign * outputs[(targets == sign) & (sign * outputs > 1)]
                outputs = np.append(outputs, sign * (beyond.mean() if len(beyond) else 1.0))
                targets = np.append(targets, sign)
                weights = np.append(weights, weight)
        # A heavy row stands for several, but a light one is still a row.
        rows_each = np.maximum(weights, 1.0)
        counts = rows_each @ (targets > 0), rows_each @ (targets < 0)
        self.sigmoid = fit_sigmoid(outputs, targets, weights, counts, self.sigmoid or (1.0, 0.0))


def _held_out(fold: Problem) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Decision values, targets and slots. A fold that was left with one class gives that class to every row."""
    variables = fold.variables
    is_held_out = variables.is_pinned
    positions = is_held_out.nonzero()[0]
    targets = variables.targets[positions]
    if variables.beta.any():
        outputs = (targets - variables.residual[positions] + fold.intercept) / fold.margin
    else:
        outputs = np.full(len(positions), np.sign(variables.targets[~is_held_out].sum()))
    return outputs, targets, variables.slots[positions]


def _fold_of(store: Store, slots: np.ndarray) -> np.ndarray:
    """It follows from the row's id, so a fresh fit with the same ids has the same folds."""
    if len(new := slots[store.fold[slots] == NO_FOLD]):
        if store.has_ids:
            numbers = np.array(
                [each % 2**64 if isinstance(each, int) else crc32(ascii(each).encode()) for each in store.id[new]],
                np.uint64,
            )
        else:
            numbers = store.arrival[new].astype(np.uint64)
        # Mixed, since labels often repeat with some period.
        mixed = (numbers + np.uint64(1)) * _GOLDEN
        mixed = (mixed ^ (mixed >> np.uint64(32))) * _SPREAD
        store.fold[new] = (mixed >> np.uint64(32)) % np.uint64(FOLDS)
    return store.fold[slots]
