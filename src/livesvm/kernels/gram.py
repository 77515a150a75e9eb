"""One problem's part of a kernel matrix, by position."""

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.precision import Precision
from livesvm.kernels.rows import take


class Gram:
    """K[p, q] = matrix[slots[p], slots[q]], computed as needed."""

    working_set = 640
    is_on_gpu = False

    def __init__(self, matrix: KernelMatrix, slots: np.ndarray, precision: Precision, workers: Workers) -> None:
        self.matrix = matrix
        self.slots = slots
        self.precision = precision
        self.workers = workers

    def block(self, positions: np.ndarray) -> np.ndarray:
        """The square block on `positions`, with columns padded to whole vectors."""
        slots = take(self.slots, positions)
        return self.matrix.block(slots, slots, self.precision, self.workers)

    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: np.ndarray) -> None:
        """Add K[targets, sources] @ coefs to `out`. If that has two columns, the second gets its derivative."""
        expansion = self.matrix.sum_of_columns(take(self.slots, sources), coefs, self.precision, len(targets))
        if out.ndim == 2:
            expansion = expansion.with_derivative()
        expansion.add_to(out.reshape(-1, expansion.outputs), self.matrix.rows, take(self.slots, targets), self.workers)

    @property
    def least_nested(self) -> int:
        """A working set of up to this many rows is cut down to `working_set`."""
        return self.working_set
