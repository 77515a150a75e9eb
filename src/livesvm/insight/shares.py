"""Splits a kernel expansion's change, from reference rows to each row, among its features.

These are integrated gradients (Sundararajan, Taly and Yan, 2017) along the straight line between the two. A kernel is
a function of one number, its `inner`, which is a sum over the features. On each of a few segments, the kernel's change
is split as the change in `inner` is. So the shares add up exactly, and cost about as much as ten predictions.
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

_SEGMENTS = 2
_FLAT = 1e-22  # a squared change in `inner` below this is all rounding
_ENTRIES_A_BLOCK = 100_000  # so that they stay in the cache
_ENTRY_COST = 200  # in multiply-adds


def shares_of(expansion: Expansion, features: Any, references: np.ndarray) -> np.ndarray:
    """A row for each row of `features`, and a column for each feature: the mean over the `references`.

    The categories change first, in one step, and then the numbers. Between two categories a model means nothing.
    """
    ends = features.toarray() if sparse.issparse(features) else features
    shares = (ends - references.mean(axis=0)) * expansion.slopes
    if not expansion.coefs.any():
        return shares
    ends, references = expansion.scales * ends, expansion.scales * references
    is_number = np.arange(ends.shape[1]) < expansion.numbers
    path = _Path(expansion)
    count = len(expansion.coefs)

    def add(part: slice) -> None:
        for first in range(part.start, min(part.stop, len(ends)), size := 1 + _ENTRIES_A_BLOCK // count):
            rows = slice(first, min(first + size, part.stop))
            kinds, kind_of = np.unique(np.where(is_number, 0.0, ends[rows]), axis=0, return_inverse=True)
            for reference in references:
                turns = np.where(is_number, reference, kinds)
                first_leg = path.shares(np.tile(reference, (len(turns), 1)), turns, 1)[kind_of]
                shares[rows] += (first_leg + path.shares(turns[kind_of], ends[rows], _SEGMENTS)) / len(references)

    Workers(thread_count(None)).split(add, len(ends), count * len(references) * (_ENTRY_COST + 3 * ends.shape[1]))
    return shares


class _Path:
    def __init__(self, expansion: Expansion) -> None:
        name, gamma, coef0, degree = expansion.kernel
        kind = KINDS[name]
        self._form = Form(kind.number, 1.0, coef0, degree, kind.is_radial, False)
        self._factor = kind.scale_per_gamma * gamma or 1.0
        self._sources = sources = expansion.sources
        self._squares = (sources.multiply(sources) if sparse.issparse(sources) else sources**2) @ np.ones(
            sources.shape[1]
        )
        self._coefs = np.pad(expansion.coefs, (0, DOUBLE.padded(len(expansion.coefs)) - len(expansion.coefs)))

    def shares(self, starts: np.ndarray, ends: np.ndarray, segments: int) -> np.ndarray:
        """Of the kernel's part, on the straight lines between these scaled rows."""
        steps, count, is_radial = ends - starts, len(self._squares), self._form.is_radial
        inners, lines = both = np.zeros((2, len(steps), len(self._coefs)))
        both[:, :, :count] = (np.vstack((starts, steps)) @ self._sources.T).reshape(2, -1, count)
        if is_radial:
            inners[:, :count] -= self._squares / 2
        own = is_radial * np.column_stack(
            ((starts**2).sum(axis=1) / 2, (starts * steps).sum(axis=1), (steps**2).sum(axis=1) / 2)
        )
        _integrate(inners, lines, own, self._factor, self._coefs, self._form, segments)
        pull = inners[:, :count] @ self._sources
        if is_radial:
            pull -= inners.sum(axis=1)[:, None] * starts + lines.sum(axis=1)[:, None] * steps
        return self._factor * steps * pull


@jit
def _integrate(
    inners: np.ndarray, lines: np.ndarray, own: np.ndarray, factor: float, coefs: np.ndarray, form: Form, segments: int
) -> None:
    """At t along the way, a source's `inner` is factor × (inners + lines × t, less the quadratic in t that is `own`).

    `inners` becomes coefs × the mean slope of the kernel on the way, and `lines` the same with t as a weight.
    """
    width = lines.shape[1]
    for row in range(len(lines)):
        for at in range(0, width, lanes(lines)):
            start = (load(inners, row * width + at) - own[row, 0]) * factor
            line = (load(lines, row * width + at) - own[row, 1]) * factor
            before, entry_before = start, apply_kernel(start, form)
            mean = moment = splat(0.0, lines)
            for segment in range(segments):
                t = (segment + 1) / segments
                after = start + line * t - own[row, 2] * factor * t * t
                entry = apply_kernel(after, form)
                change = after - before
                slope = (entry - entry_before) * change / (change * change + _FLAT)
                mean = mean + slope
                moment = moment + slope * (t - 0.5 / segments)
                before, entry_before = after, entry
            weight = load(coefs, at) * (1 / segments)
            store(inners, row * width + at, mean * weight)
            store(lines, row * width + at, moment * weight)
