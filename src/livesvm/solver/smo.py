"""Sequential minimal optimisation on a dense block, with second-order selection.

Fan, Chen and Lin, "Working set selection using second order information for training SVM", JMLR 6, 2005.
"""

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.kernels.simd import aligned, lanes, load, maximum, splat, store, tag_of_largest, tagged
from livesvm.solver.dual import BLOCKED, Dual, moved, slopes, stops
from livesvm.solver.newton import newton, newton_cost


@jit_inline
def _set_slopes(dual: Dual, row: int, residual: float, rise: np.ndarray, fall: np.ndarray) -> None:
    up, down = slopes(dual.beta[row], residual, dual.lower[row], dual.upper[row], dual.epsilon)
    rise[row], fall[row] = max(up, -BLOCKED), max(-down, -BLOCKED)


@jit_inline
def _residual(dual: Dual, row: int, rise: np.ndarray, fall: np.ndarray) -> float:
    """The inverse of `_set_slopes`."""
    up, down = slopes(dual.beta[row], 0.0, dual.lower[row], dual.upper[row], dual.epsilon)
    return rise[row] - up if up > -np.inf else -fall[row] - down if down < np.inf else 0.0


@jit
def _take_steps(
    block: np.ndarray, diagonal: np.ndarray, dual: Dual, rise: np.ndarray, fall: np.ndarray, goal: float, most: int
) -> int:
    """Move pairs until the gap is within `goal`, or `most` times. `rise` is `up`, and `fall` is −`down`."""
    size, step = block.shape[1], lanes(block)
    beta, lower, upper = dual.beta, dual.lower, dual.upper
    flat = 1e-7 if block.itemsize == 4 else 1e-16  # curvature below this share of the diagonal is rounding
    i = j = 0
    change = 0.0
    for steps in range(most):
        best_rise = best_fall = splat(-BLOCKED, block)
        for at in range(0, size, step):
            shift = (load(block, i * size + at) - load(block, j * size + at)) * change
            rises, falls = load(rise, at) - shift, load(fall, at) + shift
            store(rise, at, rises)
            store(fall, at, falls)
            best_rise, best_fall = (maximum(tagged(rises, at), best_rise), maximum(tagged(falls, at), best_fall))
        i, j = min(tag_of_largest(best_rise), len(beta) - 1), min(tag_of_largest(best_fall), len(beta) - 1)
        gap = np.float64(rise[i]) + fall[j]
        if not gap > goal:
            return steps

        least = flat * abs(diagonal[i]) + 1e-30
        best_gain = splat(0.0, block)
        for at in range(0, size, step):
            slope = maximum(load(fall, at) + rise[i], 0.0) * (1.0 / gap)
            curvature = maximum(load(diagonal, at) + diagonal[i] - load(block, i * size + at) * 2.0, least)
            best_gain = maximum(tagged(slope * slope / curvature, at), best_gain)
        partner = tag_of_largest(best_gain)
        if rise[i] + fall[partner] > 0:
            j = partner

        ceiling, floor = stops(beta[i], lower[i], upper[i])[1], stops(beta[j], lower[j], upper[j])[0]
        bend = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * block[i, j], least)
        change = min((np.float64(rise[i]) + fall[j]) / bend, ceiling - beta[i], beta[j] - floor)
        residual_i, residual_j = _residual(dual, i, rise, fall), _residual(dual, j, rise, fall)
        beta[i], beta[j] = moved(beta[i], change, ceiling), moved(beta[j], -change, floor)
        _set_slopes(dual, i, residual_i, rise, fall)
        _set_slopes(dual, j, residual_j, rise, fall)
    for row in range(size):
        shift_one = (block[i, row] - block[j, row]) * change
        rise[row], fall[row] = rise[row] - shift_one, fall[row] + shift_one
    return most


@jit
def solve_block(block: np.ndarray, dual: Dual, level: float, goal: float, most_steps: int) -> int:
    """Improve dual.beta until its gap is within `goal`, and return the number of steps.

    `block` is K with columns padded to whole vectors. `level` estimates the intercept; slopes are
    kept relative to it, so the ones that matter are near zero and keep their digits in float32.
    dual.residual is used as scratch.
    """
    count, size = len(dual.beta), block.shape[1]
    diagonal, rise, fall = aligned(size, block), aligned(size, block), aligned(size, block)
    for row in range(size):
        diagonal[row] = block[row, row] if row < count else 1.0
        rise[row] = fall[row] = -BLOCKED
    for row in range(count):
        _set_slopes(dual, row, dual.residual[row] - level, rise, fall)

    steps, allowance = 0, 4 * count
    while True:
        allowed = min(allowance, most_steps - steps)
        taken = _take_steps(block, diagonal, dual, rise, fall, goal, allowed)
        steps += taken
        if taken < allowed or steps >= most_steps:
            return steps
        # Pairs crawl where the free rows are ill-conditioned. Give each method about the same time.
        cost = newton_cost(dual) // size
        if cost <= steps:
            for row in range(count):
                dual.residual[row] = _residual(dual, row, rise, fall)
            newton(block, dual)
            for row in range(count):
                _set_slopes(dual, row, dual.residual[row], rise, fall)
        allowance = max(count, cost)
