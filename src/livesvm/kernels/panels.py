"""Source rows made ready for the kernel loop.

A panel holds one vector's worth of source rows, feature by feature, so that one multiply-add advances all of them.
"""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit, jit_inline, jit_sums
from livesvm.kernels.functions import Form
from livesvm.kernels.kinds import LINEAR
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import LONG, VECTOR_BYTES, aligned, lanes

# ‖x‖² + ‖y‖² − 2x·y is the cheaper way to a distance, but it cancels. It is used below these squared norms.
_SINGLE_NORM_LIMIT = 128.0
DOUBLE_NORM_LIMIT = 1e4
_HUGE = 1e6  # times the least squared norm
_FAR_OFF = 1e4  # a ratio of squared distances, which costs four of float64's digits


class Sources(NamedTuple):
    """Rows made ready to be one side of a kernel. `slots` is a whole number of panels; −1 is padding."""

    rows: Rows
    slots: np.ndarray
    panels: np.ndarray  # dense rows only: sparse panels are built as they are needed
    offsets: np.ndarray  # added to each inner product: −½‖x‖² for a radial kernel, else 0
    centre: np.ndarray
    largest_norm: float
    by_distance: bool


@jit_sums
def stage_row(rows: Rows, row: int, centre: np.ndarray, scale: float, out: np.ndarray, at: int) -> float:
    """Write a dense row, centred and scaled, to out[at:]. Returns the squared norm, of a sparse row too."""
    norm = 0.0
    if rows.is_sparse:
        for entry in range(np.uintp(rows.spans[row, 0]), np.uintp(rows.spans[row, 1])):
            norm += rows.values[entry] * rows.values[entry]
        return norm * scale * scale
    start = np.uintp(row * rows.width)  # unsigned indices skip the check for negative ones, and so vectorise
    for feature in range(np.uintp(rows.width)):
        value = (rows.values[start + feature] - centre[feature]) * scale
        out[np.uintp(at) + feature] = value
        norm += value * value
    return norm


@jit_inline
def offset(norm: float, form: Form) -> float:
    return -0.5 * norm if form.is_radial else 0.0


@jit
def central_point(rows: Rows, index: np.ndarray) -> np.ndarray:
    """The mean of a few evenly spaced dense rows, but for huge ones, which would cost the others their digits."""
    centre, sample = np.zeros(rows.width), index[:: 1 + len(index) // 16]
    norms, staged, least = np.empty(len(sample)), np.empty(rows.width), np.inf
    for at, row in enumerate(sample):
        norms[at] = stage_row(rows, row, centre, 1.0, staged, np.intp(0)) if row >= 0 else np.inf
        least = min(least, norms[at])
    count = 0
    for at, row in enumerate(sample):
        if row >= 0 and norms[at] <= _HUGE * least:
            count += 1
            for feature in range(rows.width):
                centre[feature] += (rows.values[row * rows.width + feature] - centre[feature]) / count
    return centre


@jit
def _is_far_off(rows: Rows, index: np.ndarray, centre: np.ndarray) -> bool:
    """Whether some dense rows are much nearer to `centre` than it is to the origin."""
    staged = np.empty(len(centre))
    for row in index[:: 1 + len(index) // 16] if len(centre) else index[:0]:
        if row >= 0 and _FAR_OFF * stage_row(rows, row, centre, 1.0, staged, np.intp(0)) < (centre * centre).sum():
            return True
    return False


@jit
def pack(rows: Rows, index: np.ndarray, form: Form, like: np.ndarray) -> Sources:
    """Prepare rows[index] at the precision of `like`.

    Rows are centred for radial kernels, and for a linear one if they are far off, which keeps their digits.
    That changes a linear kernel by
    terms that cancel in any move that keeps the sum of the coefficients.
    """
    count = lanes(like)
    size = -(-len(index) // count) * count
    width = 0 if rows.is_sparse else rows.width
    centred = width > 0 and (form.is_radial or form.kind == LINEAR)
    centre = central_point(rows, index) if centred else np.zeros(width)
    if form.kind == LINEAR and not _is_far_off(rows, index, centre):
        centre[:] = 0  # so that the entries are those of the same kernel, precomputed
    padded = np.empty(size, np.int64)
    panels, staged = aligned(size * width, like), aligned(count * width, like)
    offsets = aligned(size + LONG * count, like)
    offsets[size:] = 0  # a long vector may start at the last panel
    largest = 0.0
    for first in range(0, size, count):
        for lane in range(count):
            row = index[first + lane] if first + lane < len(index) else -1
            norm = 0.0
            if row >= 0:
                norm = stage_row(rows, row, centre, form.scale, staged, lane * width)
            else:
                staged[lane * width : (lane + 1) * width] = 0
            padded[first + lane], offsets[first + lane], largest = row, offset(norm, form), max(largest, norm)
        for feature in range(width):
            for lane in range(count):
                panels[np.uintp(first * width + feature * count + lane)] = staged[np.uintp(lane * width + feature)]
    limit = DOUBLE_NORM_LIMIT
    if count == VECTOR_BYTES // 4:  # for sparse rows, float64 is a cheaper cure than exact distances
        limit = np.inf if rows.is_sparse else _SINGLE_NORM_LIMIT
    return Sources(rows, padded, panels, offsets, centre, largest, form.is_radial and largest > limit)


def pack_sources(rows: Rows, index: np.ndarray, form: Form, like: np.ndarray) -> Sources:
    """`pack`, for Python. Numba runs Python code to return a named tuple, and crashes if Ctrl-C lands in it."""
    return Sources(rows, *_pack_but_rows(rows, index, form, like))


@jit
def _pack_but_rows(rows: Rows, index: np.ndarray, form: Form, like: np.ndarray) -> tuple:
    sources = pack(rows, index, form, like)
    return sources.slots, sources.panels, sources.offsets, sources.centre, sources.largest_norm, sources.by_distance
