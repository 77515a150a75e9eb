"""The one problem behind every machine, with one signed coefficient β a row:

    minimise ½ βᵀKβ − tᵀβ + ε‖β‖₁   subject to   Σβ = s,   lower ≤ β ≤ upper

With the residual r = t − Kβ, raising βᵢ gains `up` a unit and lowering it loses `down` a unit.
β is optimal when the gap, max(up) − min(down), is at most zero. The intercept lies between the two.
"""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_brief, jit_inline
from livesvm.kernels.rows import take

BLOCKED = 1e37  # stands for infinity, whose bits could not carry an index
SNAP = 1e-11  # a coefficient this near a bound, relative to the sums that made it, is at the bound


class Dual(NamedTuple):
    beta: np.ndarray
    residual: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    epsilon: float

    def part(self, index: np.ndarray) -> "Dual":
        """A copy of some rows: the problem that is left when the others stand still."""
        beta, residual, lower, upper, epsilon = self
        return Dual(take(beta, index), take(residual, index), take(lower, index), take(upper, index), epsilon)


@jit_inline
def slopes(beta: float, residual: float, lower: float, upper: float, epsilon: float) -> tuple[float, float]:
    """One row's `up` and `down`."""
    up = residual - epsilon if beta >= 0 else residual + epsilon
    down = residual + epsilon if beta <= 0 else residual - epsilon
    return up if beta < upper else -np.inf, down if beta > lower else np.inf


@jit_inline
def stops(beta: float, lower: float, upper: float) -> tuple[float, float]:
    """How far β can fall and rise before its slope changes: at a bound, or at zero."""
    return 0.0 if beta > 0 else lower, 0.0 if beta < 0 else upper


@jit_inline
def moved(beta: float, change: float, stop: float) -> float:
    """β + change, or `stop` if only rounding keeps them apart."""
    return stop if abs(stop - beta) - abs(change) <= SNAP * (abs(beta) + abs(stop)) else beta + change


@jit_inline
def is_free(dual: Dual, row: int) -> bool:
    return (dual.lower[row] < dual.beta[row]) & (dual.beta[row] < dual.upper[row]) & (dual.beta[row] != 0)


@jit_brief
def widest_range(lower: np.ndarray, upper: np.ndarray) -> float:
    widest = 0.0
    for row in range(len(lower)):
        widest = max(widest, upper[row] - lower[row])
    return widest


@jit_brief
def move_within(block: np.ndarray, dual: Dual, beta: np.ndarray) -> None:
    """Move to `beta` and keep the residuals true, where `block` is all of K."""
    for row in range(len(beta)):
        change, dual.beta[row] = beta[row] - dual.beta[row], beta[row]
        if change != 0:
            for other in range(np.uintp(len(beta))):
                dual.residual[other] -= change * block[row, other]


@jit_brief
def compare(beta: np.ndarray, chosen: np.ndarray, part: Dual) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """How `part` differs from beta[chosen]: the rows that moved, by how much, whether each is free, and Σ|Δβ|."""
    moved, change, free = np.empty(len(chosen), np.int64), np.empty(len(chosen)), np.empty(len(chosen), np.bool_)
    count, distance = 0, 0.0
    for at, row in enumerate(chosen):
        moved[count], change[count], free[count] = row, part.beta[at] - beta[row], is_free(part, at)
        distance += abs(change[count])
        count += change[count] != 0
    return moved[:count], change[:count], free[:count], distance
