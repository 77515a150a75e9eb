"""The kernel loop for dense rows: four targets against a panel of sources, all in registers."""

from typing import Any

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm._queue import Queue, claim
from livesvm.kernels.functions import Form
from livesvm.kernels.panels import Sources, offset, stage_row
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import LONG, VECTOR_BYTES, aligned, joined, lanes, load, splat
from livesvm.kernels.sink import Sink, Tile, emit_tile, put_entries, run_length

GRAIN = 64  # targets that a thread takes at a time
_RUN_BYTES = 20_000  # a run of panels and its entries should stay in the nearest cache


@jit_inline
def _inner(staged: np.ndarray, offsets: np.ndarray, target: int, sources: Sources, panel: int) -> Any:
    """Inner products, or for a radial kernel −½ × squared distances, as one long vector."""
    step, width, panels = lanes(staged), len(sources.centre), sources.panels
    row_a, row_b = np.uintp(target * width), np.uintp((target + 1) * width)
    row_c, row_d = np.uintp((target + 2) * width), np.uintp((target + 3) * width)
    if sources.by_distance:
        a = b = c = d = splat(0.0, staged)
        for feature in range(np.uintp(width)):
            across = load(panels, (panel * width + np.intp(feature)) * step)
            to_a, to_b = across - staged[row_a + feature], across - staged[row_b + feature]
            to_c, to_d = across - staged[row_c + feature], across - staged[row_d + feature]
            a, b, c, d = a + to_a * to_a, b + to_b * to_b, c + to_c * to_c, d + to_d * to_d
        return joined(a, b, c, d) * -0.5
    start = load(sources.offsets, panel * step)
    a, b = start + offsets[np.uintp(target)], start + offsets[np.uintp(target + 1)]
    c, d = start + offsets[np.uintp(target + 2)], start + offsets[np.uintp(target + 3)]
    for feature in range(np.uintp(width)):
        across = load(panels, (panel * width + np.intp(feature)) * step)
        a, b = a + across * staged[row_a + feature], b + across * staged[row_b + feature]
        c, d = c + across * staged[row_c + feature], d + across * staged[row_d + feature]
    return joined(a, b, c, d)


@jit
def sweep_dense(targets: Rows, index: np.ndarray, sources: Sources, form: Form, sink: Sink, queue: Queue) -> None:
    """Send K(targets[index], sources) to `sink`, for the targets that this thread claims from `queue`."""
    like, width, grain = sources.offsets, len(sources.centre), queue[0][1]
    step = lanes(like)
    n_panels, longest = len(sources.slots) // step, 1 + _RUN_BYTES // (VECTOR_BYTES * (width + LONG))
    staged, offsets = aligned((grain + 3) * width, like), aligned(grain + 3, like)
    values = aligned(2 * longest * LONG * step, like)
    for _ in range(len(index) + 1):
        start = claim(queue, len(index))
        if start >= len(index):
            break
        count = min(grain, len(index) - start)
        for target in range((count + 3) // 4 * 4):  # the last is repeated to make up four
            row = index[np.uintp(start + min(target, count - 1))]
            offsets[target] = offset(stage_row(targets, row, sources.centre, form.scale, staged, target * width), form)
        first = 0
        while first < n_panels:
            length = run_length(sink, first, min(first + longest, n_panels))
            for target in range(0, count, 4):
                for panel in range(length):
                    inner = _inner(staged, offsets, target, sources, first + panel)
                    put_entries(values, panel * LONG * step, inner, form)
                emit_tile(values, 1, LONG, Tile(start + target, min(4, count - target), first, length), form, sink)
            first += length
