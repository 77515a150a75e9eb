"""Following a gamma that moves a little with every row, as "scale" does.

Working out the residuals again would cost rows × support vectors each time. Instead their derivative by ln(gamma) is
kept, and they are moved along it. The error of that grows as the square of the distance, and when it could reach
`SHARE` of tol they are renewed.
"""

from math import exp, inf, log
from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_brief
from livesvm.kernels.gram import Gram
from livesvm.solver.dual import SNAP, Dual, slopes

SHARE = 1 / 8
_CURVATURE = 4.0  # the second derivative is taken to be at most this many times the largest first one (0.8 to 3 seen)
_LEAST_STEEPNESS = 1.0  # lest a first derivative be small by chance
_USUAL_STEEPNESS = 4.0  # until it has been measured
_ROOM = 0.1  # of the widest range, that a problem may fall behind by before it is looked at again
_STEPS_TO_REPAY = 3  # the derivative costs a renewal, so it must last some steps


class Drift(NamedTuple):
    """The range of gamma since the residuals were renewed, and the largest size that their derivative has had."""

    least: float
    most: float
    steepness: float

    @classmethod
    def starting(cls, gamma: float, derivative: np.ndarray) -> "Drift":
        return cls(gamma, gamma, _LEAST_STEEPNESS).including(gamma, derivative)

    def including(self, gamma: float, derivative: np.ndarray) -> "Drift":
        steepness = max(self.steepness, derivative.max(initial=0.0), -derivative.min(initial=0.0))
        return Drift(min(self.least, gamma), max(self.most, gamma), steepness)

    @property
    def error(self) -> float:
        """A bound on what following the derivative has added to a residual."""
        return _CURVATURE * self.steepness * log(self.most / self.least) ** 2 / 2 if self.least > 0 else inf

    def widened(self, tol: float) -> "Drift":
        """With some room each way, within what `tol` allows."""
        widest = _widest(self.steepness, tol)
        room = exp(min(max(widest - log(self.most / self.least), 0.0) / 2, _ROOM * widest))
        return self._replace(least=self.least / room, most=self.most * room)


class TrackingGram(Gram):
    """Corrects the derivative in the same pass as the residuals, whenever that pass takes in every row."""

    def __init__(self, gram: Gram, beta: np.ndarray, derivative: np.ndarray) -> None:
        super().__init__(gram.matrix, gram.slots, gram.precision, gram.workers)
        self.working_set = gram.working_set
        self._gram = gram
        self._beta = beta
        self._derivative = derivative
        self._counted = beta.copy()  # the β that the derivative is for
        self._largest_move = 0.0

    def block(self, positions: np.ndarray) -> np.ndarray:
        return self._gram.block(positions)

    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
        if len(targets) < len(self.slots):
            return self._gram.apply(targets, sources, coefs, out)
        out += self._count(targets, sources, coefs)

    def finish(self) -> None:
        """Catch up with the moves that were applied to some rows at a time."""
        moved = (self._counted != self._beta).nonzero()[0]
        missed = self._counted[moved] - self._beta[moved]
        if np.abs(missed).max(initial=0.0) > SNAP * self._largest_move:  # else it is only rounding
            self._count(np.arange(len(self.slots)), moved, missed)

    def _count(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray) -> np.ndarray:
        self._gram.apply(targets, sources, coefs, sums := np.zeros((len(targets), 2)))
        self._derivative += sums[:, 1]
        self._counted[sources] -= coefs
        self._largest_move = max(self._largest_move, np.abs(coefs).max(initial=0.0))
        return sums[:, 0]


def repays(old_gamma: float, new_gamma: float, steepness: float | None, tol: float) -> bool:
    """Whether steps like this one are small enough to be worth a derivative."""
    if not (old_gamma > 0 and new_gamma > 0):
        return False
    return _STEPS_TO_REPAY * abs(log(new_gamma / old_gamma)) <= _widest(steepness or _USUAL_STEEPNESS, tol)


def _widest(steepness: float, tol: float) -> float:
    return (2 * SHARE * tol / (_CURVATURE * steepness)) ** 0.5


@jit_brief
def harmless_steps(dual: Dual, derivative: np.ndarray, floor: float, ceiling: float) -> tuple[float, float]:
    """The range of changes in ln(gamma) that keeps every `up` under `ceiling`, and every `down` over `floor`."""
    least, most = -np.inf, np.inf
    for row in range(len(derivative)):
        up, down = slopes(dual.beta[row], dual.residual[row], dual.lower[row], dual.upper[row], dual.epsilon)
        if derivative[row] != 0:
            to_ceiling = (ceiling - up) / derivative[row]
            to_floor = (floor - down) / derivative[row]
            least = max(least, min(to_ceiling, to_floor))
            most = min(most, max(to_ceiling, to_floor))
    return least, most
