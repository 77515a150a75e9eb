"""The smallest sphere around some rows in kernel space (Tax and Duin, 2004). It is the solver's problem too."""

from dataclasses import replace

import numpy as np

from livesvm._undo import Undo
from livesvm.solver.problem import Problem, Setting


def squared_distances_to_centre(slots: np.ndarray, setting: Setting) -> np.ndarray:
    """For each of the rows. The largest is the squared radius."""
    diagonal = setting.kernel.diagonal(setting.norms[slots])
    setting = setting._replace(
        kernel=replace(setting.kernel, zero_sum=False),
        tol=1e-4 * max(np.abs(diagonal).max(), 1e-30),
        most_steps=np.inf,
        undo=Undo(),
    )
    sphere = Problem()
    sphere.add(slots, diagonal / 2, np.zeros(len(slots)), np.ones(len(slots)), setting)
    sphere.solve(0.0, 1.0, setting)
    return np.maximum(2 * sphere.residual + sphere.beta @ (diagonal / 2 - sphere.residual), 0.0)
