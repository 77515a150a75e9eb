"""`smo.solve_block` for the ν machines. Each sign has its own `rise` and `fall`, in which the other's are blocked."""

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.kernels.simd import aligned
from livesvm.solver.dual import BLOCKED, SNAP, Dual
from livesvm.solver.newton import newton, newton_cost
from livesvm.solver.nu import NEGATIVE, POSITIVE, Norm, falling_sign, gain_across, rising_sign
from livesvm.solver.smo import best_partner, move_pair, padded_diagonal, residual_of, set_slopes, shift_slopes


@jit_inline
def _set_slopes(dual: Dual, row: int, residual: float, rise: np.ndarray, fall: np.ndarray) -> None:
    rise[:, row] = -BLOCKED
    fall[:, row] = -BLOCKED
    set_slopes(dual, row, residual, rise[rising_sign(dual.beta[row])], fall[falling_sign(dual.beta[row])])


@jit_inline
def _residual_of(dual: Dual, row: int, rise: np.ndarray, fall: np.ndarray) -> float:
    return residual_of(dual, row, rise[rising_sign(dual.beta[row])], fall[falling_sign(dual.beta[row])])


@jit_inline
def _use_spare(norm: Norm, growth: float) -> None:
    left = norm.spare[0] - growth
    norm.spare[0] = left if left > SNAP * abs(growth) else 0.0


@jit
def _take_steps(
    block: np.ndarray,
    diagonal: np.ndarray,
    dual: Dual,
    norm: Norm,
    rise: np.ndarray,
    fall: np.ndarray,
    goal: float,
    most: int,
) -> int:
    i = j = 0
    change = 0.0
    for steps in range(most + 1):
        steepest = (
            shift_slopes(block, i, j, change, rise[POSITIVE], fall[POSITIVE], len(dual.beta)),
            shift_slopes(block, i, j, change, rise[NEGATIVE], fall[NEGATIVE], len(dual.beta)),
        )
        gap, rising, falling = -np.inf, POSITIVE, POSITIVE
        for up in range(2):
            for down in range(2):
                slopes = np.float64(rise[up, steepest[up][0]]) + fall[down, steepest[down][1]]
                gain = slopes + gain_across(up, down, dual.epsilon, norm)
                if gain > gap:
                    gap, rising, falling = gain, up, down
        if steps == most or not gap > goal:
            return steps
        i = steepest[rising][0]
        own = rise[rising, i] + gain_across(rising, falling, dual.epsilon, norm)
        j = best_partner(block, diagonal, i, own, fall[falling], steepest[falling][1])
        residual_i, residual_j = _residual_of(dual, i, rise, fall), _residual_of(dual, j, rise, fall)
        growth = 2 * (falling - rising)  # of ‖β‖₁, for each unit of change
        change = move_pair(
            block, diagonal, dual, i, j, own + fall[falling, j], norm.spare[0] / 2 if growth > 0 else np.inf
        )
        _use_spare(norm, growth * change)
        _set_slopes(dual, i, residual_i, rise, fall)
        _set_slopes(dual, j, residual_j, rise, fall)
    return 0


@jit
def solve_nu_block(block: np.ndarray, dual: Dual, norm: Norm, level: float, goal: float, most_steps: int) -> int:
    """dual.epsilon is only an estimate here. Like `level`, it keeps the slopes that matter near zero."""
    count, size = len(dual.beta), block.shape[1]
    diagonal = padded_diagonal(block, count)
    rise, fall = aligned(2 * size, block).reshape((2, size)), aligned(2 * size, block).reshape((2, size))
    rise[:] = -BLOCKED
    fall[:] = -BLOCKED
    for row in range(count):
        _set_slopes(dual, row, dual.residual[row] - level, rise, fall)

    steps, allowance = 0, 4 * count
    while True:
        allowed = min(allowance, most_steps - steps)
        taken = _take_steps(block, diagonal, dual, norm, rise, fall, goal, allowed)
        steps += taken
        if taken < allowed or steps >= most_steps:
            return steps
        cost = newton_cost(dual) // size
        if cost <= steps:
            for row in range(count):
                dual.residual[row] = _residual_of(dual, row, rise, fall)
            before = np.abs(dual.beta).sum()
            newton(block, Dual(dual.beta, dual.residual, dual.lower, dual.upper, 0.0), norm.spare[0])
            if norm.spare[0] > 0:
                _use_spare(norm, np.abs(dual.beta).sum() - before)
            for row in range(count):
                _set_slopes(dual, row, dual.residual[row], rise, fall)
        allowance = max(count, cost)
