"""Ways back to a feasible β after rows or bounds change, chosen to leave the solver little to do."""

import numpy as np

from livesvm.solver.dual import SNAP, Dual

_MOST_GROWTH = 1e4  # of the bounds; beyond it they say nothing about the new solution


def restore_sum(dual: Dual, beta: np.ndarray, total: float) -> float:
    """Move the most willing entries of `beta` until it sums to `total`.

    Returns the sum reached, which falls short only if the bounds leave no room.
    """
    missing = total - beta.sum()
    noise = SNAP * max(abs(total), np.abs(beta).max(initial=0.0))
    if abs(missing) <= noise:
        return total
    sign, bound = (1.0, dual.upper) if missing > 0 else (-1.0, dual.lower)
    reluctance = dual.residual * -sign
    if dual.epsilon:
        reluctance += np.where(beta * sign >= 0, dual.epsilon, -dual.epsilon)
    reluctance[beta == bound] = np.inf

    count, missing = 4, abs(missing)
    while True:
        count = min(16 * count, len(beta))
        rows = np.argpartition(reluctance, count - 1)[:count]
        rows = rows[np.argsort(reluctance[rows], kind="stable")]
        rows = rows[reluctance[rows] < np.inf]
        reach = np.cumsum(np.abs(bound[rows] - beta[rows]))
        if len(rows) < count or count == len(beta) or reach[-1] >= missing:
            break
    filled = int(np.searchsorted(reach, missing + noise, side="right"))
    beta[rows[:filled]] = bound[rows[:filled]]
    missing -= reach[filled - 1] if filled else 0.0
    if missing > noise:
        if filled == len(rows):
            return total - sign * missing
        beta[rows[filled]] += sign * missing
    return total


def follow_bounds(dual: Dual, lower: np.ndarray, upper: np.ndarray) -> tuple[float, np.ndarray]:
    """A β within new bounds that keeps rows at their bounds, and a factor that it mostly is of the old β.

    Scaling β scales Kβ, so only the rows that depart from the factor cost kernel entries.
    """
    at_lower, at_upper = ((dual.beta == dual.lower) & (dual.beta < 0), (dual.beta == dual.upper) & (dual.beta > 0))
    bound, support = at_lower | at_upper, dual.beta != 0
    ratios = (upper - lower)[support] / (dual.upper - dual.lower)[support]
    factor = float(np.partition(ratios, len(ratios) // 2)[len(ratios) // 2]) if len(ratios) else 1.0
    if factor > _MOST_GROWTH or (factor > 1 and 4 * np.count_nonzero(bound) < len(ratios)):
        return 1.0, np.clip(dual.beta, lower, upper)  # the new bounds will hardly matter
    return factor, np.where(at_lower, lower, np.where(at_upper, upper, np.clip(factor * dual.beta, lower, upper)))
