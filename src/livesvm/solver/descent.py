"""The outer loop: choose rows, solve them while the rest stand still, and correct the residuals.

A few rows are solved on their kernel block. More than that are solved by this same loop, so the
rows that are settled are visited only when the restless ones have come to rest.
"""

from collections.abc import Callable

import numpy as np

from livesvm.kernels.gram import Gram
from livesvm.solver.dual import Dual
from livesvm.solver.smo import solve_block
from livesvm.solver.survey import choose, extremes, rank

_LARGEST_BLOCK = 1024
_STEPS_A_ROW = 100  # bounds the time of one block, so that Ctrl-C is heard
_FIRST_REVIEW = 200  # rounds
_NONE = np.empty(0, np.int64)


class Descent:
    """One run toward the optimum. `report` hears the whole problem's latest gap, at every round."""

    def __init__(self, gram: Gram, most_steps: float, report: Callable[[float], None]) -> None:
        self._gram, self._most_steps, self._report = gram, most_steps, report
        self.steps = 0
        self.travel = 0.0  # Σ|Δβ| that went into the residuals, which bounds their rounding error
        self._rounds, self._whole_gap = 0, np.inf

    def run(self, dual: Dual, goal: float) -> None:
        """Return at a gap within `goal`, or when the steps are spent, or when progress stalls."""
        self._descend(np.arange(len(dual.beta)), dual, goal, _Review(dual))

    def _descend(self, positions: np.ndarray, dual: Dual, goal: float, review: "_Review | None") -> None:
        size = len(positions)
        working_set = max(self._gram.working_set, size // 16)
        ranks, kept, last_round = np.empty(size, np.uint16), _NONE, self._rounds + 100 + size // 32
        while self.steps < self._most_steps:
            top, bottom, level, free = extremes(dual)
            gap = top - bottom
            if not gap > goal or not np.isfinite(level):
                return
            if review is not None:
                self._whole_gap = gap
            self._report(self._whole_gap)
            if self._rounds > last_round if review is None else review.stalled(self._rounds, gap):
                return

            restless = rank(dual, top, bottom, level, ranks)
            neighbourhood = restless * 3 // 2 + 64
            aim = max(0.95 * goal, 0.1 * gap)
            if neighbourhood <= max(working_set, 0.4 * size) or size <= working_set:
                chosen = choose(ranks, min(size, neighbourhood), _NONE, False)
                if restless <= 2 * free + 2 or len(chosen) == size:
                    aim = 0.95 * goal
            else:
                # Early on, the worst violators crowd together, and a spread of them teaches far more.
                chosen = choose(ranks, working_set, kept, restless > 8 * max(free, 100))

            part, rows = dual.part(chosen), positions[chosen]
            if len(chosen) > _LARGEST_BLOCK:
                self._descend(rows, part, aim, None)
            else:
                most = int(min(_STEPS_A_ROW * len(chosen), self._most_steps - self.steps))
                self.steps += solve_block(self._gram.block(rows), part, level, aim, most)
                self._rounds += 1

            change = part.beta - dual.beta[chosen]
            moved = change.nonzero()[0]
            if len(moved) == 0:
                return
            change, distance = change[moved], np.abs(change[moved])
            dual.beta[chosen] = part.beta
            np.subtract(dual.residual, self._gram.apply(positions, rows[moved], change), out=dual.residual)
            self.travel += distance.sum()

            # Free rows are the partners that violators need, so the liveliest stay for the next round.
            is_free = ((part.lower < part.beta) & (part.beta < part.upper) & (part.beta != 0))[moved]
            kept = chosen[moved[is_free]]
            if len(kept) > working_set // 2:
                kept = kept[np.argsort(distance[is_free], kind="stable")[-(working_set // 2) :]]


class _Review:
    """Calls a run stalled if doubling its length has neither narrowed the gap nor lowered the objective much."""

    def __init__(self, dual: Dual) -> None:
        self._dual, self._due = dual, _FIRST_REVIEW
        self._best_gap = self._reviewed_gap = np.inf
        self._gained = 0.0
        self._reviewed: Dual | None = None

    def stalled(self, rounds: int, gap: float) -> bool:
        self._best_gap = min(self._best_gap, gap)
        if rounds < self._due:
            return False
        now, then = self._dual, self._reviewed
        gain = 0.0
        if then is not None:
            gain = (now.beta - then.beta) @ (now.residual + then.residual) / 2
            gain -= now.epsilon * (np.abs(now.beta) - np.abs(then.beta)).sum()
        # A gain that keeps pace with the rounds is a crawl with no end in sight, unless rows are still joining.
        crowded = rounds < len(now.beta) and gain > 0.05 * self._gained
        stalled = self._best_gap > 0.9 * self._reviewed_gap and not crowded
        self._due, self._reviewed_gap, self._gained = 2 * rounds, self._best_gap, self._gained + gain
        self._reviewed = now.part(np.arange(len(now.beta)))
        return stalled
