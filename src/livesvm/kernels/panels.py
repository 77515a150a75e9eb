"""Inner products and distances between a tile of target rows and a panel of source rows.

A panel holds one vector's worth of source rows, feature by feature, so that one multiply-add
advances all of them. It gives one vector a target, at values[at + target × stride]: inner products,
or for RBF −½ × squared distances.
"""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit, jit_inline, jit_sums
from livesvm.kernels.functions import LINEAR, RBF, Form
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import VECTOR_BYTES, aligned, lanes, load, splat, store

# ‖x‖² + ‖y‖² − 2x·y is the cheaper way to a distance, but it cancels. It is used below these squared norms.
_SINGLE_NORM_LIMIT = 128.0
_DOUBLE_NORM_LIMIT = 1e4


class Sources(NamedTuple):
    """Rows made ready to be one side of a kernel. `slots` is a whole number of panels; −1 is padding."""

    rows: Rows
    slots: np.ndarray
    panels: np.ndarray  # dense rows only: sparse panels are built as they are needed
    offsets: np.ndarray  # added to each inner product: −½‖x‖² for RBF, else 0
    centre: np.ndarray
    largest_norm: float
    by_distance: bool


@jit_sums
def stage_row(rows: Rows, row: int, centre: np.ndarray, scale: float, out: np.ndarray, at: int) -> float:
    """Write a dense row, centred and scaled, to out[at:]. Returns the squared norm, of a sparse row too."""
    norm = 0.0
    if rows.is_sparse:
        for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
            norm += (rows.values[entry] * scale) ** 2
        return norm
    start = np.uintp(row * rows.width)  # unsigned indices skip the check for negative ones, and so vectorise
    for feature in range(np.uintp(rows.width)):
        value = (rows.values[start + feature] - centre[feature]) * scale
        out[np.uintp(at) + feature] = value
        norm += value * value
    return norm


@jit_inline
def offset(norm: float, form: Form) -> float:
    return -0.5 * norm if form.kind == RBF else 0.0


@jit
def central_point(rows: Rows, index: np.ndarray) -> np.ndarray:
    """The mean of a few evenly spaced dense rows."""
    centre = np.zeros(rows.width)
    count = 0
    for position in range(0, len(index), 1 + len(index) // 16):
        if index[position] >= 0:
            count += 1
            for feature in range(rows.width):
                centre[feature] += (rows.values[index[position] * rows.width + feature] - centre[feature]) / count
    return centre


@jit
def pack(rows: Rows, index: np.ndarray, form: Form, like: np.ndarray) -> Sources:
    """Prepare rows[index] at the precision of `like`.

    RBF and linear rows are centred, which keeps their digits. That changes a linear kernel by
    terms that cancel in any move that keeps the sum of the coefficients.
    """
    count = lanes(like)
    size = -(-len(index) // count) * count
    width = 0 if rows.is_sparse else rows.width
    centred = width > 0 and (form.kind == RBF or form.kind == LINEAR)
    centre = central_point(rows, index) if centred else np.zeros(width)
    padded = np.empty(size, np.int64)
    panels, offsets, staged = aligned(size * width, like), aligned(size, like), aligned(count * width, like)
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
    limit = _DOUBLE_NORM_LIMIT
    if count == VECTOR_BYTES // 4:  # for sparse rows, float64 is a cheaper cure than exact distances
        limit = np.inf if rows.is_sparse else _SINGLE_NORM_LIMIT
    return Sources(rows, padded, panels, offsets, centre, largest, form.kind == RBF and largest > limit)


@jit_inline
def dense_values(
    tile: np.ndarray,
    offsets: np.ndarray,
    count: int,
    sources: Sources,
    first: int,
    values: np.ndarray,
    at: int,
    stride: int,
) -> None:
    """For `count` staged targets, four at a time, and the panel of sources that starts at `first`."""
    step, width, panels = lanes(values), len(sources.centre), sources.panels
    for target in range(0, count, 4):
        row_a, row_b = np.uintp(target * width), np.uintp((target + 1) * width)
        row_c, row_d = np.uintp((target + 2) * width), np.uintp((target + 3) * width)
        if sources.by_distance:
            a = b = c = d = splat(0.0, values)
            for feature in range(np.uintp(width)):
                across = load(panels, first * width + np.intp(feature) * step)
                to_a, to_b = across - tile[row_a + feature], across - tile[row_b + feature]
                to_c, to_d = across - tile[row_c + feature], across - tile[row_d + feature]
                a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
            a, b, c, d = a * -0.5, b * -0.5, c * -0.5, d * -0.5
        else:
            start = load(sources.offsets, first)
            a, b = start + offsets[np.uintp(target)], start + offsets[np.uintp(target + 1)]
            c, d = start + offsets[np.uintp(target + 2)], start + offsets[np.uintp(target + 3)]
            for feature in range(np.uintp(width)):
                across = load(panels, first * width + np.intp(feature) * step)
                a, b = a + across * tile[row_a + feature], b + across * tile[row_b + feature]
                c, d = c + across * tile[row_c + feature], d + across * tile[row_d + feature]
        store(values, at + target * stride, a)
        store(values, at + (target + 1) * stride, b)
        store(values, at + (target + 2) * stride, c)
        store(values, at + (target + 3) * stride, d)


@jit
def sparse_values(
    targets: Rows,
    index: np.ndarray,
    offsets: np.ndarray,
    sources: Sources,
    first: int,
    scale: float,
    column_map: np.ndarray,
    values: np.ndarray,
    at: int,
    stride: int,
) -> None:
    """The same for sparse targets[index] and the panel of sources that starts at `first`.

    The panel has a slot for each column that its rows use, after slot 0, which is all zero.
    `column_map` maps columns to them, and is all zero before and after.
    """
    step, rows = lanes(values), sources.rows
    entries = 0
    for row in sources.slots[first : first + step]:
        entries += rows.spans[row, 1] - rows.spans[row, 0] if row >= 0 else 0
    panel, columns = aligned((entries + 1) * step, values), np.empty(entries, np.int32)
    store(panel, 0, splat(0.0, values))
    used = 0
    for lane in range(step):
        row = sources.slots[first + lane]
        for entry in range(rows.spans[row, 0], rows.spans[row, 1] if row >= 0 else 0):
            column = rows.columns[entry]
            if column_map[column] == 0:
                columns[used] = column
                used += 1
                column_map[column] = used
                store(panel, used * step, splat(0.0, values))
            panel[column_map[column] * step + lane] = rows.values[entry] * scale

    spread = np.zeros(used + 1 if sources.by_distance else 0)
    for target in range(len(index)):
        start, stop = np.uintp(targets.spans[index[target], 0]), np.uintp(targets.spans[index[target], 1])
        if sources.by_distance:
            result = splat(0.0, values)
            for entry in range(start, stop):
                slot, value = column_map[targets.columns[entry]], targets.values[entry] * scale
                spread[slot] = value
                result = result - (0.5 * value * value if slot == 0 else 0.0)
            for slot in range(1, used + 1):
                difference = load(panel, slot * step) - spread[slot]
                result, spread[slot] = result - difference * difference * 0.5, 0.0
        else:
            result = load(sources.offsets, first) + offsets[target]
            for entry in range(start, stop):
                slot = column_map[np.uint32(targets.columns[entry])]
                result = result + load(panel, slot * step) * (targets.values[entry] * scale)
        store(values, at + target * stride, result)
    for slot in range(used):
        column_map[columns[slot]] = 0
