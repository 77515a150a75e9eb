"""One problem's kernel matrix, with its rows on a GPU."""

from typing import Any

import cupy
import numpy as np

from livesvm.kernels.feature_matrix import FeatureMatrix
from livesvm.kernels.gpu import Points, add_sums, gpu_memory, square_block
from livesvm.kernels.gram import Gram
from livesvm.kernels.panels import DOUBLE_NORM_LIMIT, central_point


class GpuGram(Gram):
    """The rows stay on the GPU for as long as this object lives, which is one solve."""

    is_on_gpu = True
    working_set = 2048  # entries are nearly free here, and rounds are not

    @gpu_memory()
    def __init__(self, gram: Gram, matrix: FeatureMatrix) -> None:
        super().__init__(matrix, gram.slots, gram.precision, gram.workers)
        self._form = matrix.form
        centre = central_point(matrix.rows, self.slots if self._form.is_radial else self.slots[:0])
        self._points = Points.of(matrix.rows, self.slots, centre, self._form)
        self._latest: tuple[np.ndarray, Points] | None = None

    @property
    def least_nested(self) -> int:
        return 4 * self.working_set

    @property
    def keeps_its_digits(self) -> bool:
        """Distances from inner products cancel where rows lie very far apart."""
        return bool(-2 * self._points.offsets.min() <= DOUBLE_NORM_LIMIT)

    @gpu_memory()
    def block(self, positions: np.ndarray) -> np.ndarray:
        self.workers.stop_if_cancelled()
        width, dtype = self.precision.padded(len(positions)), self.precision.like.dtype
        return square_block(self._points.take(positions), self._form, width, dtype)

    @gpu_memory()
    def apply(self, targets: np.ndarray, sources: np.ndarray, coefs: np.ndarray, out: Any) -> None:
        """`out` may be on the GPU."""
        if self._latest is None or self._latest[0] is not targets:
            self._latest = targets, self._points.take(targets)
        sums = out if isinstance(out, cupy.ndarray) else cupy.zeros(len(out))
        add_sums(sums[None], self._latest[1], self._points.take(sources), cupy.asarray(coefs[None]), self._form)
        if sums is not out:
            out += sums.get()
