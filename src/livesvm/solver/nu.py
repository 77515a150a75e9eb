"""The ν machines: the same problem, with ε left free and ‖β‖₁ fixed instead (Schölkopf et al., 2000).

The positive and the negative coefficients then each keep their own sum, so pairs are chosen within one sign, as in
LIBSVM (Chang and Lin, 2001). The positive rows settle at the residual b + ε, and the negative ones at b − ε.

- In classification t = ±1, and 1 − ε is the margin ρ. ε may have either sign.
- In regression ε ≥ 0, so ‖β‖₁ may fall short of its limit, and then ε = 0.
"""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_brief, jit_brief_sums, jit_inline
from livesvm.kernels.gram import Gram
from livesvm.kernels.precision import DOUBLE
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.dual import SNAP, Dual, is_free
from livesvm.solver.feasibility import restore_sum
from livesvm.solver.survey import Survey, float_of, intercept, ordered_bits

POSITIVE, NEGATIVE = range(2)
THIN_MARGIN = 1e-3  # as C = 1,000. A thinner one is not resolved: the classes overlap by more than ν allows
LEAST_MARGIN = 1e-13  # keeps decision values finite
_DEAR_SIZE = 20_000  # rows
_SCALE_SAMPLE = 32  # rows
_SUM_ROUNDING = 4e-15  # of an output, as a share of the sum of its terms' sizes
_NORM_NOISE = 1e-10  # of the limit


class Norm(NamedTuple):
    spare: np.ndarray  # one number: how far ‖β‖₁ is below its limit. The solver keeps it true
    may_fall_short: bool

    @classmethod
    def of(cls, dual: Dual, beta: np.ndarray, constraints: Constraints) -> "Norm":
        if constraints.has_margin:
            return cls(np.zeros(1), False)
        limit = _limit(dual, constraints)
        spare = limit - np.abs(beta).sum()
        return cls(np.array([spare if spare > _NORM_NOISE * limit else 0.0]), True)


def _limit(dual: Dual, constraints: Constraints) -> float:
    above, below = dual.upper.sum(), -dual.lower.sum()
    if constraints.has_margin:  # the smaller class may not have room for its half
        return min(constraints.nu * (above + below + constraints.unheld_bounds), 2 * above, 2 * below)
    return constraints.nu * (above + constraints.unheld_bounds)


