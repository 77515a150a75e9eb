"""`Survey`, with the residuals on a GPU."""

import cupy
import numpy as np

from livesvm.kernels.gpu import gpu_memory
from livesvm.kernels.gram import Gram
from livesvm.solver.dual import Dual
from livesvm.solver.survey import Survey, intercept

_GOLDEN, _ROOT_2 = (5**0.5 - 1) / 2, 2**0.5  # their multiples spread evenly between whole numbers


class GpuSurvey(Survey):
    @gpu_memory()
    def __init__(self, gram: Gram, positions: np.ndarray, dual: Dual) -> None:
        super().__init__(gram, positions, dual)
        self._beta, self._residual, self._lower, self._upper = map(cupy.asarray, dual[:4])
        self._shift = 0.0

    def dual(self) -> Dual:
        self._dual.residual[:] = self._residual.get()
        return self._dual

    @gpu_memory()
    def extremes(self) -> tuple[float, float, float, int]:
        beta, residual, epsilon = self._beta, self._residual, np.float64(self._dual.epsilon)
        can_rise, can_fall = beta < self._upper, beta > self._lower
        self._up = cupy.where(can_rise, residual - cupy.where(beta >= 0, epsilon, -epsilon), -np.inf)
        self._down = cupy.where(can_fall, residual + cupy.where(beta <= 0, epsilon, -epsilon), np.inf)
        is_free = can_rise & can_fall & (beta != 0)
        figures = (
            self._up.max(),
            self._down.min(),
            cupy.where(is_free, self._up, 0).sum(),
            is_free.sum(),
            residual.sum(),
        )
        top, bottom, free_sum, free, total = cupy.stack(figures).tolist()
        return top, bottom, intercept(top, bottom, free_sum, int(free)) + total * 0.0, int(free)

    @gpu_memory()
    def rank(self, top: float, bottom: float, level: float, scale: float) -> int:
        rise, fall = self._up - level, level - self._down
        self._violation, self._is_falling = cupy.maximum(rise, fall), rise < fall
        self._is_worst = (self._up == top) | (self._down == bottom)
        return int((self._violation >= 0).sum())

    @gpu_memory()
    def choose(self, count: int, kept: np.ndarray, any_violator: bool) -> np.ndarray:
        violation, places = self._violation, cupy.arange(len(self._violation))
        self._shift += _GOLDEN  # or the same rows would always come first
        spread = (places * _ROOT_2 + self._shift) % 1
        if any_violator:
            violation = cupy.where(self._is_worst, 1 + spread, cupy.where(violation >= 0, spread, violation))
        order = cupy.argsort(-violation)
        # The two sides take turns: each row's turn is its place among those of its side.
        is_falling = self._is_falling[order]
        falling = is_falling.cumsum()
        turns = cupy.empty_like(order)
        turns[order] = cupy.where(is_falling, falling, places + 1 - falling)
        turns[cupy.asarray(kept)] = 0
        return cupy.sort(cupy.argsort(turns)[:count]).get()

    @gpu_memory()
    def part(self, chosen: np.ndarray) -> Dual:
        self._chosen = cupy.asarray(chosen)
        return self._dual.part(chosen)._replace(residual=self._residual.take(self._chosen).get())

    @gpu_memory()
    def take_over(
        self, chosen: np.ndarray, part: Dual, moved: np.ndarray, change: np.ndarray, has_residuals: bool
    ) -> None:
        self._dual.beta[chosen], self._beta[self._chosen] = part.beta, cupy.asarray(part.beta)
        self._gram.apply(self.positions, self.positions[moved], -change, self._residual)
