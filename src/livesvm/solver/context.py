"""What a problem is told from outside."""

from collections.abc import Callable
from typing import NamedTuple

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.kernels.matrix import KernelMatrix


class SolveContext(NamedTuple):
    """What a problem needs for one call."""

    matrix: KernelMatrix
    tol: float
    most_steps: float
    cache_bytes: float
    workers: Workers
    undo: Undo
    report: Callable[[float], None]


class Constraints(NamedTuple):
    """The terms of a problem that belong to no one row. `dual` and `nu` explain them."""

    epsilon: float = 0.0  # unless `nu` decides it
    total: float = 0.0  # Σβ
    nu: float = 0.0  # if above 0, ‖β‖₁ is this share of the sum of the rows' bounds
    unheld_bounds: float = 0.0  # to add to that sum, for rows that are counted but not held
    has_margin: bool = False  # ν-classification: the margin is 1 − ε, and ‖β‖₁ may not fall short