def thin_margin(slots: np.ndarray, dual: Dual, context: SolveContext) -> float:
    """`THIN_MARGIN`, lowered where small weights or kernel values make every margin thin, or few rows make it cheap."""
    sample = slots[:: 1 + len(slots) // _SCALE_SAMPLE]
    block = context.matrix.block(sample, sample, DOUBLE, context.workers)[:, : len(sample)]
    variance = block.diagonal().mean() - block.mean()  # of the rows in kernel space
    scale = min(variance * (dual.upper - dual.lower).mean(), 1.0)
    cost = min(len(slots) / _DEAR_SIZE, 1.0)
    rounding = _SUM_ROUNDING * np.abs(dual.beta).sum() * np.abs(block.diagonal()).mean()
    return max(THIN_MARGIN * scale * cost, rounding / context.tol, LEAST_MARGIN)


def restore(dual: Dual, beta: np.ndarray, constraints: Constraints) -> None:
    """Move the most willing entries of `beta` until it sums to zero, and has the norm that it should end with."""
    limit = _limit(dual, constraints)
    if not constraints.has_margin and dual.epsilon == 0:
        restore_sum(dual, beta, 0.0)
        if np.abs(beta).sum() <= limit:
            return
    positive, negative = np.maximum(beta, 0.0), np.minimum(beta, 0.0)
    zeros = np.zeros(len(beta))
    above = restore_sum(Dual(positive, dual.residual, zeros, dual.upper * (negative == 0), 0.0), positive, limit / 2)
    below = restore_sum(Dual(negative, dual.residual, dual.lower * (positive == 0), zeros, 0.0), negative, -above)
    beta[:] = positive + negative
    if above + below > SNAP * limit:  # too few rows were left to be negative
        restore_sum(dual._replace(epsilon=abs(dual.epsilon)), beta, 0.0)


@jit_inline
def rising_sign(beta: float) -> int:
    return POSITIVE if beta >= 0 else NEGATIVE


@jit_inline
def falling_sign(beta: float) -> int:
    return POSITIVE if beta > 0 else NEGATIVE


@jit_inline
def shift_of(sign: int, epsilon: float) -> float:
    """What is taken from a residual to give a slope."""
    return epsilon if sign == POSITIVE else -epsilon


@jit_brief_sums
def _extremes_of_sign(dual: Dual, sign: int) -> tuple[float, float, float, int]:
    """In residuals: the largest that can rise, the least that can fall, and the sum and number of the free."""
    top, bottom = ordered_bits(-np.inf), ordered_bits(np.inf)
    free_sum, free = 0.0, 0
    for row in range(np.uintp(len(dual.beta))):
        beta, residual = dual.beta[row], dual.residual[row]
        can_rise = (rising_sign(beta) == sign) & (beta < dual.upper[row])
        can_fall = (falling_sign(beta) == sign) & (beta > dual.lower[row])
        top = max(top, ordered_bits(residual if can_rise else -np.inf))
        bottom = min(bottom, ordered_bits(residual if can_fall else np.inf))
        counts = can_rise & is_free(dual, row)
        free_sum += residual if counts else 0.0
        free += counts
    return float_of(top), float_of(bottom), free_sum, free


@jit_inline
def _epsilon(positive_level: float, negative_level: float, norm: Norm) -> float:
    if not norm.may_fall_short:
        return (positive_level - negative_level) / 2
    return 0.0 if norm.spare[0] > 0 else max((positive_level - negative_level) / 2, 0.0)


@jit_brief
def best_epsilon(dual: Dual, norm: Norm) -> float:
    """The ε at which the ordinary gap is least. It is then the larger of the two signs' gaps."""
    positive, negative = _extremes_of_sign(dual, POSITIVE), _extremes_of_sign(dual, NEGATIVE)
    return _epsilon(intercept(positive[0], positive[1], 0.0, 0), intercept(negative[0], negative[1], 0.0, 0), norm)


@jit_inline
def gain_across(rising: int, falling: int, epsilon: float, norm: Norm) -> float:
    """What a pair gains beyond the difference of its slopes, or −∞ if the norm forbids its move."""
    if rising == falling:
        return 0.0
    if not norm.may_fall_short or (rising == POSITIVE and norm.spare[0] <= 0):
        return -np.inf
    return 2 * shift_of(rising, epsilon)


@jit_brief
def _extremes(dual: Dual, norm: Norm) -> tuple[float, float, float, int, float]:
    """`survey.extremes` for the pair of signs that gains most, and the ε that the free rows suggest."""
    signs = _extremes_of_sign(dual, POSITIVE), _extremes_of_sign(dual, NEGATIVE)
    levels = intercept(*signs[POSITIVE]), intercept(*signs[NEGATIVE])
    epsilon = _epsilon(levels[POSITIVE], levels[NEGATIVE], norm)
    top, bottom = -np.inf, np.inf
    for rising in range(2):
        for falling in range(2):
            is_allowed = gain_across(rising, falling, 0.0, norm) == 0 and (rising == falling or epsilon == 0)
            up = signs[rising][0] - shift_of(rising, epsilon)
            down = signs[falling][1] - shift_of(falling, epsilon)
            if is_allowed and up - down > top - bottom:
                top, bottom = up, down
    free = signs[POSITIVE][3] + signs[NEGATIVE][3]
    return top, bottom, (levels[POSITIVE] + levels[NEGATIVE]) / 2, free, epsilon


class NuSurvey(Survey):
    """Estimates ε again at each round."""

    def __init__(self, gram: Gram, positions: np.ndarray, dual: Dual, norm: Norm) -> None:
        super().__init__(gram, positions, dual)
        self._norm = norm

    def extremes(self) -> tuple[float, float, float, int]:
        top, bottom, level, free, epsilon = _extremes(self._dual, self._norm)
        self._dual = self._dual._replace(epsilon=epsilon)
        return top, bottom, level, free
