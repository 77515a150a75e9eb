"""The smallest sphere around some rows in kernel space (Tax and Duin, 2004). It is the solver's problem too."""

import numpy as np

from livesvm._undo import Undo
from livesvm.solver.context import Constraints, SolveContext
from livesvm.solver.problem import Problem

_TOL = 1e-4  # of the largest K(x, x)


def squared_distances_to_centre(slots: np.ndarray, context: SolveContext) -> np.ndarray:
    """For each of the rows. The largest is the squared radius."""
    matrix = context.matrix.uncentred()
    diagonal = matrix.diagonal(slots)
    tol = _TOL * max(np.abs(diagonal).max(), 1e-30)
    context = context._replace(matrix=matrix, tol=tol, most_steps=np.inf, undo=Undo())
    sphere = Problem()
    sphere.add(slots, diagonal / 2, np.zeros(len(slots)), np.ones(len(slots)), context)
    sphere.solve(Constraints(total=1.0), context)
    beta, residual = sphere.variables.beta, sphere.variables.residual
    return np.maximum(2 * residual + beta @ (diagonal / 2 - residual), 0.0)
