"""The kernel loop for sparse rows.

The rows of one side are spread over a table with a line for each column that they use, after line 0, which
is all zero. Each entry of the other side then looks up its line. `line_of` maps columns to lines, and is all
zero before and after.
"""

from typing import Any

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm._queue import Queue, claim
from livesvm.kernels.functions import Form
from livesvm.kernels.panels import Sources, offset, stage_row
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import LONG, aligned, lanes, load_long
from livesvm.kernels.sink import Sink, Tile, emit_tile, put_entries, run_length

GRAIN = 2048  # large, because each thread's share of the targets spreads the sources again
FEW = 8  # for up to this many targets, it is cheaper to spread them instead


@jit_inline
def _span(rows: Rows, row: int) -> tuple[Any, Any]:
    """Where a row's entries start and stop. Padding has none."""
    return np.uintp(rows.spans[row, 0]), np.uintp(rows.spans[row, 1 if row >= 0 else 0])


@jit
def _spread(
    rows: Rows, index: np.ndarray, scale: float, line_of: np.ndarray, width: int, like: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A table of rows[index] with `width` places a line, and the columns that have lines."""
    entries = used = 0
    for row in index:
        start, stop = _span(rows, row)
        entries += int(np.intp(stop - start))
    columns = np.empty(entries, np.int32)
    for row in index:
        start, stop = _span(rows, row)
        for entry in range(start, stop):
            column = np.uint32(rows.columns[entry])
            if line_of[column] == 0:
                columns[used], line_of[column], used = column, used + 1, used + 1
    table = aligned((used + 1) * width, like)
    for at in range(np.uintp(len(table))):
        table[at] = 0
    for place, row in enumerate(index):
        start, stop = _span(rows, row)
        for entry in range(start, stop):
            table[np.uintp(line_of[np.uint32(rows.columns[entry])] * width + place)] = rows.values[entry] * scale
    return table, columns[:used]


@jit_inline
def _products(targets: Rows, row: int, scale: float, line_of: np.ndarray, table: np.ndarray, inner: Any) -> Any:
    start, stop = _span(targets, row)
    for entry in range(start, stop):
        line = line_of[np.uint32(targets.columns[entry])]
        inner = inner + load_long(table, line * LONG * lanes(table)) * (targets.values[entry] * scale)
    return inner


@jit_inline
def _distances(targets: Rows, row: int, scale: float, line_of: np.ndarray, table: np.ndarray, own: np.ndarray) -> Any:
    """−½ × squared distances, with nothing that cancels. `own` has a zero for each line, before and after."""
    squares = load_long(table, 0)
    start, stop = _span(targets, row)
    for entry in range(start, stop):
        line, value = line_of[targets.columns[entry]], targets.values[entry] * scale
        own[line] = value
        squares = squares + (value * value if line == 0 else 0.0)
    for line in range(1, len(own)):
        difference = load_long(table, line * LONG * lanes(table)) - own[line]
        squares, own[line] = squares + difference * difference, 0.0
    return squares * -0.5


@jit
def sweep_sparse(
    targets: Rows, index: np.ndarray, sources: Sources, form: Form, sink: Sink, queue: Queue, line_of: np.ndarray
) -> None:
    """As `sweep_dense`. The sources are spread a long vector at a time."""
    like, grain = sources.offsets, queue[0][1]
    step = lanes(like)
    n_panels, offsets, values = len(sources.slots) // step, np.empty(grain), np.zeros(2 * 4 * LONG * step, like.dtype)
    for _ in range(len(index) + 1):
        start = claim(queue, len(index))
        if start >= len(index):
            break
        part, first = index[start : start + grain], 0
        for target, row in enumerate(part):
            offsets[target] = offset(stage_row(targets, row, sources.centre, form.scale, values, 0), form)
        while first < n_panels:
            length = run_length(sink, first, min(first + LONG, n_panels))
            run = sources.slots[first * step : (first + length) * step]
            table, columns = _spread(sources.rows, run, form.scale, line_of, LONG * step, like)
            own = np.zeros(len(columns) + 1 if sources.by_distance else 0)
            for target, row in enumerate(part):
                if sources.by_distance:
                    inner = _distances(targets, row, form.scale, line_of, table, own)
                else:
                    inner = load_long(sources.offsets, first * step) + offsets[target]
                    inner = _products(targets, row, form.scale, line_of, table, inner)
                put_entries(values, target % 4 * LONG * step, inner, form)
                if target % 4 == 3 or target == len(part) - 1:
                    emit_tile(values, LONG, 1, Tile(start + target // 4 * 4, target % 4 + 1, first, length), form, sink)
            for column in columns:
                line_of[column] = 0
            first += length


@jit
def sweep_few(
    targets: Rows, index: np.ndarray, sources: Sources, form: Form, sink: Sink, queue: Queue, line_of: np.ndarray
) -> None:
    """The same with each target spread in turn. It has no way for `sources.by_distance`."""
    rows, like = sources.rows, sources.offsets
    step = lanes(like)
    n_panels, values = len(sources.slots) // step, np.zeros(2 * LONG * step, like.dtype)
    for _ in range(len(index) + 1):
        target = claim(queue, len(index))
        if target >= len(index):
            break
        table, columns = _spread(targets, index[target : target + 1], form.scale**2, line_of, np.intp(1), rows.values)
        own, first = offset(stage_row(targets, index[target], sources.centre, form.scale, values, 0), form), 0
        while first < n_panels:
            length = run_length(sink, first, min(first + LONG, n_panels))
            for lane in range(np.uintp(length * step)):
                source = np.uintp(first * step) + lane
                inner = own + sources.offsets[source]
                start, stop = _span(rows, sources.slots[source])
                for entry in range(start, stop):
                    inner += rows.values[entry] * table[np.uint32(line_of[np.uint32(rows.columns[entry])])]
                values[lane] = inner
            put_entries(values, 0, load_long(values, 0), form)
            emit_tile(values, 0, 1, Tile(target, 1, first, length), form, sink)
            values[:] = 0
            first += length
        for column in columns:
            line_of[column] = 0
