"""The kernel loop: every kernel entry that the library uses is computed here."""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit, jit_inline
from livesvm.kernels.functions import Form, finish
from livesvm.kernels.panels import Sources, dense_values, offset, sparse_values, stage_row
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import aligned, lanes, load, store, total

# A tile of targets against a run of panels is computed, finished and summed while it is in the nearest cache.
_RUN = 8
_DENSE_TILE = 16
_SPARSE_TILE = 768  # larger, because each tile builds the panels again


class Terms(NamedTuple):
    """Coefficients on the sources. Those of panel p in coefs[t] add to column outputs[groups[p], t]."""

    coefs: np.ndarray
    groups: np.ndarray
    outputs: np.ndarray


@jit_inline
def _add_terms(
    values: np.ndarray, count: int, length: int, terms: Terms, first: int, out: np.ndarray, start: int
) -> None:
    step, coefs = lanes(values), terms.coefs
    for term in range(len(coefs)):
        output, weights = (np.uintp(terms.outputs[terms.groups[first // step], term]), term * coefs.shape[1] + first)
        for target in range(count):
            products = load(values, target * length) * load(coefs, weights)
            for at in range(step, length, step):
                products = products + load(values, target * length + at) * load(coefs, weights + at)
            out[np.uintp(start + target), output] += total(products)


@jit
def sweep(
    targets: Rows,
    index: np.ndarray,
    sources: Sources,
    form: Form,
    terms: Terms,
    column_map: np.ndarray,
    block: np.ndarray,
    out: np.ndarray,
) -> None:
    """Evaluate K(targets[index], sources), and add K × terms to `out`. With no terms, write K to `block`."""
    like, width, size = sources.offsets, len(sources.centre), len(sources.slots)
    step, summing = lanes(like), len(terms.coefs) > 0
    most = min(_SPARSE_TILE if targets.is_sparse else _DENSE_TILE, len(index) // 4 * 4 + 4)
    tile, offsets, values = (aligned(most * width, like), aligned(most, like), aligned(most * _RUN * step, like))
    tile[:] = 0  # targets go four at a time, and stray bits could be slow denormal numbers
    for start in range(0, len(index), most):
        part = index[start : start + most]
        count = len(part)
        for target in range(count):
            offsets[target] = offset(
                stage_row(targets, part[target], sources.centre, form.scale, tile, target * width), form
            )
        first = 0
        while first < size:
            length = step
            while length < min(_RUN * step, size - first):
                if summing and terms.groups[(first + length) // step] != terms.groups[first // step]:
                    break
                length += step
            for at in range(0, length, step):
                if targets.is_sparse:
                    sparse_values(
                        targets, part, offsets, sources, first + at, form.scale, column_map, values, at, length
                    )
                else:
                    dense_values(tile, offsets, count, sources, first + at, values, at, length)
            finish(values, count * length, form)
            if summing:
                _add_terms(values, count, length, terms, first, out, start)
            else:
                for target in range(count):
                    for at in range(0, length, step):
                        store(block, (start + target) * size + first + at, load(values, target * length + at))
            first += length


@jit
def new_block(n_targets: int, sources: Sources) -> np.ndarray:
    """An unfilled block for `sweep` to write."""
    return aligned(n_targets * len(sources.slots), sources.offsets).reshape((n_targets, len(sources.slots)))
