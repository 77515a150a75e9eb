"""Keeps a problem's residuals, t − Kβ, true while β, the rows and gamma change. Only this asks for kernel entries."""

from math import log

import numpy as np

from livesvm._undo import Undo
from livesvm.kernels.backend import fastest_gram
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.expansion import Expansion
from livesvm.kernels.gram import Gram
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.precision import DOUBLE, SINGLE, Precision
from livesvm.solver.context import SolveContext
from livesvm.solver.drift import SHARE, Drift, repays
from livesvm.solver.rounding import Rounding
from livesvm.solver.variables import Variables

_AUDITED_SPREAD = 24  # rows
_AUDITED_HARDEST = 8


class Residuals:
    """Call `begin` before any method that changes something."""

    def __init__(self, variables: Variables, gamma: float = 0.0) -> None:
        self.rounding = Rounding()
        self.gamma = gamma  # that the residuals are for
        self.drift: Drift | None = None  # while `Variables.derivative` is true
        self._is_in_stream = False  # gamma's last step was small, so more such may follow
        self._variables = variables
        self._cache: ColumnCache | None = None
        self._support: tuple[np.ndarray, np.ndarray] | None = None
        self._expansion: tuple[float, Expansion] | None = None  # and its gamma

    def begin(self, undo: Undo) -> None:
        if self._cache is not None or self.drift is not None:
            undo.call(self._drop_what_is_changed_in_place)
        undo.attributes(self)

    def support(self) -> tuple[np.ndarray, np.ndarray]:
        """The slots and coefficients of the rows with β ≠ 0. It is the same object while β stands."""
        if self._support is None:
            variables = self._variables
            positions = (variables.beta != 0).nonzero()[0]
            self._support = variables.slots[positions], variables.beta[positions]
        return self._support

    def expansion(self, context: SolveContext) -> Expansion:
        """x ↦ Σβ K(x, row)."""
        if self._expansion is None or self._expansion[0] != context.matrix.gamma:
            expansion = context.matrix.sum_of_columns(*self.support(), self.sum_precision(context))
            self._expansion = context.matrix.gamma, expansion
        return self._expansion[1]

    def move_precision(self, context: SolveContext) -> Precision:
        return self.rounding.of_moves(context.matrix.allows_single, context.tol)

    def sum_precision(self, context: SolveContext) -> Precision:
        """What is needed to evaluate the whole of Kβ, as a prediction does."""
        return DOUBLE if self.rounding.needs_double_sums else self.move_precision(context)

    def gram(self, context: SolveContext, precision: Precision, matrix: KernelMatrix | None = None) -> Gram:
        variables = self._variables
        plain = Gram(matrix or context.matrix, variables.slots, precision, context.workers)
        gram, self._cache = fastest_gram(plain, variables.capacity, context.cache_bytes, self._cache)
        return gram

    def follow_gamma(self, context: SolveContext) -> None:
        """Make them true for the context's gamma."""
        variables = self._variables
        old = self.gamma
        new = self.gamma = context.matrix.gamma
        if len(self.support()[0]) == 0:
            self.drift = None
            return
        drift = self.drift and self.drift.including(new, variables.derivative)
        if drift and drift.is_accurate(context.tol):
            variables.record_solution(context.undo)
            variables.residual[:] += log(new / old) * variables.derivative
            self.drift = drift
            return
        self.renew(context, self.sum_precision(context))
        was_in_stream = self._is_in_stream
        self._is_in_stream = repays(old, new, drift.steepness if drift else None, context.tol)
        if was_in_stream and self._is_in_stream and not context.workers.has_gpu:
            derivative = self.expansion(context).derivative()
            variables.derivative[:] = -context.matrix.outputs(derivative, variables.slots, context.workers)
            self.drift = Drift.starting(new, variables.derivative)
            self.rounding = self.rounding._replace(error=SHARE * context.tol)

    def at_gamma(self, gamma: float) -> np.ndarray:
        """A copy, for a gamma that they can follow without renewal."""
        variables = self._variables
        is_near = self.drift is not None and gamma > 0
        return variables.residual + (log(gamma / self.gamma) * variables.derivative if is_near else 0.0)

    def anchor(self, gamma: float) -> None:
        """Move to a gamma that needs no renewal, and keep nothing of earlier ones."""
        self._variables.residual[:] = self.at_gamma(gamma)
        self.gamma = gamma
        self.drift = None
        self._is_in_stream = False

    def work_out_last(self, count: int, context: SolveContext) -> None:
        """For rows just appended."""
        variables = self._variables
        if self._cache is not None and variables.size > len(self._cache.place):
            self._cache = None
        if count == variables.size:
            return
        slots = variables.slots[-count:]
        expansion = self.expansion(context)
        variables.residual[-count:] -= context.matrix.outputs(expansion, slots, context.workers)
        if self.drift is not None:
            variables.derivative[-count:] -= context.matrix.outputs(expansion.derivative(), slots, context.workers)

    def remove(self, gone: np.ndarray, undo: Undo) -> None:
        """Take out rows with β = 0."""
        variables = self._variables
        if self._cache is not None:
            self._cache.remove(gone, variables.size)
        variables.remove(gone, undo)
        if variables.size == 0:
            self.rounding = Rounding()
            self.drift = None

    def rescale(self, factor: float, undo: Undo) -> None:
        """Multiply β by `factor`, which needs no kernel entries."""
        variables = self._variables
        variables.record_solution(undo)
        self.forget_support()
        variables.beta[:] *= factor
        variables.residual[:] = variables.targets + factor * (variables.residual - variables.targets)
        if self.drift is not None:
            variables.derivative[:] *= factor
            self.drift = self.drift._replace(steepness=factor * self.drift.steepness)
        self.rounding = self.rounding._replace(doubt=factor * self.rounding.doubt)

    def move(self, beta: np.ndarray, context: SolveContext, intercept: float) -> None:
        variables = self._variables
        before = self.begin_move(context.undo)
        moved = (beta != variables.beta).nonzero()[0]
        if len(moved):
            change = beta[moved] - variables.beta[moved]
            precision = self.move_precision(context)
            self.gram(context, precision).apply(np.arange(variables.size), moved, -change, variables.residual)
            variables.beta[:] = beta
            self.end_move(before, np.abs(change).sum(), context, precision, intercept)

    def begin_move(self, undo: Undo) -> np.ndarray | None:
        """For a caller that will change β and correct the residuals itself. Pass the result to `end_move`."""
        self._variables.record_solution(undo)
        self.forget_support()
        return None if self.drift is None else self._variables.beta.copy()

    def end_move(
        self, before: np.ndarray | None, l1_change: float, context: SolveContext, precision: Precision, intercept: float
    ) -> None:
        variables = self._variables
        self.rounding = self.rounding.after(l1_change, context.matrix.magnitude, precision, intercept)
        if before is not None and len(moved := (variables.beta != before).nonzero()[0]):
            gram = self.gram(context, precision, context.matrix.derivative())
            gram.apply(np.arange(variables.size), moved, before[moved] - variables.beta[moved], variables.derivative)

    def forget_support(self) -> None:
        self._support = self._expansion = None

    def restart(self, context: SolveContext) -> None:
        """The kernel, the targets or the rows' values have changed."""
        self._cache = None
        self.gamma = context.matrix.gamma
        self.rounding = Rounding(self.rounding.largest_bound)
        self.forget_support()
        self.renew(context, self.move_precision(context))

    def renew(self, context: SolveContext, precision: Precision) -> None:
        variables = self._variables
        variables.record_solution(context.undo)
        variables.residual[:] = variables.targets - self._outputs(variables.slots, context, precision)
        self.drift = None
        self.rounding = self.rounding._replace(doubt=0.0, error=0.0)
        if precision is SINGLE:
            self.rounding = self.rounding.after(np.abs(variables.beta).sum(), context.matrix.magnitude, precision, 0.0)

    def audit(self, context: SolveContext) -> bool:
        """Check a spread of residuals, and those most in doubt. Renew them all if they are off."""
        variables = self._variables
        spread = np.arange(0, variables.size, 1 + variables.size // _AUDITED_SPREAD)
        sample = np.concatenate((spread, context.matrix.least_accurate(variables.slots, _AUDITED_HARDEST)))
        exact = self._outputs(variables.slots[sample], context, DOUBLE)
        error = float(np.abs(variables.targets[sample] - exact - variables.residual[sample]).max())
        if error <= context.tol / 4:
            self.rounding = self.rounding._replace(doubt=error, error=max(self.rounding.error, error))
            return True
        rough = self._outputs(variables.slots[sample], context, self.move_precision(context))
        self.rounding = self.rounding._replace(needs_double_sums=bool(np.abs(rough - exact).max() > context.tol / 8))
        self.forget_support()
        self.renew(context, DOUBLE)
        return False

    def _outputs(self, slots: np.ndarray, context: SolveContext, precision: Precision) -> np.ndarray:
        expansion = context.matrix.sum_of_columns(*self.support(), precision, len(slots))
        return context.matrix.outputs(expansion, slots, context.workers)

    def _drop_what_is_changed_in_place(self) -> None:
        self._cache = None
        self.drift = None
