"""The kernels that are built in. `functions` computes them; this table needs no compiler, so any layer can read it."""

from math import e, log2
from typing import NamedTuple

LINEAR, POLY, RBF, SIGMOID, MATERN, IDENTITY = range(6)
LOG2_E = log2(e)


class Kind(NamedTuple):
    number: int
    scale_per_gamma: float  # rows are multiplied by √(this × gamma); 0 if gamma plays no part
    is_radial: bool = False
    single_limit: float = 0.0  # float32 serves below this magnitude. Only bounded entries have a known error in it
    runs_on_gpu: bool = False


KINDS = {
    "linear": Kind(LINEAR, 0.0),
    "poly": Kind(POLY, 1.0, runs_on_gpu=True),
    "rbf": Kind(RBF, 2 * LOG2_E, is_radial=True, single_limit=1e15, runs_on_gpu=True),
    "sigmoid": Kind(SIGMOID, 1.0, single_limit=100.0, runs_on_gpu=True),
    "matern": Kind(MATERN, 12.0, is_radial=True, single_limit=1e15),
}
