"""Keeps a problem's residuals, t − Kβ, true while β, the rows and gamma change. Only this asks for kernel entries."""

from math import log

import numpy as np

from livesvm._undo import Undo
from livesvm.kernels.backend import fastest_gram
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.expansion import Expansion
from livesvm.kernels.gram import Gram
from livesvm.kernels.precision import DOUBLE, SINGLE, Precision
from livesvm.solver.context import SolveContext
from livesvm.solver.drift import SHARE, Drift, TrackingGram, repays
from livesvm.solver.rounding import Rounding
from livesvm.solver.variables import Variables

_AUDITED_SPREAD = 24  # rows
_AUDITED_HARDEST = 8
_NEAR = 0.01  # of gamma. A row that moves it farther may be too large for the old kernel


class Residuals:
    """Call `begin` before any method that changes something."""

    def __init__(self, variables: Variables, gamma: float = 0.0) -> None:
        self.rounding = Rounding()
        self.gamma = gamma  # that the residuals are for
        self.drift: Drift | None = None  # while `Variables.derivative` is true
        self._variables = variables
        self._cache: ColumnCache | None = None
        self._support: tuple[np.ndarray, np.ndarray] | None = None
        self._expansion: tuple[float, Expansion] | None = None  # and its gamma

    def copy(self, variables: Variables) -> "Residuals":
        """For a copy of the variables."""
        twin = Residuals(variables, self.gamma)
        twin.rounding = self.rounding
        twin.drift = self.drift
        return twin

    def begin(self, undo: Undo) -> None:
        if self._cache is not None:
            undo.call(lambda: setattr(self, "_cache", None))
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
        return self._expansion_at(context.matrix.gamma, context)

    def move_precision(self, context: SolveContext) -> Precision:
        return self.rounding.of_moves(context.matrix.allows_single, context.tol)

    def sum_precision(self, context: SolveContext) -> Precision:
        """What is needed to evaluate the whole of Kβ, as a prediction does."""
        return DOUBLE if self.rounding.needs_double_sums else self.move_precision(context)

    def follow_gamma(self, context: SolveContext) -> None:
        """Make them true for the context's gamma."""
        variables = self._variables
        old = self.gamma
        new = self.gamma = context.matrix.gamma
        if len(self.support()[0]) == 0:
            self.drift = None
            return
        drift = self.drift and self.drift.including(new, variables.derivative)
        if drift and drift.error <= SHARE * context.tol:
            variables.record_solution(context.undo, with_derivative=False)
            variables.residual[:] += log(new / old) * variables.derivative
            self.drift = drift
            self.rounding = self.rounding.with_error(drift.error)
            return
        is_small_step = repays(old, new, drift.steepness if drift else None, context.tol)
        self.renew(context, self.sum_precision(context), is_small_step and not context.workers.has_gpu)

    def at_gamma(self, gamma: float) -> np.ndarray:
        """A copy, for a gamma that they can follow without renewal."""
        variables = self._variables
        is_near = self.drift is not None and gamma > 0
        return variables.residual + (log(gamma / self.gamma) * variables.derivative if is_near else 0.0)

    def anchor(self, gamma: float) -> None:
        """Move to a gamma that needs no renewal, and keep nothing of earlier ones."""
        self._variables.residual[:] = self.at_gamma(gamma)
        if self.drift is not None and gamma > 0:
            self.rounding = self.rounding.with_error(self.drift.including(gamma, self._variables.derivative).error)
        self.rounding = self.rounding.coarse()
        self.gamma = gamma
        self.drift = None

    def work_out_last(self, count: int, context: SolveContext) -> None:
        """For rows just appended."""
        variables = self._variables
        if self._cache is not None and variables.size > len(self._cache.place):
            self._cache = None
        if count == variables.size:
            return
        expansion = self._expansion_at(self.gamma, context)
        if self.drift is not None:
            expansion = expansion.with_derivative()
        outputs = expansion.at(context.matrix.rows, variables.slots[-count:], context.workers)
        variables.residual[-count:] -= outputs[:, 0]
        if self.drift is not None:
            variables.derivative[-count:] -= outputs[:, 1]

    def can_add_rows(self, context: SolveContext) -> bool:
        """Whether that needs no `follow_gamma` first. The last prediction's expansion then serves for them."""
        return self.drift is not None and abs(context.matrix.gamma - self.gamma) <= _NEAR * self.gamma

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
        variables.record_solution(undo, self.drift is not None)
        self.forget_support()
        variables.beta[:] *= factor
        variables.residual[:] = variables.targets + factor * (variables.residual - variables.targets)
        if self.drift is not None:
            variables.derivative[:] *= factor
            self.drift = self.drift._replace(steepness=max(factor, 1.0) * self.drift.steepness)
        self.rounding = self.rounding._replace(doubt=factor * self.rounding.doubt)

    def move(self, beta: np.ndarray, context: SolveContext, intercept: float) -> None:
        variables = self._variables
        moved = (beta != variables.beta).nonzero()[0]
        if len(moved):
            change = beta[moved] - variables.beta[moved]
            gram = self.begin_move(context, self.move_precision(context))
            gram.apply(np.arange(variables.size), moved, -change, variables.residual)
            variables.beta[:] = beta
            self.end_move(gram, np.abs(change).sum(), context, intercept)

    def begin_move(self, context: SolveContext, precision: Precision) -> Gram:
        """The caller changes β, corrects the residuals with the matrix returned, and passes that to `end_move`."""
        variables = self._variables
        variables.record_solution(context.undo, self.drift is not None)
        self.forget_support()
        gram = Gram(context.matrix, variables.slots, precision, context.workers)
        gram, self._cache = fastest_gram(gram, variables.capacity, context.cache_bytes, self._cache)
        if gram.is_on_gpu:
            self.drift = None
        return gram if self.drift is None else TrackingGram(gram, variables.beta, variables.derivative)

    def end_move(self, gram: Gram, l1_change: float, context: SolveContext, intercept: float) -> None:
        precision = DOUBLE if gram.is_on_gpu else gram.precision
        self.rounding = self.rounding.after(l1_change, context.matrix.magnitude, precision, intercept)
        if gram.is_on_gpu:
            self.rounding = self.rounding.unaudited(self._variables.beta, context.tol)
        if isinstance(gram, TrackingGram):
            gram.finish()

    def forget_support(self) -> None:
        self._support = self._expansion = None

    def restart(self, context: SolveContext) -> None:
        """The kernel, the targets or the rows' values have changed."""
        self._cache = None
        self.gamma = context.matrix.gamma
        self.rounding = Rounding(self.rounding.largest_bound)
        self.forget_support()
        self.renew(context, self.move_precision(context))

    def renew(self, context: SolveContext, precision: Precision, with_derivative: bool = False) -> None:
        variables = self._variables
        variables.record_solution(context.undo, with_derivative)
        outputs = self._outputs(variables.slots, context, precision, with_derivative)
        variables.residual[:] = variables.targets - outputs[:, 0]
        self.drift = None
        if with_derivative:
            variables.derivative[:] = -outputs[:, 1]
            self.drift = Drift.starting(self.gamma, variables.derivative)
        self.rounding = self.rounding._replace(doubt=0.0, error=0.0)
        if precision is SINGLE:
            self.rounding = self.rounding.after(np.abs(variables.beta).sum(), context.matrix.magnitude, precision, 0.0)

    def audit(self, context: SolveContext) -> bool:
        """Check a spread of residuals, and those most in doubt. Renew them all if they are off."""
        variables = self._variables
        spread = np.arange(0, variables.size, 1 + variables.size // _AUDITED_SPREAD)
        sample = np.concatenate((spread, context.matrix.least_accurate(variables.slots, _AUDITED_HARDEST)))
        exact = self._outputs(variables.slots[sample], context, DOUBLE)[:, 0]
        error = float(np.abs(variables.targets[sample] - exact - variables.residual[sample]).max())
        if error <= context.tol / 4:
            self.rounding = self.rounding._replace(doubt=error, error=max(self.rounding.error, error))
            return True
        rough = self._outputs(variables.slots[sample], context, self.move_precision(context))[:, 0]
        self.rounding = self.rounding._replace(needs_double_sums=bool(np.abs(rough - exact).max() > context.tol / 8))
        self.forget_support()
        self.renew(context, DOUBLE, with_derivative=self.drift is not None)
        return False

    def _expansion_at(self, gamma: float, context: SolveContext) -> Expansion:
        if self._expansion is None or self._expansion[0] != gamma:
            matrix = context.matrix if gamma == context.matrix.gamma else context.matrix.with_gamma(gamma)
            self._expansion = gamma, matrix.sum_of_columns(*self.support(), self.sum_precision(context))
        return self._expansion[1]

    def _outputs(
        self, slots: np.ndarray, context: SolveContext, precision: Precision, with_derivative: bool = False
    ) -> np.ndarray:
        expansion = context.matrix.sum_of_columns(*self.support(), precision, len(slots))
        if with_derivative:
            expansion = expansion.with_derivative()
        return expansion.at(context.matrix.rows, slots, context.workers)
