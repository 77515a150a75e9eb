"""Newton's method on the free rows of a block: the cure for the ill-conditioning that makes pairs crawl.

The step d solves (K + δI)d + b = g with Σd = 0, where g is the free rows' slope. A row that reaches a
bound on the way leaves the Cholesky factor, and the step is taken again on the rest.
"""

import numpy as np

from livesvm._jit import jit, jit_sums
from livesvm.solver.dual import Dual, is_free, move_within, moved, stops


@jit
def newton_cost(dual: Dual) -> int:
    """The time of `newton`, in units of one row of one SMO step."""
    free = 0
    for row in range(len(dual.beta)):
        free += is_free(dual, row)
    return free * free * (free // 16 + 40)


@jit_sums
def _dot(left: np.ndarray, right: np.ndarray, count: int) -> float:
    product = 0.0
    for at in range(np.uintp(count)):
        product += left[at] * right[at]
    return product


@jit
def _factorise(block: np.ndarray, free: np.ndarray, ridge: float, factor: np.ndarray) -> bool:
    """factor @ factor.T = block[free, free] + ridge × I. False if that is not positive definite."""
    for row in range(len(free)):
        for column in range(row):
            rest = block[free[row], free[column]] - _dot(factor[row], factor[column], column)
            factor[row, column] = rest / factor[column, column]
        pivot = block[free[row], free[row]] + ridge - _dot(factor[row], factor[row], row)
        if not pivot > 0:
            return False
        factor[row, row] = np.sqrt(pivot)
    return True


@jit
def _delete(factor: np.ndarray, count: int, gone: int, cosines: np.ndarray, sines: np.ndarray) -> None:
    """Drop one row and column from the factorised matrix: shift the rows up, then rotate the bulge away."""
    for row in range(gone, count - 1):
        for column in range(gone):
            factor[row, column] = factor[row + 1, column]
        carried = factor[row + 1, gone]
        for column in range(gone, row):
            following = factor[row + 1, column + 1]
            factor[row, column] = cosines[column] * carried + sines[column] * following
            carried = cosines[column] * following - sines[column] * carried
        factor[row, row] = length = np.sqrt(carried**2 + factor[row + 1, row + 1] ** 2)
        cosines[row], sines[row] = carried / length, factor[row + 1, row + 1] / length


@jit
def _solve_lower(factor: np.ndarray, count: int, values: np.ndarray) -> None:
    for row in range(count):
        values[row] = (values[row] - _dot(factor[row], values, row)) / factor[row, row]


@jit
def _project_out(values: np.ndarray, normal: np.ndarray, count: int) -> None:
    squared = _dot(normal, normal, count)
    share = _dot(values, normal, count) / squared if squared > 0 else 0.0
    for row in range(count):
        values[row] -= share * normal[row]


@jit
def _direction(factor: np.ndarray, count: int, slope: np.ndarray, sets: np.ndarray, step: np.ndarray) -> None:
    """The step that keeps the sum over each of `sets`, which are one or two lines of ones and zeros."""
    step[:count] = slope[:count]
    _solve_lower(factor, count, step)
    normals = sets.copy()
    for number in range(len(sets)):
        _solve_lower(factor, count, normals[number])
        if number > 0:
            _project_out(normals[number], normals[0], count)
        _project_out(step, normals[number], count)
    for row in range(count - 1, -1, -1):
        value = step[row] = step[row] / factor[row, row]
        for column in range(np.uintp(row)):
            step[column] -= value * factor[row, column]
    for number in range(len(sets)):
        _project_out(step, sets[number], count)  # the solve keeps the sums only as well as K is conditioned


@jit
def newton(block: np.ndarray, dual: Dual, spare: float) -> None:
    """Move the free coefficients toward their joint optimum, and keep dual.residual in step.

    ‖β‖₁ may grow by `spare`. If that is zero, it stays as it is.
    """
    beta, residual = dual.beta.copy(), dual.residual
    free, count, largest = np.empty(len(beta), np.int64), 0, 0.0
    for row in range(len(beta)):
        if is_free(dual, row):
            free[count], count, largest = row, count + 1, max(largest, block[row, row])
    factor = np.empty((count, count))
    ridge = largest * (2e-6 if block.itemsize == 4 else 1e-13)
    if not (_factorise(block, free[:count], ridge, factor) or _factorise(block, free[:count], 100 * ridge, factor)):
        return

    slope, step, scratch, before = np.empty(count), np.empty(count), np.empty(count), dual.beta
    sets = np.ones((2 if spare == 0 else 1, count))
    for at in range(count):
        slope[at] = residual[free[at]] - (dual.epsilon if beta[free[at]] > 0 else -dual.epsilon)
    while count > 1:
        for at in range(count if len(sets) == 2 else 0):
            sets[0, at] = before[free[at]] > 0
            sets[1, at] = before[free[at]] < 0
        _direction(factor, count, slope, sets, step)
        growth = 0.0
        for at in range(count if len(sets) == 1 else 0):
            growth += step[at] if before[free[at]] > 0 else -step[at]
        length, blocker = spare / growth if growth > spare else 1.0, -1
        for at in range(count):
            floor, ceiling = stops(before[free[at]], dual.lower[free[at]], dual.upper[free[at]])
            scratch[at] = ceiling if step[at] > 0 else floor
            room = abs(scratch[at] - beta[free[at]])
            if room < length * abs(step[at]):
                length, blocker = room / abs(step[at]), at
        if not np.isfinite(_dot(step, step, count)):
            break
        for at in range(count):
            beta[free[at]] = moved(beta[free[at]], length * step[at], scratch[at])
        if blocker < 0:
            break
        spare = max(spare - length * growth, 0.0)
        _delete(factor, count, blocker, step, scratch)
        count -= 1
        for at in range(count):
            source = at + (at >= blocker)
            free[at], slope[at] = free[source], slope[source] * (1.0 - length)
    move_within(block, dual, beta)
