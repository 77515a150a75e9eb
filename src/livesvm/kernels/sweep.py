"""Runs the kernel loop that suits the rows, on as many threads as it repays."""

from collections.abc import Callable

import numpy as np

from livesvm._queue import Queue
from livesvm._threads import Workers
from livesvm.kernels import dense, sparse
from livesvm.kernels.functions import Form
from livesvm.kernels.panels import Sources
from livesvm.kernels.precision import DOUBLE, SINGLE
from livesvm.kernels.rows import Rows
from livesvm.kernels.sink import Sink

_FUNCTION_COST = 16  # of one entry's exponential or power, in multiply-adds


def entry_cost(rows: Rows) -> float:
    """Roughly, in multiply-adds. A sparse entry costs about two dense ones."""
    return _FUNCTION_COST + (2 * len(rows.values) / max(len(rows.spans), 1) if rows.is_sparse else rows.width)


def block_sink(block: np.ndarray, lines: np.ndarray) -> Sink:
    return Sink(block, lines, *(SINGLE if block.itemsize == 4 else DOUBLE).no_sink[2:])


def sweep(
    rows: Rows,
    index: np.ndarray,
    sources: Sources,
    form: Form,
    sink: Callable[[slice], Sink],
    terms: int,
    workers: Workers,
) -> None:
    """On the CPU, every kernel entry comes from one of these loops."""
    loop, grain = (sparse.sweep_sparse, sparse.GRAIN) if rows.is_sparse else (dense.sweep_dense, dense.GRAIN)
    if rows.is_sparse and len(index) <= sparse.FEW and not sources.by_distance:
        loop, grain = sparse.sweep_few, 1

    def fill(part: slice, queue: Queue) -> None:
        scratch = [np.zeros(rows.width, np.int32)] if rows.is_sparse else []
        loop(rows, index[part], sources, form, sink(part), queue, *scratch)

    workers.share(fill, len(index), len(sources.slots) * (entry_cost(rows) + terms), grain)
