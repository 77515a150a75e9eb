"""A dual problem that stays solved while rows come and go. `dual` states the mathematics."""

from copy import copy
from math import exp, inf
from typing import Any

import numpy as np

from livesvm._undo import Undo
from livesvm.kernels.expansion import Expansion
from livesvm.kernels.kernel import OVERFLOW
from livesvm.kernels.precision import DOUBLE, Precision
from livesvm.solver import nu
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.descent import Descent
from livesvm.solver.drift import harmless_steps
from livesvm.solver.dual import Dual, widest_range
from livesvm.solver.feasibility import follow_bounds, restore_sum
from livesvm.solver.residuals import Residuals
from livesvm.solver.rounding import Rounding
from livesvm.solver.survey import extremes
from livesvm.solver.variables import Variables

UNBOUNDED = 1e20  # bounds from here on stand for none
_NONE = np.empty(0, np.int64)
_FEW = 32  # rows
_ATTEMPTS = 4  # at a solution that passes the audit
_MARGIN_ESTIMATES = 8  # each gives the tolerance for the next
_AIM = 0.95  # of the goal: rows outside the working set move a little too
_AIM_WHILE_MOVING = 0.7  # if gamma or the margin will move it, so that it stays met for a while


class Problem:
    """Each change keeps the residuals true; `solve` does the rest."""

    def __init__(self) -> None:
        self._tol_factor = 1.0  # on the context's tol
        self.variables = Variables()
        self.residuals = Residuals(self.variables)
        self.constraints = Constraints()
        self.epsilon = 0.0
        self.total = 0.0  # short of the constraint only if the bounds leave no room
        self.steps = 0  # of the last solve
        self.top, self.bottom, self.intercept, self.free = -inf, inf, 0.0, 0
        self._thin_margin = nu.THIN_MARGIN
        self._retired = _NONE  # positions
        self._solved_for: tuple[float, float, float] | None = None  # tol, and the least and largest gamma

    @property
    def size(self) -> int:
        return self.variables.size

    @property
    def margin(self) -> float:
        """What outputs are divided by to give decision values."""
        return max(1 - self.epsilon, nu.LEAST_MARGIN) if self.constraints.has_margin else 1.0

    @property
    def gap(self) -> float:
        """In the units of decision values, at the gamma of the last solve."""
        gap = self.top - self.bottom
        return 0.0 if gap < 0 else gap / self.margin if self.constraints.has_margin else gap

    def gap_at(self, gamma: float) -> float:
        """The same, for a gamma at which it `is_solved`."""
        top, bottom, _, _ = extremes(self._dual()._replace(residual=self.residuals.at_gamma(gamma)))
        return max(top - bottom, 0.0) / self.margin

    def objective_at(self, gamma: float) -> float:
        beta, targets = self.variables.beta, self.variables.targets
        quadratic = beta @ (targets - self.residuals.at_gamma(gamma)) / 2
        if self.constraints.has_margin:
            return float(quadratic / self.margin**2)
        return float(quadratic - beta @ targets + self.constraints.epsilon * np.abs(beta).sum())

    def support(self) -> tuple[np.ndarray, np.ndarray]:
        return self.residuals.support()

    def expansion(self, context: SolveContext) -> Expansion:
        """x ↦ Σβ K(x, row), not yet divided by `margin`."""
        return self.residuals.expansion(self._scaled(context))

    def sum_precision(self, context: SolveContext) -> Precision:
        return self.residuals.sum_precision(self._scaled(context))

    def is_solved(self, constraints: Constraints, tol: float, gamma: float) -> bool:
        if self.variables.size == 0 or constraints != self.constraints:
            return False
        if self._solved_for is None or self._solved_for[0] != tol:
            self._solved_for = tol, *self._gammas_solved_for(tol)
        return self._solved_for[1] <= gamma <= self._solved_for[2]

    def add(
        self, slots: np.ndarray, targets: np.ndarray, lower: np.ndarray, upper: np.ndarray, context: SolveContext
    ) -> None:
        """New rows start at β = 0."""
        context = self._begin(context, follows_gamma=not self.residuals.can_add_rows(context))
        start = self.variables.size
        self.variables.append(slots, targets, lower, upper, context.undo)
        self.residuals.work_out_last(len(slots), context)
        rounding = self.residuals.rounding
        if (bound := widest_range(lower, upper)) > rounding.largest_bound:
            self.residuals.rounding = rounding._replace(largest_bound=bound)
        top, bottom, level, _ = extremes(self.variables.dual(self.epsilon, start))
        self.top = max(self.top, top)
        self.bottom = min(self.bottom, bottom)
        if self.free == 0 or not np.isfinite(level):
            self._survey()

    def retire(self, slots: np.ndarray, context: SolveContext) -> None:
        """Those of `slots` that are here leave at the next `solve` or `dismiss`, and need their features till then.

        A few rows can leave in the course of solving, which saves a pass over all the residuals.
        """
        own = self.variables.slots
        gone = (own == slots[0] if len(slots) == 1 else np.isin(own, slots)).nonzero()[0]
        if len(gone) == 0:
            return
        self._begin(context)
        self.variables.set_bounds(gone, 0.0, 0.0, context.undo)
        self._retired = np.union1d(self._retired, gone) if len(self._retired) else gone
        if len(self._retired) > min(_FEW, self.size // 8):
            self.dismiss(context)

    def dismiss(self, context: SolveContext) -> None:
        """Take out the retired rows now."""
        if len(self._retired) == 0:
            return
        context = self._begin(context)
        if self.variables.beta[self._retired].any():
            self.residuals.move(self._feasible(self.total), context, self.intercept)
        self.residuals.remove(self._retired, context.undo)
        self._retired = _NONE
        self._survey()

    def set_bounds(self, lower: np.ndarray, upper: np.ndarray, context: SolveContext) -> None:
        context = self._begin(context)
        variables, residuals = self.variables, self.residuals
        factor, beta = follow_bounds(self._dual(), lower, upper)
        variables.set_bounds(slice(self.size), lower, upper, context.undo)
        residuals.rescale(factor, context.undo)
        residuals.rounding = residuals.rounding._replace(largest_bound=widest_range(lower, upper))
        self.total = restore_sum(self._dual(), beta, factor * self.total)
        same = np.abs(beta - variables.beta) <= 1e-14 * np.abs(beta)
        variables.beta[same] = beta[same]
        residuals.move(beta, context, self.intercept)
        self._survey()

    def restart(self, targets: np.ndarray, context: SolveContext) -> None:
        """Keep β, and work out the residuals again: the kernel or the rows' values have changed."""
        context = self._begin(context, follows_gamma=False)
        self.variables.set_targets(targets, context.undo)
        self.residuals.restart(context)
        self._survey()

    def renumber(self, new_slot_of: np.ndarray, undo: Undo) -> None:
        self.residuals.begin(undo)
        self.variables.renumber(new_slot_of, undo)
        self.residuals.forget_support()

    def solve(self, constraints: Constraints, context: SolveContext) -> None:
        """Reach a gap within tol, unless the steps run out or progress stalls."""
        if not constraints.nu and self._stands(constraints, context):  # as after most new rows
            context.undo.attributes(self)
            self.steps = 0
            return
        scaled = self._begin(context)
        self.steps = 0
        is_displaced = len(self._retired) > 0 and self.variables.beta[self._retired].any()
        if is_displaced or constraints.nu or (constraints, constraints.total) != (self.constraints, self.total):
            self.constraints = constraints
            self.epsilon = self.epsilon if constraints.nu else constraints.epsilon
            start = self._feasible(constraints.total)
            if np.count_nonzero(start != self.variables.beta) <= 2 * _FEW:
                self._descend(scaled, self.residuals.move_precision(scaled), start)
            else:
                self.residuals.move(start, scaled, self.intercept)
                self._survey()
        self.dismiss(context)
        for _ in range(_MARGIN_ESTIMATES if constraints.has_margin else 1):
            has_converged = self._converge(self._scaled(context))
            if self.margin < nu.THIN_MARGIN and self.size:
                self._thin_margin = nu.thin_margin(self.variables.slots, self._dual(), context)
            if not has_converged or self._is_within(self._tolerance(context.tol)):
                break

    def copy(self, tol_factor: float) -> "Problem":
        """For a solved problem. The copy is held to `tol_factor` × the context's tol."""
        twin = copy(self)
        twin._tol_factor = tol_factor
        twin._solved_for = None
        twin.variables = self.variables.copy()
        twin.residuals = self.residuals.copy(twin.variables)
        return twin

    def state(self, numbering: np.ndarray, gamma: float) -> dict[str, Any]:
        """`numbering` gives each slot's number in the saved store.

        Earlier values of gamma would tell of rows that have left, so they are not saved. They are dropped here too,
        so that a loaded copy goes on as this one does.
        """
        self.residuals.anchor(gamma)
        dual = self._dual()
        self.top, self.bottom, _, _ = extremes(dual)
        self._solved_for = None
        variables, rounding, constraints = self.variables, self.residuals.rounding, self.constraints
        state = {
            "rows": numbering[variables.slots],
            "table": variables.table(),
            "epsilon": self.epsilon,
            "total": self.total,
            "steps": self.steps,
            "intercept": self.intercept,
            "largest_bound": widest_range(dual.lower, dual.upper),
            "doubt": rounding.doubt,
            "error": rounding.error,
            "needs_double_sums": rounding.needs_double_sums,
        }
        if constraints.nu:
            state["nu"] = {
                "share": constraints.nu,
                "unheld_bounds": constraints.unheld_bounds,
                "has_margin": constraints.has_margin,
            }
        return state

    @classmethod
    def from_state(cls, state: dict[str, Any], gamma: float) -> "Problem":
        problem = cls()
        problem.variables = Variables.from_table(state["rows"], state["table"])
        problem.residuals = Residuals(problem.variables, gamma)
        problem.residuals.rounding = Rounding(
            largest_bound=float(state["largest_bound"]),
            doubt=float(state["doubt"]),
            error=float(state["error"]),
            needs_double_sums=bool(state["needs_double_sums"]),
        )
        problem.epsilon = float(state["epsilon"])
        problem.total = float(state["total"])
        problem.steps = int(state["steps"])
        problem._survey()
        problem.intercept = float(state["intercept"])
        problem.constraints = Constraints(problem.epsilon, problem.total)
        if saved := state.get("nu"):
            problem.constraints = Constraints(0.0, 0.0, saved["share"], saved["unheld_bounds"], saved["has_margin"])
        return problem

    def _begin(self, context: SolveContext, follows_gamma: bool = True) -> SolveContext:
        """Call before any change. Returns the context with this problem's own tolerance."""
        context.undo.attributes(self)
        self.residuals.begin(context.undo)
        self._solved_for = None
        context = self._scaled(context)
        if follows_gamma and self.residuals.gamma != context.matrix.gamma:
            self.residuals.follow_gamma(context)
            self._survey()
        return context

    def _scaled(self, context: SolveContext) -> SolveContext:
        tol = self._tolerance(context.tol)
        return context if tol == context.tol else context._replace(tol=tol)

    def _tolerance(self, tol: float) -> float:
        """On the gap in outputs. Until it is solved, the margin may be wider than it seems by as much as the gap."""
        tol *= self._tol_factor
        if not self.constraints.has_margin:
            return tol
        return tol * max(1 - self.epsilon + max(self.top - self.bottom, 0.0), self._thin_margin)

    def _is_within(self, tol: float) -> bool:
        rounding = self.residuals.rounding
        return self.top - self.bottom <= rounding.goal(tol) and rounding.is_trusted(tol)

    def _stands(self, constraints: Constraints, context: SolveContext) -> bool:
        """Whether it is solved as it is, with no need to follow gamma."""
        gamma = self.residuals.gamma
        return gamma == context.matrix.gamma and constraints == self.constraints and self._is_optimal(context.tol)

    def _is_optimal(self, tol: float) -> bool:
        is_feasible = len(self._retired) == 0 and self.total == self.constraints.total
        return is_feasible and self._is_within(self._tolerance(tol))

    def _gammas_solved_for(self, tol: float) -> tuple[float, float]:
        gamma, drift = self.residuals.gamma, self.residuals.drift
        if not self._is_optimal(tol):
            return inf, -inf
        if drift is None or self.free == 0:  # with no free row, the intercept could move far
            return gamma, gamma
        tol = self._tolerance(tol)
        reach = drift.including(gamma, self.variables.derivative).widened(tol)
        goal = self.residuals.rounding.with_error(reach.error).goal(tol)
        if self.top - self.bottom > goal:
            return gamma, gamma
        middle = (self.top + self.bottom) / 2
        down, up = harmless_steps(self._dual(), self.variables.derivative, middle - goal / 2, middle + goal / 2)
        return max(reach.least, gamma * exp(down)), min(reach.most, gamma * exp(min(up, 1.0)))

    def _most_change(self, context: SolveContext) -> float:
        """With no bounds, β runs away if no margin exists. Past this, rounding would hide one anyway."""
        if self.residuals.rounding.largest_bound < UNBOUNDED:
            return inf
        sample = self.variables.slots[:: 1 + self.size // _FEW]
        return context.tol / (DOUBLE.rounding * max(np.abs(context.matrix.diagonal(sample)).mean(), 1 / UNBOUNDED))

    def _dual(self) -> Dual:
        return self.variables.dual(self.epsilon)

    def _norm(self, beta: np.ndarray) -> nu.Norm | None:
        return nu.Norm.of(self._dual(), beta, self.constraints) if self.constraints.nu else None

    def _survey(self) -> None:
        if (norm := self._norm(self.variables.beta)) is not None:
            self.epsilon = nu.best_epsilon(self._dual(), norm)
        self.top, self.bottom, self.intercept, self.free = extremes(self._dual())
        if not np.isfinite(self.intercept):
            raise ValueError(OVERFLOW)

    def _feasible(self, total: float) -> np.ndarray:
        """A β that is zero on the retired rows, and meets the constraints if it can. The caller must move to it."""
        beta = self.variables.beta.copy()
        beta[self._retired] = 0.0
        if self.constraints.nu:
            nu.restore(self._dual(), beta, self.constraints)
        else:
            self.total = restore_sum(self._dual(), beta, total)
        return beta

    def _converge(self, context: SolveContext) -> bool:
        """Whether the gap was brought within the goal."""
        residuals = self.residuals
        precision = residuals.move_precision(context)
        for attempt in range(_ATTEMPTS):
            if self.top - self.bottom > residuals.rounding.goal(context.tol):
                self._descend(context, precision)
            stalled = self.top - self.bottom > residuals.rounding.goal(context.tol)
            trusted = residuals.rounding.is_trusted(context.tol) or residuals.audit(context)
            if not trusted:
                self._survey()
            if self._is_within(context.tol) and trusted:
                return True
            if trusted and stalled and precision is DOUBLE:
                break
            if stalled or (attempt > 0 and not trusted):
                precision = DOUBLE
        return False

    def _descend(self, context: SolveContext, precision: Precision, start: np.ndarray | None = None) -> None:
        residuals = self.residuals
        gram = residuals.begin_move(context, precision)
        norm = self._norm(self.variables.beta if start is None else start)
        descent = Descent(gram, context.most_steps - self.steps, context.report, norm, self._most_change(context))
        is_moving = residuals.drift is not None or self.constraints.has_margin
        goal = residuals.rounding.goal(context.tol)
        descent.run(self._dual(), goal, _AIM_WHILE_MOVING if is_moving else _AIM, start)
        self.steps += descent.steps
        self._survey()
        residuals.end_move(gram, descent.l1_change, context, self.intercept)
