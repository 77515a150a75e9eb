"""Where kernel entries go: into the rows of a block, or into weighted sums.

Entries arrive for four targets and a run of panels, while they are in the nearest cache. Target t's vector
for the run's panel p is at values[(t × across + p × along) × lanes].
"""

from typing import NamedTuple

import numpy as np

from livesvm._jit import jit_inline
from livesvm.kernels.simd import lanes, load, splat, store, total


class Sink(NamedTuple):
    """With no `coefs`, target i's entries go to block[lines[i]], or with no `lines` to block[i].

    Otherwise the entries of panel p, times coefs[t], add to sums[i, outputs[groups[p], t]].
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
def pour(values: np.ndarray, across: int, along: int, tile: Tile, sink: Sink) -> None:
    step, coefs = lanes(values), sink.coefs
    across, along, first = across * step, along * step, tile.panel * step
    for target in range(0 if len(coefs) else tile.targets):
        line = sink.lines[np.uintp(tile.target + target)] if len(sink.lines) else tile.target + target
        for panel in range(tile.panels):
            store(
                sink.block,
                line * sink.block.shape[1] + first + panel * step,
                load(values, target * across + panel * along),
            )
    for term in range(len(coefs)):
        a = b = c = d = splat(0.0, values)
        for panel in range(tile.panels):
            weights, at = load(coefs, term * coefs.shape[1] + first + panel * step), panel * along
            a, b = a + load(values, at) * weights, b + load(values, at + across) * weights
            c, d = c + load(values, at + 2 * across) * weights, d + load(values, at + 3 * across) * weights
        output = np.uintp(sink.outputs[np.uintp(sink.groups[np.uintp(tile.panel)]), term])
        totals = total(a), total(b), total(c), total(d)
        for target in range(4):
            if target < tile.targets:
                sink.sums[np.uintp(tile.target + target), output] += totals[target]
