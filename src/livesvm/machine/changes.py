"""Passing on to one problem what has happened to the rows since it was solved."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from livesvm.machine.formulations import Key, Terms
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.problem import Problem

_NONE = np.empty(0, np.int64)


class Changes(NamedTuple):
    """Classes go by their numbers."""

    must_restart: bool  # the kernel, or the rows' values, are not what they were
    repriced: set[int]  # classes whose bounds have moved
    departed: frozenset[int]  # classes that have lost rows
    arrived: dict[int, np.ndarray]  # new slots

    @property
    def classes(self) -> set[int]:
        return self.repriced | self.departed | self.arrived.keys()


class RowSource(NamedTuple):
    """For one problem."""

    everyone: Callable[[], np.ndarray]  # the slots of all its rows
    terms: Callable[[np.ndarray], Terms]


def bring_up_to_date(
    problem: Problem, key: Key, changes: Changes, rows: RowSource, constraints: Constraints, context: SolveContext
) -> None:
    is_repriced = not changes.repriced.isdisjoint(key)
    if changes.must_restart or is_repriced:
        problem.dismiss(context)
    if problem.size and changes.must_restart:
        problem.restart(rows.terms(problem.variables.slots)[0], context)
    if problem.size and is_repriced:
        problem.set_bounds(*rows.terms(problem.variables.slots)[1:], context)
    joining = gather(changes.arrived, key) if problem.size else rows.everyone()
    if len(joining):
        problem.add(joining, *rows.terms(joining), context)
    problem.solve(constraints, context)


def gather(by_class: dict[int, np.ndarray], key: Key) -> np.ndarray:
    """The slots of the classes in `key`, in order of arrival: with signs mixed, sums stay small and round less."""
    parts = [by_class[number] for number in key if number in by_class]
    return parts[0] if len(parts) == 1 else np.sort(np.concatenate([_NONE, *parts]), kind="stable")
