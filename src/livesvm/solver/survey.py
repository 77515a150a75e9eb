"""The steps that look at every row: the gap, the intercept, and the choice of rows to work on."""

import numpy as np

from livesvm._jit import jit_brief, jit_brief_sums, jit_inline
from livesvm.kernels.gram import Gram
from livesvm.kernels.rows import take
from livesvm.solver.dual import Dual, is_free, slopes

# Rows are ranked by how far they violate, on a signed log scale: 16 ranks an octave over 32 octaves.
_RANKS_A_SIGN = 512
_RANKS = 2 * _RANKS_A_SIGN
_RANK_SHIFT = 52 - 4


class Survey:
    """Some rows of a problem, at `positions` in its kernel matrix, while the others stand still."""

    def __init__(self, gram: Gram, positions: np.ndarray, dual: Dual) -> None:
        self._gram, self.positions, self._dual = gram, positions, dual
        self._ranks = np.empty(len(positions), np.uint16)

    def dual(self) -> Dual:
        """The problem as it stands, in the arrays that were given."""
        return self._dual

    def extremes(self) -> tuple[float, float, float, int]:
        return extremes(self._dual)

    def rank(self, top: float, bottom: float, level: float, scale: float) -> int:
        """Rank the rows by violations of about `scale`. Returns how many are restless: free, or beyond `level`."""
        return _rank(self._dual, top, bottom, level, scale, self._ranks)

    def choose(self, count: int, kept: np.ndarray, any_violator: bool) -> np.ndarray:
        """The rows in `kept` and the highest ranks from each side, `count` in all. Ties are spread evenly.

        With `any_violator`, all violators but the worst on each side tie.
        """
        return _choose(self._ranks, count, kept, any_violator)

    def part(self, chosen: np.ndarray) -> Dual:
        return self._dual.part(chosen)

    def take_over(
        self, chosen: np.ndarray, part: Dual, moved: np.ndarray, change: np.ndarray, has_residuals: bool
    ) -> None:
        """Adopt the β of a solved part, and its residuals if it kept them true. Correct all the other residuals."""
        beta, residual = self._dual[:2]
        _put(beta, chosen, part.beta)
        if not has_residuals:
            return self._gram.apply(self.positions, take(self.positions, moved), -change, residual)
        is_other = np.ones(len(beta), bool)
        residual[chosen], is_other[chosen] = part.residual, False
        self._gram.apply(self.positions[is_other], self.positions[moved], -change, others := residual[is_other])
        residual[is_other] = others


@jit_brief
def _put(array: np.ndarray, index: np.ndarray, values: np.ndarray) -> None:
    for at, row in enumerate(index):
        array[row] = values[at]


@jit_inline
def _in_order(bits: int) -> int:
    """Maps a float's bits to an integer that sorts like it, and back. Integer maxima vectorise; float ones do not."""
    return bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@jit_inline
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]


@jit_inline
def ordered_bits(value: float) -> int:
    return _in_order(_bits(value))


@jit_inline
def float_of(ordered: int) -> float:
    return np.int64(_in_order(ordered)).view(np.float64)


@jit_brief_sums
def intercept(top: float, bottom: float, free_sum: float, free: int) -> float:
    """The mean slope of the free rows, or with none the middle of what the others allow."""
    if free > 0:
        return free_sum / free
    if top > -np.inf and bottom < np.inf:
        return (top + bottom) / 2
    return top if top > -np.inf else bottom if bottom < np.inf else 0.0


@jit_brief_sums
def extremes(dual: Dual) -> tuple[float, float, float, int]:
    """max(up), min(down), the intercept, and the number of free rows. The intercept is NaN after an overflow."""
    top, bottom = ordered_bits(-np.inf), ordered_bits(np.inf)
    free_sum, free, overflow = 0.0, 0, 0.0
    for row in range(np.uintp(len(dual.beta))):
        up, down = slopes(dual.beta[row], dual.residual[row], dual.lower[row], dual.upper[row], dual.epsilon)
        top, bottom = max(top, ordered_bits(up)), min(bottom, ordered_bits(down))
        free_sum += up if is_free(dual, row) else 0.0
        free += is_free(dual, row)
        overflow += dual.residual[row] * 0.0
    high, low = float_of(top), float_of(bottom)
    return high, low, intercept(high, low, free_sum, free) + overflow, free


@jit_brief_sums
def _rank(dual: Dual, top: float, bottom: float, level: float, scale: float, ranks: np.ndarray) -> int:
    """Rows that want to rise are ranked from 0, and those that want to fall from `_RANKS`."""
    least = (_bits(scale) >> _RANK_SHIFT) - _RANKS_A_SIGN * 5 // 8  # 20 octaves under it
    restless = 0
    for row in range(np.uintp(len(dual.beta))):
        up, down = slopes(dual.beta[row], dual.residual[row], dual.lower[row], dual.upper[row], dual.epsilon)
        violation = max(up - level, level - down)
        size = min(max((_bits(abs(violation)) >> _RANK_SHIFT) - least, 0), _RANKS_A_SIGN - 1)
        place = _RANKS_A_SIGN + size if violation >= 0 else _RANKS_A_SIGN - 1 - size
        place += _RANKS if up - level < level - down else 0
        ranks[row] = _RANKS - 1 if up == top else 2 * _RANKS - 1 if down == bottom else place
        restless += violation >= 0
    return restless


@jit_brief
def _choose(ranks: np.ndarray, count: int, kept: np.ndarray, any_violator: bool) -> np.ndarray:
    if any_violator:
        for row in range(np.uintp(len(ranks))):
            place = ranks[row]
            ties = (place & _RANKS_A_SIGN != 0) & (place % _RANKS != _RANKS - 1)
            ranks[row] = place & -_RANKS_A_SIGN if ties else place
    for row in kept:
        ranks[row] = 2 * _RANKS
    population = np.zeros(2 * _RANKS + 1, np.int64)
    for place in ranks:
        population[place] += 1
    quota = np.zeros(2 * _RANKS + 1, np.int64)
    quota[-1] = len(kept)
    wanted = count - len(kept)
    rising = 0
    for place in range(_RANKS):
        rising += population[place]
    for side in range(2):
        left = max((wanted + side) // 2, wanted - (rising if side else len(ranks) - len(kept) - rising))
        for place in range((side + 1) * _RANKS - 1, side * _RANKS - 1, -1):
            quota[place] = min(left, population[place])
            left -= quota[place]

    chosen, found = np.empty(count, np.int64), 0
    credit = np.zeros(2 * _RANKS + 1, np.int64)
    for row in range(len(ranks)):
        place = ranks[row]
        if quota[place] > 0:
            credit[place] += quota[place]
            if credit[place] >= population[place]:
                credit[place] -= population[place]
                chosen[found], found = row, found + 1
    return chosen[:found]
