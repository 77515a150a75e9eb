"""The floating-point types that kernel entries are computed in."""

import numpy as np

from livesvm.kernels.simd import VECTOR_BYTES
from livesvm.kernels.sink import Sink

_NONE = np.empty(0, np.int64)


class Precision:
    """The type of entries. Totals are always float64."""

    def __init__(self, dtype: type) -> None:
        self.like: np.ndarray = np.empty(0, dtype)
        self.rounding = float(np.finfo(dtype).eps)
        self.lanes = VECTOR_BYTES // self.like.itemsize
        nothing: np.ndarray = np.empty((0, 0), dtype)
        self.no_sink = Sink(nothing, _NONE, nothing, _NONE, np.empty((0, 0), np.int64), np.empty((0, 0)))

    def padded(self, count: int) -> int:
        """`count`, rounded up to whole vectors."""
        return -(-count // self.lanes) * self.lanes


SINGLE = Precision(np.float32)
DOUBLE = Precision(np.float64)
