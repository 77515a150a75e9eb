"""The kernel matrix of a model's rows. It is all that the solver knows of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group
from livesvm.kernels.precision import Precision

_ONE_OUTPUT = np.zeros(1, np.int64)


class KernelMatrix:
    """K[s, t] for the rows in slots s and t. A new kind of kernel needs `block`, `diagonal` and `expansion`."""

    rows: Any  # for its own expansions to read
    entry_cost: float  # roughly, in multiply-adds; 0 if nothing is gained by caching entries
    gamma = 0.0  # where there is one, a solution can follow small changes in it by `Expansion.with_derivative`
    magnitude = 1.0  # how many units of rounding an entry may be off by
    is_in_memory = False  # entries are read, not computed
    allows_single = False  # whether the error of float32 entries is known

    def block(self, targets: np.ndarray, sources: np.ndarray, precision: Precision, workers: Workers) -> np.ndarray:
        """K[targets, sources], with columns padded to whole vectors."""
        raise NotImplementedError

    def diagonal(self, slots: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def expansion(self, groups: Sequence[Group], outputs: int, precision: Precision, passing: int = 0) -> Expansion:
        """`passing` is how many rows it will be evaluated on, if it is then thrown away."""
        raise NotImplementedError

    def with_gamma(self, gamma: float) -> "KernelMatrix":
        """For a kernel that has a gamma, and a value near it."""
        raise NotImplementedError

    def uncentred(self) -> "KernelMatrix":
        """A matrix whose blocks hold the kernel's own values. Others may be right only for sums with Σβ = 0."""
        return self

    def least_accurate(self, slots: np.ndarray, count: int) -> np.ndarray:
        """Positions in `slots` of up to `count` rows whose entries have the most rounding error."""
        return np.empty(0, np.int64)

    def sum_of_columns(self, slots: np.ndarray, coefs: np.ndarray, precision: Precision, passing: int = 0) -> Expansion:
        """An expansion with one output."""
        return self.expansion([Group(slots, coefs[None], _ONE_OUTPUT)], 1, precision, passing)
