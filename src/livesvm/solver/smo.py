"""Sequential minimal optimisation on a dense block, with second-order selection.

Fan, Chen and Lin, "Working set selection using second order information for training SVM", JMLR 6, 2005.
"""

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.kernels.simd import aligned, lanes, load, maximum, splat, store, tag_of_largest, tagged
from livesvm.solver.dual import BLOCKED, Dual, moved, slopes, stops
from livesvm.solver.newton import newton, newton_cost


@jit_inline
def set_slopes(dual: Dual, row: int, residual: float, rise: np.ndarray, fall: np.ndarray) -> None:
    up, down = slopes(dual.beta[row], residual, dual.lower[row], dual.upper[row], dual.epsilon)
    rise[row], fall[row] = max(up, -BLOCKED), max(-down, -BLOCKED)


@jit_inline
def residual_of(dual: Dual, row: int, rise: np.ndarray, fall: np.ndarray) -> float:
    """The inverse of `set_slopes`."""
    up, down = slopes(dual.beta[row], 0.0, dual.lower[row], dual.upper[row], dual.epsilon)
    return rise[row] - up if up > -np.inf else -fall[row] - down if down < np.inf else 0.0


@jit_inline
def shift_slopes(
    block: np.ndarray, i: int, j: int, change: float, rise: np.ndarray, fall: np.ndarray, count: int
) -> tuple[int, int]:
    """Allow for a move of `change` from βⱼ to βᵢ. Returns the rows with the largest `rise` and the largest `fall`."""
    size = block.shape[1]
    best_rise = best_fall = splat(-BLOCKED, block)
    for at in range(0, size, lanes(block)):
        shift = (load(block, i * size + at) - load(block, j * size + at)) * change
        rises, falls = load(rise, at) - shift, load(fall, at) + shift
        store(rise, at, rises)
        store(fall, at, falls)
        best_rise, best_fall = (maximum(tagged(rises, at), best_rise), maximum(tagged(falls, at), best_fall))
    return min(tag_of_largest(best_rise), count - 1), min(tag_of_largest(best_fall), count - 1)


@jit_inline
def _least_curvature(diagonal: np.ndarray, i: int) -> float:
    flat = 1e-7 if diagonal.itemsize == 4 else 1e-16  # curvature below this share of the diagonal is rounding
    return flat * abs(diagonal[i]) + 1e-30


@jit_inline
def best_partner(block: np.ndarray, diagonal: np.ndarray, i: int, rise: float, fall: np.ndarray, j: int) -> int:
    """The row whose fall, with the `rise` of row i, gains most. Row j has the steepest."""
    size = block.shape[1]
    least = _least_curvature(diagonal, i)
    per_gap = 1.0 / (np.float64(rise) + fall[j])
    best_gain = splat(0.0, block)
    for at in range(0, size, lanes(block)):
        slope = maximum(load(fall, at) + rise, 0.0) * per_gap
        curvature = maximum(load(diagonal, at) + diagonal[i] - load(block, i * size + at) * 2.0, least)
        best_gain = maximum(tagged(slope * slope / curvature, at), best_gain)
    partner = tag_of_largest(best_gain)
    return partner if rise + fall[partner] > 0 else j


@jit_inline
def move_pair(block: np.ndarray, diagonal: np.ndarray, dual: Dual, i: int, j: int, slope: float, most: float) -> float:
    """Raise βᵢ and lower βⱼ for as long as that gains, and by at most `most`. Returns the change."""
    beta, lower, upper = dual.beta, dual.lower, dual.upper
    ceiling = stops(beta[i], lower[i], upper[i])[1]
    floor = stops(beta[j], lower[j], upper[j])[0]
    curvature = max(np.float64(diagonal[i]) + diagonal[j] - 2.0 * block[i, j], _least_curvature(diagonal, i))
    change = min(slope / curvature, ceiling - beta[i], beta[j] - floor, most)
    beta[i] = moved(beta[i], change, ceiling)
    beta[j] = moved(beta[j], -change, floor)
    return change


@jit
def padded_diagonal(block: np.ndarray, count: int) -> np.ndarray:
    diagonal = aligned(block.shape[1], block)
    for row in range(len(diagonal)):
        diagonal[row] = block[row, row] if row < count else 1.0
    return diagonal


@jit
def _take_steps(
    block: np.ndarray, diagonal: np.ndarray, dual: Dual, rise: np.ndarray, fall: np.ndarray, goal: float, most: int
) -> int:
    """Move pairs until the gap is within `goal`, or `most` times. `rise` is `up`, and `fall` is −`down`."""
    i = j = 0
    change = 0.0
    for steps in range(most + 1):
        i, j = shift_slopes(block, i, j, change, rise, fall, len(dual.beta))
        if steps == most or not np.float64(rise[i]) + fall[j] > goal:
            return steps
        j = best_partner(block, diagonal, i, rise[i], fall, j)
        residual_i, residual_j = residual_of(dual, i, rise, fall), residual_of(dual, j, rise, fall)
        change = move_pair(block, diagonal, dual, i, j, np.float64(rise[i]) + fall[j], np.inf)
        set_slopes(dual, i, residual_i, rise, fall)
        set_slopes(dual, j, residual_j, rise, fall)
    return 0


@jit
def solve_block(block: np.ndarray, dual: Dual, level: float, goal: float, most_steps: int) -> int:
    """Improve dual.beta until its gap is within `goal`, and return the number of steps.

    `block` is K with columns padded to whole vectors. `level` estimates the intercept; slopes are
    kept relative to it, so the ones that matter are near zero and keep their digits in float32.
    dual.residual is used as scratch.
    """
    count, size = len(dual.beta), block.shape[1]
    diagonal = padded_diagonal(block, count)
    rise, fall = aligned(size, block), aligned(size, block)
    for row in range(size):
        rise[row] = fall[row] = -BLOCKED
    for row in range(count):
        set_slopes(dual, row, dual.residual[row] - level, rise, fall)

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
                dual.residual[row] = residual_of(dual, row, rise, fall)
            newton(block, dual, np.inf)
            for row in range(count):
                set_slopes(dual, row, dual.residual[row], rise, fall)
        allowance = max(count, cost)
