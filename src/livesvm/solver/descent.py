"""The outer loop: choose rows, solve them while the rest stand still, and correct the residuals.

A few rows are solved on their kernel block. More than that are solved by this same loop, so the
rows that are settled are visited only when the restless ones have come to rest.
"""

from collections.abc import Callable
from math import isfinite
from typing import NamedTuple

import numpy as np

from livesvm.kernels.gram import Gram
from livesvm.kernels.rows import take
from livesvm.solver.dual import Dual, compare, move_within
from livesvm.solver.nu import Norm, NuSurvey
from livesvm.solver.nu_smo import solve_nu_block
from livesvm.solver.smo import solve_block
from livesvm.solver.survey import Survey

NO_HARD_MARGIN = "C is infinite, but this kernel cannot fit every row. Give C a finite value."
_BLOCK = 1024  # rows
_STEPS_A_ROW = 100  # bounds the time of one block, so that Ctrl-C is heard
_FIRST_REVIEW = 200  # rounds
_WORTH_A_GPU_SURVEY = 100_000  # rows; fewer are ranked here before a GPU could answer
_NONE = np.empty(0, np.int64)


class Moves(NamedTuple):
    """The rows that a round moved, by how much, and whether each is now free."""

    rows: np.ndarray
    change: np.ndarray
    is_free: np.ndarray

    def liveliest(self, most: int) -> np.ndarray:
        """The free rows that moved farthest."""
        rows = self.rows[self.is_free]
        return rows if len(rows) <= most else rows[np.abs(self.change[self.is_free]).argpartition(-most)[-most:]]


class Descent:
    """One run toward the optimum. `report` hears the whole problem's latest gap, at every round."""

    def __init__(
        self, gram: Gram, most_steps: float, report: Callable[[float], None], norm: Norm | None, most_change: float
    ) -> None:
        self._most_change = most_change
        self._gram = gram
        self._most_steps = most_steps
        self._report = report
        self._norm = norm
        self._aim_share = 1.0
        self.steps = 0
        self.l1_change = 0.0  # Σ|Δβ| that went into the residuals, which bounds their rounding error
        self._rounds, self._whole_gap = 0, np.inf

    def run(self, dual: Dual, goal: float, aim_share: float, start: np.ndarray | None = None) -> None:
        """Return at a gap within `goal`, or when the steps are spent, or when progress stalls.

        Working sets are solved to `aim_share` of the goal. `start` is a β to set out from, which differs from
        dual.beta in a few rows.
        """
        self._aim_share = aim_share
        self._descend(np.arange(len(dual.beta)), dual, goal, start, _Review())

    def _descend(
        self, positions: np.ndarray, dual: Dual, goal: float, start: np.ndarray | None, review: "_Review | None"
    ) -> None:
        if self._norm is not None:
            survey: Survey = NuSurvey(self._gram, positions, dual, self._norm)
        elif self._gram.is_on_gpu and len(positions) >= _WORTH_A_GPU_SURVEY:
            from livesvm.solver.gpu_survey import GpuSurvey  # needs its extra

            survey = GpuSurvey(self._gram, positions, dual)
        else:
            survey = Survey(self._gram, positions, dual)
        self._take_rounds(survey, dual.beta, goal, start, review)
        survey.dual()  # brings the residuals back

    def _take_rounds(
        self, survey: Survey, beta: np.ndarray, goal: float, start: np.ndarray | None, review: "_Review | None"
    ) -> None:
        positions, last_round = survey.positions, self._rounds + 100 + len(survey.positions) // 32
        moves = Moves(_NONE, np.empty(0), np.empty(0, bool))
        while self.steps < self._most_steps or start is not None:
            top, bottom, level, free = survey.extremes()
            gap = top - bottom
            if start is None:
                if not gap > goal or not isfinite(level):
                    return
                if review is not None:
                    self._whole_gap = gap
                self._report(self._whole_gap)
                if self._rounds > last_round if review is None else review.stalled(self._rounds, gap, survey):
                    return

            # The residuals from before a move to `start` are the better guide to the rows that will end up free.
            displaced = _NONE if start is None else (start != beta).nonzero()[0]
            restless = survey.rank(top, bottom, level, max(gap, goal))
            chosen, aim = self._choose(survey, restless, free, moves, displaced, gap, goal)
            part, part_start, start = survey.part(chosen), None if start is None else start[chosen], None
            if is_nested := len(chosen) > self._largest_block(free):
                self._descend(positions[chosen], part, aim, part_start, None)
            else:
                self._solve_block(take(positions, chosen), part, level, aim, part_start)

            rows, change, is_free, distance = compare(beta, chosen, part)
            if len(rows) == 0:
                return
            survey.take_over(chosen, part, rows, change, has_residuals=is_nested)
            moves, self.l1_change = Moves(rows, change, is_free), self.l1_change + distance
            if distance > self._most_change:
                raise ValueError(NO_HARD_MARGIN)

    def _choose(
        self, survey: Survey, restless: int, free: int, moves: Moves, displaced: np.ndarray, gap: float, goal: float
    ) -> tuple[np.ndarray, float]:
        """The rows to work on next, and the gap to bring them to."""
        size, neighbourhood = len(survey.positions), restless * 3 // 2 + 64 + len(displaced)
        count = size // 16 if size // 16 > self._gram.least_nested else self._gram.working_set
        final_aim = self._aim_share * goal
        aim = max(final_aim, 0.1 * gap)
        is_calm = restless <= 2 * free + 2
        if neighbourhood <= max(count, 0.4 * size, is_calm * self._largest_block(free)) or size <= count:
            chosen = survey.choose(min(size, neighbourhood), displaced, False)
            return chosen, final_aim if is_calm or len(chosen) == size else aim
        if is_calm and free > _BLOCK:
            # With many free rows, larger sets converge faster, and rows left at the edge of the goal soon slip back.
            count, aim = max(count, min(free // 3, 2 * _BLOCK)), max(0.5 * goal, 0.1 * gap)
        elif self._rounds == 0 and free == 0:
            count //= 3  # the first round from cold moves few rows, however many it has
        # Free rows are the partners that violators need, so the liveliest stay for another round.
        kept = displaced if len(displaced) else moves.liveliest(count // 2)
        # Early on, the worst violators crowd together, and a spread of them teaches far more.
        return survey.choose(count, kept, restless > 8 * max(free, 100)), aim

    def _solve_block(self, rows: np.ndarray, part: Dual, level: float, aim: float, start: np.ndarray | None) -> None:
        block = self._gram.block(rows)
        if start is not None:
            move_within(block, part, start)
        most = int(min(_STEPS_A_ROW * len(rows), self._most_steps - self.steps))
        if self._norm is None:
            self.steps += solve_block(block, part, level, aim, most)
        else:
            self.steps += solve_nu_block(block, part, self._norm, level, aim, most)
        self._rounds += 1

    def _largest_block(self, free: int) -> int:
        """A larger block repays its entries only if most of its rows will move."""
        return max(_BLOCK, 2 * min(free, _BLOCK), self._gram.working_set)


class _Review:
    """Calls a run stalled if doubling its length has neither narrowed the gap nor lowered the objective much."""

    def __init__(self) -> None:
        self._due = _FIRST_REVIEW
        self._best_gap = self._reviewed_gap = np.inf
        self._gained = 0.0
        self._reviewed: Dual | None = None

    def stalled(self, rounds: int, gap: float, survey: Survey) -> bool:
        self._best_gap = min(self._best_gap, gap)
        if rounds < self._due:
            return False
        now, then = survey.dual(), self._reviewed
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
