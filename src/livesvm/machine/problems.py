"""A machine's dual problems, one for each pair of classes, with the folds that calibrate them."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from livesvm.machine.calibration import FOLDS, Calibration
from livesvm.machine.changes import gather
from livesvm.machine.formulations import Key
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.problem import Problem

WORTH_THREADS = 200  # rows changed, before class pairs are solved side by side
_WORTH_A_THREAD = 6e6  # multiply-adds in a problem's matrix. Smaller ones spend their time waiting for the GIL
_LEAST_ENTRY_COST = 32


class Problems(dict[Key, Problem]):
    """Its keys never change: a change of classes makes a new one, so that the old can be put back."""

    def __init__(self, problems: dict[Key, Problem], calibrations: dict[Key, Calibration]) -> None:
        super().__init__(problems)
        self.calibrations = calibrations  # for every problem, or for none

    @property
    def gap(self) -> float:
        """When they were last solved. One that gamma has since left behind is still within tol."""
        return max((problem.gap for problem in self.values()), default=0.0)

    @property
    def count_with_folds(self) -> int:
        return len(self) + FOLDS * len(self.calibrations)

    def for_keys(self, keys: Iterable[Key], is_calibrated: bool) -> "Problems":
        """Those that are here are kept."""
        problems = {key: self.get(key) or Problem() for key in keys}
        calibrated = problems if is_calibrated else ()
        return Problems(problems, {key: self.calibrations.get(key) or Calibration() for key in calibrated})

    def renamed(self, new_keys: dict[Key, Key]) -> "Problems":
        """Those with no new key are dropped."""
        calibrations = {new_keys[key]: each for key, each in self.calibrations.items() if key in new_keys}
        return Problems({new: self[old] for old, new in new_keys.items()}, calibrations)

    def with_folds(self, keys: Iterable[Key]) -> Iterator[Problem]:
        for key in keys:
            yield self[key]
            if key in self.calibrations:
                yield from self.calibrations[key].folds

    def is_solved(self, key: Key, constraints: Constraints, context: SolveContext) -> bool:
        """For a problem whose rows have not changed."""
        if not self[key].is_solved(constraints, context.tol, context.matrix.gamma):
            return False
        return key not in self.calibrations or self.calibrations[key].is_current(constraints, context)

    def withdraw(self, leaving: dict[int, np.ndarray], at_once: bool, context: SolveContext) -> None:
        """Take out rows, given by class: at once if their features are about to change."""

        def remove(key: Key, context: SolveContext) -> None:
            for problem in self.with_folds([key]):
                problem.retire(gather(leaving, key), context)
                if at_once:
                    problem.dismiss(context)

        sizes = {key: problem.size for key, problem in self.items() if not leaving.keys().isdisjoint(key)}
        for_each(remove, sizes, sum(map(len, leaving.values())) >= WORTH_THREADS, context)

    def state(self, numbering: np.ndarray, gamma: float, has_lost_rows: bool) -> dict[Key, Any]:
        states = {key: problem.state(numbering, gamma) for key, problem in self.items()}
        for key, state in states.items():
            if has_lost_rows:
                state["steps"] = 0  # the work of taking a row out tells something of it
            if key in self.calibrations:
                state["sigmoid"] = self.calibrations[key].sigmoid
        return states

    @classmethod
    def from_state(cls, states: dict[Key, Any], gamma: float) -> "Problems":
        problems = {key: Problem.from_state(state, gamma) for key, state in states.items()}
        return cls(
            problems, {key: Calibration(state["sigmoid"]) for key, state in states.items() if "sigmoid" in state}
        )


def for_each(
    act: Callable[[Key, SolveContext], None], sizes: dict[Key, int], is_heavy: bool, context: SolveContext
) -> None:
    """Small problems get a thread each. A large one, which would keep the others waiting, gets them all."""
    workers = context.workers
    large = 0.0
    if is_heavy and sizes:
        total = sum(sizes.values())
        block_cost = (total / len(sizes)) ** 2 * max(context.matrix.entry_cost, _LEAST_ENTRY_COST)
        large = total / (3 * workers.count) if block_cost >= _WORTH_A_THREAD else 0.0
    for key, size in sizes.items():
        if size >= large:
            act(key, context)
    if small := sorted((key for key, size in sizes.items() if size < large), key=lambda key: -sizes[key]):
        workers.each_alone(lambda key, alone: act(key, context._replace(workers=alone)), small)
