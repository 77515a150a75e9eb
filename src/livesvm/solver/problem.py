"""A dual problem that stays solved while rows come and go. `dual` states the mathematics."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from livesvm._growing import room_for
from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.cache import ColumnCache
from livesvm.kernels.gram import CachedGram, Gram
from livesvm.kernels.kernel import DOUBLE, OVERFLOW, SINGLE, Expansion, Kernel, Precision
from livesvm.kernels.rows import Rows
from livesvm.solver.descent import Descent
from livesvm.solver.dual import Dual
from livesvm.solver.feasibility import follow_bounds, restore_sum
from livesvm.solver.rounding import Rounding
from livesvm.solver.survey import extremes

_BETA, _RESIDUAL, _LOWER, _UPPER, _TARGET = range(5)
_NONE = np.empty(0, np.int64)
_FEW = 32  # rows


class Setting(NamedTuple):
    """What a problem needs from outside for one call."""

    kernel: Kernel
    rows: Rows
    norms: np.ndarray  # squared, by slot
    magnitude: float  # Kernel.magnitude of the rows
    tol: float
    most_steps: float
    cache_bytes: float
    workers: Workers
    undo: Undo
    report: Callable[[float], None]


class Problem:
    """Rows are known by their slots in `Setting.rows`. Each change keeps the residuals true; `solve` does the rest."""

    def __init__(self) -> None:
        self.size = 0
        self.epsilon = self.total = 0.0
        self.steps = 0  # of the last solve
        self._slots = np.empty(0, np.int64)
        self._table = np.empty((5, 0))
        self._retired = _NONE  # positions
        self.top, self.bottom, self.intercept, self.free = -np.inf, np.inf, 0.0, 0
        self._rounding = Rounding()
        self._support: tuple[np.ndarray, np.ndarray] | None = None
        self._expansion: Expansion | None = None
        self._cache: ColumnCache | None = None

    @property
    def slots(self) -> np.ndarray:
        return self._slots[: self.size]

    @property
    def beta(self) -> np.ndarray:
        return self._table[_BETA, : self.size]

    @property
    def residual(self) -> np.ndarray:
        return self._table[_RESIDUAL, : self.size]

    @property
    def targets(self) -> np.ndarray:
        return self._table[_TARGET, : self.size]

    @property
    def gap(self) -> float:
        return max(self.top - self.bottom, 0.0)

    @property
    def objective(self) -> float:
        return float(self.epsilon * np.abs(self.beta).sum() - self.beta @ (self.targets + self.residual) / 2)

    def is_solved(self, epsilon: float, total: float, tol: float) -> bool:
        unchanged = (epsilon, total) == (self.epsilon, self.total) and len(self._retired) == 0
        return unchanged and self.top - self.bottom <= self._rounding.goal(tol) and self._rounding.is_trusted(tol)

    def sum_precision(self, setting: Setting) -> Precision:
        """What is needed to evaluate the whole of Kβ, as a prediction does."""
        return DOUBLE if self._rounding.needs_double_sums else self._move_precision(setting)

    def support(self) -> tuple[np.ndarray, np.ndarray]:
        """The slots and coefficients of the rows with β ≠ 0."""
        if self._support is None:
            positions = (self.beta != 0).nonzero()[0]
            self._support = self.slots[positions], self.beta[positions]
        return self._support

    def expansion(self, setting: Setting) -> Expansion:
        """x ↦ Σβ K(x, row). It is the same object for as long as β stands."""
        if self._expansion is None:
            self._expansion = self._expand(setting, self.sum_precision(setting))
        return self._expansion

    def add(
        self, slots: np.ndarray, targets: np.ndarray, lower: np.ndarray, upper: np.ndarray, setting: Setting
    ) -> None:
        """New rows start at β = 0."""
        self._begin(setting)
        residual = targets
        if self.size:
            residual = targets - self.expansion(setting).at(setting.rows, slots, setting.workers)[:, 0]
        start, stop = self.size, self.size + len(slots)
        if stop > len(self._slots):
            self._reserve(stop)
        self._slots[start:stop], self.size = slots, stop
        new = self._table[:, start:stop]
        new[_BETA], new[_RESIDUAL], new[_LOWER], new[_UPPER], new[_TARGET] = 0.0, residual, lower, upper, targets
        if (bound := float((upper - lower).max())) > self._rounding.largest_bound:
            self._rounding = self._rounding._replace(largest_bound=bound)
        top, bottom, level, _ = extremes(self._dual(start))
        self.top, self.bottom = max(self.top, top), min(self.bottom, bottom)
        if self.free == 0 or not np.isfinite(level):
            self._survey()

    def retire(self, slots: np.ndarray, setting: Setting) -> None:
        """Those of `slots` that are here leave at the next `solve` or `dismiss`, and need their features till then.

        A few rows can leave in the course of solving, which saves a pass over all the residuals.
        """
        gone = (self.slots == slots[0] if len(slots) == 1 else np.isin(self.slots, slots)).nonzero()[0]
        if len(gone) == 0:
            return
        self._begin(setting)
        setting.undo.items(self._table, (slice(_LOWER, _TARGET), gone))
        self._table[_LOWER:_TARGET, gone] = 0.0
        self._retired = np.union1d(self._retired, gone) if len(self._retired) else gone
        if len(self._retired) > min(_FEW, self.size // 8):
            self.dismiss(setting)

    def dismiss(self, setting: Setting) -> None:
        """Take out the retired rows now."""
        gone = self._retired
        if len(gone) == 0:
            return
        self._begin(setting)
        if self.beta[gone].any():
            self._move(self._feasible(self.total), setting)
        size = self.size - len(gone)
        staying = np.ones(len(gone), bool)
        staying[gone[gone >= size] - size] = False
        holes, fillers = gone[gone < size], size + staying.nonzero()[0]
        if self._cache is not None:
            self._cache.remove(gone, holes, fillers, size)
        touched = np.concatenate((holes, np.arange(size, self.size)))  # `add` will write over the tail
        for array, index in ((self._slots, touched), (self._table, (slice(None), touched))):
            setting.undo.items(array, index)
            array[..., holes] = array[..., fillers]
        if self._table[_BETA, holes].any():
            self._expansion = self._support = None  # order decides rounding, which a loaded copy must share
        self.size, self._retired, self._rounding = size, _NONE, self._rounding if size else Rounding()
        self._survey()

    def set_bounds(self, lower: np.ndarray, upper: np.ndarray, setting: Setting) -> None:
        self._begin(setting)
        factor, beta = follow_bounds(self._dual(), lower, upper)
        setting.undo.items(self._table, (slice(_TARGET), slice(self.size)))
        self._table[_LOWER, : self.size], self._table[_UPPER, : self.size] = lower, upper
        self.beta[:] *= factor
        self.residual[:] = self.targets + factor * (self.residual - self.targets)
        largest = float((upper - lower).max(initial=0.0))
        self._rounding = self._rounding._replace(largest_bound=largest, doubt=factor * self._rounding.doubt)
        self.total = restore_sum(self._dual(), beta, factor * self.total)
        same = np.abs(beta - self.beta) <= 1e-14 * np.abs(beta)
        self.beta[same] = beta[same]
        self._move(beta, setting)
        self._survey()

    def restart(self, targets: np.ndarray, setting: Setting) -> None:
        """Keep β, and work out the residuals again: the kernel or the rows' values have changed."""
        self._begin(setting)
        setting.undo.items(self._table, (_TARGET, slice(self.size)))
        self.targets[:] = targets
        self._cache, self._rounding = None, Rounding(self._rounding.largest_bound)
        self._refresh(setting, self._move_precision(setting))

    def renumber(self, new_slot_of: np.ndarray, setting: Setting) -> None:
        self._begin(setting)
        slots = np.empty_like(self._slots)
        slots[: self.size] = new_slot_of[self.slots]
        self._slots, self._expansion, self._support = slots, None, None

    def solve(self, epsilon: float, total: float, setting: Setting) -> None:
        """Reach a gap within tol, unless the steps run out or progress stalls."""
        self._begin(setting)
        self.steps = 0
        precision = self._move_precision(setting)
        if (epsilon, total) != (self.epsilon, self.total) or (len(self._retired) and self.beta[self._retired].any()):
            self.epsilon = epsilon
            start = self._feasible(total)
            if np.count_nonzero(start != self.beta) <= 2 * _FEW:
                self._descend(setting, precision, start)
            else:
                self._move(start, setting)
                self._survey()
        self.dismiss(setting)
        for attempt in range(4):
            if self.gap > self._rounding.goal(setting.tol):
                self._descend(setting, precision)
            stalled = self.gap > self._rounding.goal(setting.tol)
            trusted = self._rounding.is_trusted(setting.tol) or self._audit(setting)
            if trusted and (self.gap <= self._rounding.goal(setting.tol) or (stalled and precision is DOUBLE)):
                break
            if stalled or (attempt > 0 and not trusted):
                precision = DOUBLE

    def state(self) -> dict[str, Any]:
        """Everything but the slots, whose numbers belong to the store."""
        return {
            "table": self._table[:, : self.size],
            "epsilon": self.epsilon,
            "total": self.total,
            "steps": self.steps,
            "intercept": self.intercept,
            "largest_bound": self._rounding.largest_bound,
            "doubt": self._rounding.doubt,
            "error": self._rounding.error,
            "needs_double_sums": self._rounding.needs_double_sums,
        }

    @classmethod
    def from_state(cls, slots: np.ndarray, state: dict[str, Any]) -> "Problem":
        problem = cls()
        problem._reserve(len(slots))
        problem.size = len(slots)
        problem.slots[:] = slots
        problem._table[:, : problem.size] = state["table"].reshape(5, len(slots))
        problem.epsilon = float(state["epsilon"])
        problem.total = float(state["total"])
        problem.steps = int(state["steps"])
        problem._rounding = Rounding(
            largest_bound=float(state["largest_bound"]),
            doubt=float(state["doubt"]),
            error=float(state["error"]),
            needs_double_sums=bool(state["needs_double_sums"]),
        )
        problem._survey()
        problem.intercept = float(state["intercept"])
        return problem

    def _begin(self, setting: Setting) -> None:
        if self._cache is not None:
            setting.undo.call(lambda: setattr(self, "_cache", None))
        setting.undo.attributes(self)

    def _begin_moving(self, setting: Setting) -> None:
        setting.undo.items(self._table, (slice(_LOWER), slice(self.size)))
        self._expansion = self._support = None

    def _reserve(self, needed: int) -> None:
        capacity = room_for(self.size, needed)
        slots, table = np.empty(capacity, np.int64), np.empty((5, capacity))
        slots[: self.size], table[:, : self.size] = self.slots, self._table[:, : self.size]
        self._slots, self._table, self._cache = slots, table, None

    def _dual(self, start: int = 0) -> Dual:
        table = self._table[:, start : self.size]
        return Dual(table[_BETA], table[_RESIDUAL], table[_LOWER], table[_UPPER], self.epsilon)

    def _survey(self) -> None:
        self.top, self.bottom, self.intercept, self.free = extremes(self._dual())
        if not np.isfinite(self.intercept):
            raise ValueError(OVERFLOW)

    def _move_precision(self, setting: Setting) -> Precision:
        return self._rounding.of_moves(setting.kernel.name, setting.magnitude, setting.tol)

    def _gram(self, setting: Setting, precision: Precision) -> Gram:
        gram = Gram(setting.kernel, setting.rows, self.slots, precision, setting.workers)
        if on_gpu := gram.on_gpu():
            self._cache = None
            return on_gpu
        length = precision.padded(len(self._slots))
        lines = CachedGram.lines_worth_keeping(gram, length, setting.cache_bytes)
        if lines == 0:
            self._cache = None
            return gram
        if self._cache is None or (len(self._cache.lines), self._cache.lines.dtype) != (lines, precision.like.dtype):
            self._cache = ColumnCache(lines, length, precision.like.dtype)
        return CachedGram(gram, self._cache)

    def _expand(self, setting: Setting, precision: Precision) -> Expansion:
        return setting.kernel.sum_of_columns(setting.rows, *self.support(), precision)

    def _add_doubt(self, travel: float, setting: Setting, precision: Precision) -> None:
        self._rounding = self._rounding.after(travel, setting.magnitude, precision, self.intercept)

    def _feasible(self, total: float) -> np.ndarray:
        """A β that is zero on the retired rows, and sums to `total` if it can. The caller must move to it."""
        beta = self.beta.copy()
        beta[self._retired] = 0.0
        self.total = restore_sum(self._dual(), beta, total)
        return beta

    def _move(self, beta: np.ndarray, setting: Setting) -> None:
        self._begin_moving(setting)
        moved = (beta != self.beta).nonzero()[0]
        if len(moved):
            change, precision = beta[moved] - self.beta[moved], self._move_precision(setting)
            self._gram(setting, precision).apply(np.arange(self.size), moved, -change, self.residual)
            self.beta[:] = beta
            self._add_doubt(np.abs(change).sum(), setting, precision)

    def _descend(self, setting: Setting, precision: Precision, start: np.ndarray | None = None) -> None:
        self._begin_moving(setting)
        gram = self._gram(setting, precision)
        descent = Descent(gram, setting.most_steps - self.steps, setting.report)
        descent.run(self._dual(), self._rounding.goal(setting.tol), start)
        self.steps += descent.steps
        self._survey()
        self._add_doubt(descent.travel, setting, DOUBLE if gram.is_on_gpu else precision)
        if gram.is_on_gpu:
            self._rounding = self._rounding.unaudited(self.beta, setting.tol)

    def _outputs(self, slots: np.ndarray, setting: Setting, precision: Precision) -> np.ndarray:
        return self._expand(setting, precision).at(setting.rows, slots, setting.workers)[:, 0]

    def _refresh(self, setting: Setting, precision: Precision) -> None:
        self._begin_moving(setting)
        self.residual[:] = self.targets - self._outputs(self.slots, setting, precision)
        self._survey()
        self._rounding = self._rounding._replace(doubt=0.0, error=0.0)
        if precision is SINGLE:
            self._add_doubt(np.abs(self.beta).sum(), setting, precision)

    def _audit(self, setting: Setting) -> bool:
        """Check a spread of residuals, and those of the farthest rows. Renew them all if they are off."""
        spread = np.arange(0, self.size, 1 + self.size // 24)
        sample = np.concatenate((spread, np.argpartition(setting.norms[self.slots], -min(8, self.size))[-8:]))
        exact = self._outputs(self.slots[sample], setting, DOUBLE)
        error = float(np.abs(self.targets[sample] - exact - self.residual[sample]).max())
        if error <= setting.tol / 4:
            self._rounding = self._rounding._replace(doubt=error, error=max(self._rounding.error, error))
            return True
        rough = self._outputs(self.slots[sample], setting, self._move_precision(setting))
        self._rounding = self._rounding._replace(needs_double_sums=bool(np.abs(rough - exact).max() > setting.tol / 8))
        self._refresh(setting, DOUBLE)
        return False
