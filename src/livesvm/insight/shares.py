"""Splits a kernel expansion's change, from a reference row to each row, among its features.

These are integrated gradients (Sundararajan, Taly and Yan, 2017) along the straight line between the two. A kernel is
a function of one number, its `inner`, which is a sum over the features. On each of a few segments, the kernel's change
is split as the change in `inner` is. So the shares add up exactly, and cost about as much as a few predictions.
"""

from typing import Any

import numpy as np
from scipy import sparse

from livesvm._jit import jit
from livesvm._threads import Workers, thread_count
from livesvm.forecast.expansions import Expansion
from livesvm.kernels.functions import Form, apply_kernel
from livesvm.kernels.kinds import KINDS
from livesvm.kernels.precision import DOUBLE
from livesvm.kernels.simd import lanes, load, splat, store

_SEGMENTS = 4
_FLAT = 1e-22  # a squared change in `inner` below this is all rounding
_ENTRIES_A_BLOCK = 100_000  # so that they stay in the cache
_ENTRY_COST = 200  # in multiply-adds


def shares_of(expansion: Expansion, features: Any, reference: np.ndarray) -> np.ndarray:
    """A row for each row of `features`, and a column for each feature."""
    steps = (features.toarray() if sparse.issparse(features) else features) - reference
    shares = steps * expansion.slopes
    if not expansion.coefs.any():
        return shares
    name, gamma, coef0, degree = expansion.kernel
    kind = KINDS[name]
    form = Form(kind.number, 1.0, coef0, degree, kind.is_radial, False)
    factor = kind.scale_per_gamma * gamma or 1.0
    sources, start = expansion.sources, expansion.scales * reference
    steps *= expansion.scales
    count, width = sources.shape[0], DOUBLE.padded(sources.shape[0])
    inner = sources @ start
    if kind.is_radial:
        squares = sources.multiply(sources) if sparse.issparse(sources) else sources**2
        inner -= (squares @ np.ones(len(start)) + start @ start) / 2
    inner, coefs = (np.pad(each, (0, width - count)) for each in (factor * inner, expansion.coefs))

    def add(part: slice) -> None:
        for first in range(part.start, min(part.stop, len(steps)), size := 1 + _ENTRIES_A_BLOCK // width):
            rows = slice(first, min(first + size, part.stop))
            step = steps[rows]
            lines = np.zeros((len(step), width))
            lines[:, :count] = factor * (step @ sources.T - kind.is_radial * (step @ start)[:, None])
            bends = factor * kind.is_radial * (step**2).sum(axis=1) / 2
            moments = np.empty_like(lines)
            _integrate(inner, lines, bends, coefs, form, moments)
            pull = lines[:, :count] @ sources
            if kind.is_radial:
                pull -= lines.sum(axis=1)[:, None] * start + moments.sum(axis=1)[:, None] * step
            shares[rows] += factor * step * pull

    Workers(thread_count(None)).split(add, len(steps), count * (_ENTRY_COST + 2 * len(start)))
    return shares


@jit
def _integrate(
    inner: np.ndarray, lines: np.ndarray, bends: np.ndarray, coefs: np.ndarray, form: Form, moments: np.ndarray
) -> None:
    """At t along the way, a source's `inner` has gained lines × t − bends × t².

    `lines` becomes coefs × the mean slope of the kernel on the way, and `moments` the same with t as a weight.
    """
    width = lines.shape[1]
    for row in range(len(lines)):
        for at in range(0, width, lanes(lines)):
            start, line = load(inner, at), load(lines, row * width + at)
            before, entry_before = start, apply_kernel(start, form)
            mean = moment = splat(0.0, lines)
            for segment in range(_SEGMENTS):
                t = (segment + 1) / _SEGMENTS
                after = start + line * t - bends[row] * t * t
                entry = apply_kernel(after, form)
                change = after - before
                slope = (entry - entry_before) * change / (change * change + _FLAT)
                mean = mean + slope
                moment = moment + slope * (t - 0.5 / _SEGMENTS)
                before, entry_before = after, entry
            weight = load(coefs, at) * (1 / _SEGMENTS)
            store(lines, row * width + at, mean * weight)
            store(moments, row * width + at, moment * weight)
