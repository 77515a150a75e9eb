"""A problem's numbers for each row, in arrays that grow and shrink."""

import numpy as np

from livesvm._growing import room_for
from livesvm._jit import jit_brief
from livesvm._undo import Undo
from livesvm.solver.dual import Dual

_LINES = 6
_DERIVATIVE, _BETA, _RESIDUAL, _LOWER, _UPPER, _TARGET = range(_LINES)


class Variables:
    """Rows have positions from 0 to `size`, and are known outside by their `slots` in the kernel matrix.

    They stay in the order in which they joined, so that it shows no trace of those that have left.
    """

    def __init__(self) -> None:
        self._allocate(0, 0)

    @property
    def capacity(self) -> int:
        return len(self._all_slots)

    @property
    def beta(self) -> np.ndarray:
        return self._table[_BETA]

    @property
    def residual(self) -> np.ndarray:
        return self._table[_RESIDUAL]

    @property
    def targets(self) -> np.ndarray:
        return self._table[_TARGET]

    @property
    def derivative(self) -> np.ndarray:
        """∂r/∂ln(gamma), while `Residuals` keeps it."""
        return self._table[_DERIVATIVE]

    @property
    def is_pinned(self) -> np.ndarray:
        """The rows whose bounds hold β at zero, so that they play no part but to have residuals."""
        return self._table[_LOWER] == self._table[_UPPER]

    def dual(self, epsilon: float, start: int = 0) -> Dual:
        table = self._table[:, start:] if start else self._table
        return Dual(table[_BETA], table[_RESIDUAL], table[_LOWER], table[_UPPER], epsilon)

    def append(self, slots: np.ndarray, targets: np.ndarray, lower: np.ndarray, upper: np.ndarray, undo: Undo) -> None:
        """New rows have β = 0. The caller works out their residuals."""
        undo.attributes(self)
        start = self.size
        size = start + len(slots)
        if self._first + size > self.capacity:
            old_slots, old_table = self.slots, self._table
            self._allocate(start, room_for(start, size))
            self.slots[:] = old_slots
            self._table[:] = old_table
        self._use(self._first, size)
        self.slots[start:] = slots
        _fill(self._whole_table, self._first + start, targets, lower, upper)

    def remove(self, gone: np.ndarray, undo: Undo) -> None:
        """`gone` is in order. The rows before or after them close up, whichever are fewer."""
        undo.attributes(self)
        is_early = gone[0] + gone[-1] < self.size
        span = slice(0, gone[-1] + 1) if is_early else slice(gone[0], self.size)
        stays = np.ones(span.stop - span.start, bool)
        stays[gone - span.start] = False
        shift = len(gone) if is_early else 0
        closed = slice(span.start + shift, span.stop + shift - len(gone))
        for array in (self.slots, self._table):
            undo.items(array, (..., span))
            array[..., closed] = array[..., span].compress(stays, axis=-1)
        self._use(self._first + shift, self.size - len(gone))

    def set_bounds(
        self, where: np.ndarray | slice, lower: np.ndarray | float, upper: np.ndarray | float, undo: Undo
    ) -> None:
        undo.items(self._table, (slice(_LOWER, _UPPER + 1), where))
        self._table[_LOWER, where] = lower
        self._table[_UPPER, where] = upper

    def set_targets(self, targets: np.ndarray, undo: Undo) -> None:
        undo.items(self._table, _TARGET)
        self.targets[:] = targets

    def record_solution(self, undo: Undo, with_derivative: bool) -> None:
        """Call before changing β or the residuals."""
        undo.items(self._table, slice(_DERIVATIVE if with_derivative else _BETA, _RESIDUAL + 1))

    def renumber(self, new_slot_of: np.ndarray, undo: Undo) -> None:
        undo.items(self.slots, slice(None))
        self.slots[:] = new_slot_of[self.slots]

    def copy(self) -> "Variables":
        twin = Variables.from_table(self.slots, self.table())
        twin.derivative[:] = self.derivative
        return twin

    def table(self) -> np.ndarray:
        """A line each for β, residuals, lower bounds, upper bounds and targets."""
        return self._table[_BETA:]

    @classmethod
    def from_table(cls, slots: np.ndarray, table: np.ndarray) -> "Variables":
        variables = cls()
        variables._allocate(len(slots), room_for(0, len(slots)))
        variables.slots[:] = slots
        variables._table[_BETA:] = table.reshape(_LINES - _BETA, len(slots))
        return variables

    def _allocate(self, size: int, capacity: int) -> None:
        self._all_slots = np.empty(capacity, np.int64)
        self._whole_table = np.empty((_LINES, capacity))
        self._use(0, size)

    def _use(self, first: int, size: int) -> None:
        self._first = first
        self.size = size
        self.slots = self._all_slots[first : first + size]
        self._table = self._whole_table[:, first : first + size]


@jit_brief
def _fill(table: np.ndarray, start: int, targets: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> None:
    for at in range(len(targets)):
        row = start + at
        table[_BETA, row] = table[_DERIVATIVE, row] = 0.0
        table[_RESIDUAL, row] = table[_TARGET, row] = targets[at]
        table[_LOWER, row] = lower[at]
        table[_UPPER, row] = upper[at]
