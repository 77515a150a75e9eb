"""Where kernel entries go: into the rows of a block, or into weighted sums.

Entries arrive for four targets and a run of panels, while they are in the nearest cache. Target t's vector
for the run's panel p is at values[(t × across + p × along) × lanes].
"""

from typing import Any, NamedTuple

import numpy as np

from livesvm._jit import jit_inline
from livesvm.kernels.functions import Form, apply_kernel, derivative
from livesvm.kernels.simd import lanes, load, splat, store, total


class Sink(NamedTuple):
    """With no `coefs`, target i's entries go to block[lines[i]], or with no `lines` to block[i].

    Otherwise the entries of panel p, times coefs[t], add to sums[i, outputs[groups[p], t]], and any derivatives
    to the next column.
    """

    block: np.ndarray
    lines: np.ndarray
    coefs: np.ndarray
    groups: np.ndarray
    outputs: np.ndarray
    sums: np.ndarray


class Tile(NamedTuple):
    """Up to four targets, against a run of panels."""

    target: int
    targets: int
    panel: int
    panels: int


@jit_inline
def run_length(sink: Sink, first: int, stop: int) -> int:
    """How many panels from `first`, short of `stop`, add to the same sums."""
    for panel in range(first + 1, stop if len(sink.coefs) else 0):
        if sink.groups[np.uintp(panel)] != sink.groups[np.uintp(first)]:
            return panel - first
    return stop - first


@jit_inline
def put_entries(values: np.ndarray, at: int, inner: Any, form: Form) -> None:
    """Derivatives, if they are wanted, go to the same place in the second half of `values`."""
    entries = apply_kernel(inner, form)
    store(values, at, entries)
    if form.with_derivative:
        store(values, len(values) // 2 + at, derivative(inner, entries, form))


@jit_inline
def emit_tile(values: np.ndarray, across: int, along: int, tile: Tile, form: Form, sink: Sink) -> None:
    step = lanes(values)
    across, along, first = across * step, along * step, tile.panel * step
    for target in range(0 if len(sink.coefs) else tile.targets):
        line = sink.lines[np.uintp(tile.target + target)] if len(sink.lines) else tile.target + target
        for panel in range(tile.panels):
            store(
                sink.block,
                line * sink.block.shape[1] + first + panel * step,
                load(values, target * across + panel * along),
            )
    for half in range(1 + form.with_derivative):
        _add_to_sums(values[half * (len(values) // 2) :], across, along, tile, sink, half)


@jit_inline
def _add_to_sums(values: np.ndarray, across: int, along: int, tile: Tile, sink: Sink, shift: int) -> None:
    step, coefs = lanes(values), sink.coefs
    first = tile.panel * step
    for term in range(len(coefs)):
        a = b = c = d = splat(0.0, values)
        for panel in range(tile.panels):
            weights, at = load(coefs, term * coefs.shape[1] + first + panel * step), panel * along
            a, b = a + load(values, at) * weights, b + load(values, at + across) * weights
            c, d = c + load(values, at + 2 * across) * weights, d + load(values, at + 3 * across) * weights
        output = np.uintp(sink.outputs[np.uintp(sink.groups[np.uintp(tile.panel)]), term] + shift)
        totals = total(a), total(b), total(c), total(d)
        for target in range(4):
            if target < tile.targets:
                sink.sums[np.uintp(tile.target + target), output] += totals[target]
