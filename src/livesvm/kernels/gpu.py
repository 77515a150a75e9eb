"""Kernel entries and their sums on a GPU, through CuPy.

Solving is in float64, since a data-centre card's float64 matrix units are as quick as its plain float32 arithmetic.
Predictions are float32 where the CPU's would be, which halves their memory traffic.
"""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from livesvm._extras import needs_extra
from livesvm.kernels.functions import Form
from livesvm.kernels.kinds import LOG2_E, POLY, RBF
from livesvm.kernels.rows import Rows

with needs_extra("cuda"):
    import cupy
    from cupyx import empty_pinned, jit

_TILE = 2**27  # inner products held at once
_WIDEST_TILE = 2**16  # targets
_THREADS = 128
_STRIP = 64  # sources that one thread sums


@cache
def require_gpu() -> None:
    try:
        cupy.zeros(1)
    except (RuntimeError, MemoryError) as cause:
        raise RuntimeError(f'No GPU can be used ({cause}). Set device="cpu".') from cause


@contextmanager
def gpu_memory() -> Iterator[None]:
    try:
        yield
    except cupy.cuda.memory.OutOfMemoryError as cause:
        raise MemoryError(f'The GPU has too little free memory ({cause}). Set device="cpu".') from cause


def _sent(array: np.ndarray) -> Any:
    """`cupy.asarray` would first copy it to newly pinned memory, which takes several times as long."""
    copy = cupy.empty(array.shape, array.dtype)
    copy.set(array)
    return copy


class Points(NamedTuple):
    """Dense rows on the GPU, centred and scaled. `offsets` are added to their inner products."""

    values: Any
    offsets: Any

    @classmethod
    def of(cls, rows: Rows, index: np.ndarray, centre: np.ndarray, form: Form, dtype: Any = np.float64) -> "Points":
        matrix, first, stop = rows.values.reshape(-1, rows.width), index.min(), index.max() + 1
        if 5 * len(index) > stop - first:  # sending more rows is quicker than gathering them here
            values = _sent(matrix[first:stop]).take(cupy.asarray(index - first), axis=0)
        else:
            values = _sent(matrix[index])
        values -= cupy.asarray(centre)
        values *= form.scale
        offsets = cupy.square(values).dot(cupy.full(rows.width, -0.5)) if form.kind == RBF else cupy.zeros(len(index))
        return cls(values.astype(dtype, copy=False), offsets.astype(dtype, copy=False))

    def take(self, index: np.ndarray) -> "Points":
        places = cupy.asarray(index)
        return Points(self.values.take(places, axis=0), self.offsets.take(places))

    def between(self, start: int, stop: int) -> "Points":
        return Points(self.values[start:stop], self.offsets[start:stop])


def _rawkernel(device: bool = False) -> Callable[[Any], Any]:
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # CuPy calls its compiler experimental
        return jit.rawkernel(device=device)


@_rawkernel(device=True)
def _finished(inner: Any, kind: int, constant: Any, degree: int) -> Any:
    """`constant` is ln 2 for RBF, and else coef0. It has the type of `inner`."""
    if kind == RBF:
        return cupy.exp(inner * constant)
    if kind == POLY:
        power = 0 * constant + 1
        for _ in range(degree):
            power *= inner + constant
        return power
    return cupy.tanh(inner + constant)


@_rawkernel()
def _finish(inner: Any, down: Any, across: Any, kind: int, constant: Any, degree: int, out: Any) -> None:
    column = np.int64(jit.blockIdx.y * _THREADS + jit.threadIdx.x)
    row = np.int64(jit.blockIdx.x)
    if column < len(across):
        out[row, column] = _finished(inner[row, column] + down[row] + across[column], kind, constant, degree)


@_rawkernel()
def _sum_strips(
    inner: Any, down: Any, across: Any, kind: int, constant: Any, degree: int, coefs: Any, out: Any
) -> None:
    column = np.int64(jit.blockIdx.y * _THREADS + jit.threadIdx.x)
    strip = np.int64(jit.blockIdx.x)
    if column < len(across):
        own = across[column]
        total = np.float64(0.0)
        for row in jit.range(strip * _STRIP, min(strip * _STRIP + _STRIP, len(down))):
            total += coefs[row] * _finished(inner[row * len(across) + column] + down[row] + own, kind, constant, degree)
        out[strip * len(across) + column] = total


def _launch(kernel: Any, lines: int, down: Points, across: Points, form: Form, *arrays: Any) -> None:
    constant = down.values.dtype.type(1 / LOG2_E if form.kind == RBF else form.coef0)
    settings = form.kind, constant, form.degree
    grid = lines, -(-len(across.offsets) // _THREADS)
    kernel(grid, (_THREADS,), (arrays[0], down.offsets, across.offsets, *settings, *arrays[1:]))


def square_block(points: Points, form: Form, width: int, dtype: np.dtype) -> np.ndarray:
    """K(points, points) in main memory, with columns padded to `width`."""
    block = cupy.zeros((len(points.offsets), width), dtype)
    _launch(_finish, len(block), points, points, form, points.values.dot(points.values.T), block)
    return block.get(out=empty_pinned(block.shape, dtype))


def add_sums(out: Any, targets: Points, sources: Points, coefs: Any, form: Form) -> None:
    """Add coefs @ K(sources, targets) to `out`. Both have a row for each term, and are on the GPU."""
    for start in range(0, out.shape[1], _WIDEST_TILE):
        across = targets.between(start, start + _WIDEST_TILE)
        step = _TILE // len(across.offsets)
        for first in range(0, coefs.shape[1], step):
            down, weights = sources.between(first, first + step), coefs[:, first : first + step]
            inner, total = down.values.dot(across.values.T), out[:, start : start + _WIDEST_TILE]
            if len(coefs) == 1:  # the entries are summed as they are finished, which halves the memory traffic
                strips = cupy.empty((-(-len(inner) // _STRIP), inner.shape[1]))
                _launch(_sum_strips, len(strips), down, across, form, inner.ravel(), weights[0], strips.ravel())
                total += strips.sum(axis=0)
            else:
                _launch(_finish, len(inner), down, across, form, inner, inner)
                total += weights.dot(inner)


class GpuSums:
    """An expansion's sources and coefficients, kept on the GPU."""

    @gpu_memory()
    def __init__(self, rows: Rows, groups: Sequence[Any], centre: np.ndarray, form: Form, dtype: Any) -> None:
        self._centre, self._form, self._dtype = centre, form, dtype
        self._groups = [
            (Points.of(rows, slots, centre, form, dtype), cupy.asarray(np.ascontiguousarray(coefs)), outputs)
            for slots, coefs, outputs in groups
            if len(slots)
        ]

    @gpu_memory()
    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray) -> None:
        targets = Points.of(rows, index, self._centre, self._form, self._dtype)
        for points, coefs, outputs in self._groups:
            add_sums(sums := cupy.zeros((len(coefs), len(index))), targets, points, coefs, self._form)
            out[:, outputs] += sums.get().T
