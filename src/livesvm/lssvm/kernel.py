"""A kernel on numbers, categories and time.

K(x, y) = M·(lasting + fading·E₁) + Σ linear·x·y + Σ category_offsets·δ
              + (offset + group_offset·δ_group)·E₂ + trend·S + 1

M is Matérn's function of the scaled distance, δ is 1 where two rows have the same category, E₁ and E₂ fall
exponentially with the time between the rows, and S is Matérn's function of that time.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from livesvm._jit import jit, jit_inline, jit_sums
from livesvm.kernels.functions import Form, apply_kernel, derivative
from livesvm.kernels.kinds import LOG2_E, MATERN, RBF
from livesvm.kernels.precision import DOUBLE
from livesvm.kernels.simd import lanes, load, maximum, splat, store, total

_JITTER = 1e-8  # of the diagonal: far above rounding, so that a Cholesky factor always exists
_LEAST_SQUARE = 1e-30  # rows this near add nothing to a gradient


@dataclass(frozen=True)
class Points:
    numbers: np.ndarray
    categories: np.ndarray  # whole numbers, as floats
    times: np.ndarray
    norms: np.ndarray | None = None  # under the kernel that they are used with, if known

    def __len__(self) -> int:
        return len(self.times)

    def part(self, rows: slice | np.ndarray) -> "Points":
        norms = None if self.norms is None else self.norms[rows]
        return Points(self.numbers[rows], self.categories[rows], self.times[rows], norms)


class Terms(NamedTuple):
    """Variances, and the times over which the terms fade."""

    lasting: float
    fading: float
    fading_time: float
    offset: float
    group_offset: float
    offset_time: float
    trend: float
    trend_time: float


class Snapshot(NamedTuple):
    """A weighted sum of kernel columns, for rows at one time. Each output is the sum of

    - Σ curved × M, at the squared distance ‖scales ∘ (x − source)‖² + Σ category_scales² × (1 − δ) + `apart`;
    - x·linear, and for each column of categories Σ offsets × δ;
    - and a constant.
    """

    sources: Points
    scales: np.ndarray
    category_scales: np.ndarray
    apart: np.ndarray  # for each source
    curved: np.ndarray  # sources × outputs
    linear: np.ndarray  # numbers × outputs
    offsets: np.ndarray  # columns × sources × outputs
    constant: np.ndarray


class Composite(NamedTuple):
    scales: np.ndarray  # for each number
    linear: np.ndarray
    category_scales: np.ndarray  # for each column of categories: the distance between two of them
    category_offsets: np.ndarray
    terms: Terms
    noise: float  # 1/C

    def block(self, targets: Points, sources: Points) -> np.ndarray:
        """K[targets, sources], with columns padded to whole vectors."""
        return Pairs(self, targets, sources, np.empty((2, len(targets), DOUBLE.padded(len(sources))))).entries()

    def snapshot(self, sources: Points, coefs: np.ndarray, time: float, last_category: float | None) -> Snapshot:
        """With a `last_category`, rows are taken to have that one in their last column, which is left out."""
        terms = self.terms
        gaps = np.abs(time - sources.times)[:, None]
        drift = np.exp(-gaps / terms.offset_time)
        trend = (1 + gaps / terms.trend_time) * np.exp(-gaps / terms.trend_time)
        constant = ((1 + terms.offset * drift + terms.trend * trend) * coefs).sum(axis=0)
        offsets = self.category_offsets[:, None, None] * coefs
        offsets[:1] += terms.group_offset * drift * coefs
        columns = len(offsets) - (last_category is not None)
        is_other = sources.categories[:, columns:] != last_category
        return Snapshot(
            Points(sources.numbers, sources.categories[:, :columns], sources.times),
            self.scales,
            self.category_scales[:columns],
            is_other @ self.category_scales[columns:] ** 2,
            (terms.lasting + terms.fading * np.exp(-gaps / terms.fading_time)) * coefs,
            self.linear[:, None] * (sources.numbers.T @ coefs),
            offsets[:columns],
            constant + np.einsum("sc,cso->o", ~is_other, offsets[columns:]),
        )

    def norms(self, points: Points) -> np.ndarray:
        return points.numbers**2 @ self.scales**2 if points.norms is None else points.norms

    def ridge(self, points: Points) -> np.ndarray:
        """What is added to the diagonal for rows that are learned."""
        return self.noise + _JITTER * self.diagonal(points)

    def diagonal(self, points: Points) -> np.ndarray:
        terms = self.terms
        constant = terms.lasting + terms.fading + terms.offset + terms.group_offset + terms.trend + 1
        return constant + self.category_offsets.sum() + points.numbers**2 @ self.linear


class Pairs:
    """Of targets and sources. A group, if there is one, is the first column of categories."""

    def __init__(self, kernel: Composite, targets: Points, sources: Points, room: np.ndarray) -> None:
        """`room` has two matrices to work in, each with a row for each target and columns padded to whole vectors."""
        self._kernel = kernel
        self._targets = targets
        self._inner, self._linear = room
        count, width = self._inner.shape
        room[:, :, len(sources) :] = 0.0
        weights = np.array((2 * kernel.scales**2, kernel.linear))
        first = 0 if kernel.scales.any() else 1  # a linear kernel needs no distances
        room[:first] = 0.0
        scaled = (weights[first:, None] * targets.numbers).reshape((2 - first) * count, len(kernel.scales))
        np.matmul(scaled, sources.numbers.T, out=room[first:].reshape(len(scaled), width)[:, : len(sources)])
        self._lines = _lines(targets, kernel, count), _lines(sources, kernel, width)
        if len(kernel.category_scales):
            columns = np.ascontiguousarray(sources.categories.T)
            variances = kernel.category_scales**2, kernel.category_offsets
            _add_categories(np.ascontiguousarray(targets.categories), columns, *variances, self._inner, self._linear)

    def entries(self, is_lower: bool = False) -> np.ndarray:
        """Call it once. `is_lower` leaves the upper triangle undefined."""
        _add_terms(self._inner, *self._lines, self._kernel.terms, is_lower, self._linear)
        return self._linear

    def gradient(self, padded: np.ndarray) -> Composite:
        """Of Σ weights∘K by the logarithm of each setting, for rows paired with themselves. It uses up the pairs.

        The weights are `padded` as the entries are, and zero above the diagonal and in the padding.
        """
        kernel, points = self._kernel, self._targets
        sums = np.zeros(len(Terms._fields))
        _differentiate(self._inner, *self._lines, kernel.terms, padded, sums)
        by_square = self._inner[:, : len(points)]
        weights = padded[:, : len(points)]
        z = points.numbers
        differences = np.zeros(z.shape[1])
        if kernel.scales.any():
            margins = by_square.sum(axis=0) + by_square.sum(axis=1)
            differences = margins @ z**2 - 2 * np.einsum("ij,ij->j", z, by_square @ z)
        apart, alike = np.empty((2, points.categories.shape[1]))
        _sum_by_equality(np.ascontiguousarray(points.categories.T), self._inner, padded, apart, alike)
        return Composite(
            2 * kernel.scales**2 * differences,
            kernel.linear * np.einsum("ij,ij->j", z, weights @ z),
            2 * kernel.category_scales**2 * apart,
            kernel.category_offsets * alike,
            Terms(*sums),
            kernel.noise * weights.trace(),
        )


_NORM, _TIME, _GROUP = range(3)


def _lines(points: Points, kernel: Composite, width: int) -> np.ndarray:
    lines = np.zeros((3, width))
    lines[_NORM, : len(points)] = kernel.norms(points)
    lines[_TIME, : len(points)] = points.times
    lines[_GROUP, : len(points)] = points.categories[:, 0] if points.categories.shape[1] else 0.0
    return lines


@jit_sums
def _add_categories(
    targets: np.ndarray,
    columns: np.ndarray,
    squares: np.ndarray,
    offsets: np.ndarray,
    inner: np.ndarray,
    out: np.ndarray,
) -> None:
    for row in range(len(targets)):
        for column in range(len(columns)):
            category, square, offset = targets[row, column], squares[column], offsets[column]
            for source in range(np.uintp(columns.shape[1])):
                is_same = columns[column, source] == category
                inner[row, source] -= 0.0 if is_same else square
                out[row, source] += offset if is_same else 0.0


@jit_sums
def _sum_by_equality(
    columns: np.ndarray, by_square: np.ndarray, weights: np.ndarray, apart: np.ndarray, alike: np.ndarray
) -> None:
    for at in range(len(columns)):
        differing = agreeing = 0.0
        for row in range(columns.shape[1]):
            for source in range(np.uintp(row + 1)):
                is_same = columns[at, source] == columns[at, row]
                differing += 0.0 if is_same else by_square[row, source]
                agreeing += weights[row, source] if is_same else 0.0
        apart[at] = differing
        alike[at] = agreeing


@jit_inline
def _matern_form() -> Form:
    return Form(MATERN, 1.0, 0.0, 1, True, False)


@jit_inline
def _faded(gap: Any, time: float) -> Any:
    return apply_kernel(gap * (-LOG2_E / time), Form(RBF, 1.0, 0.0, 1, True, False))


@jit_inline
def _compare(inner: np.ndarray, targets: np.ndarray, sources: np.ndarray, row: int, at: int) -> tuple[Any, Any, Any]:
    """Minus the squared distance, the time between, and δ of the group."""
    width = sources.shape[1]
    nearness = load(inner, row * width + at) - load(sources, _NORM * width + at) - targets[_NORM, row]
    later = load(sources, _TIME * width + at) - targets[_TIME, row]
    apart = load(sources, _GROUP * width + at) - targets[_GROUP, row]
    return nearness, maximum(later, 0.0 - later), maximum(1.0 - apart * apart, 0.0)


@jit
def _add_terms(
    inner: np.ndarray, targets: np.ndarray, sources: np.ndarray, terms: Terms, is_lower: bool, out: np.ndarray
) -> None:
    width = sources.shape[1]
    has_time = terms.fading + terms.offset + terms.group_offset + terms.trend > 0
    for row in range(len(out)):
        for at in range(0, row + 1 if is_lower else width, lanes(out)):
            nearness, gap, in_group = _compare(inner, targets, sources, row, at)
            curve = apply_kernel(nearness, _matern_form())
            entry = load(out, row * width + at) + curve * terms.lasting + 1.0
            if has_time:
                steps = gap * (1 / terms.trend_time)
                entry = entry + curve * _faded(gap, terms.fading_time) * terms.fading
                entry = entry + (in_group * terms.group_offset + terms.offset) * _faded(gap, terms.offset_time)
                entry = entry + (steps + 1.0) * _faded(gap, terms.trend_time) * terms.trend
            store(out, row * width + at, entry)


@jit
def _differentiate(
    inner: np.ndarray, targets: np.ndarray, sources: np.ndarray, terms: Terms, weights: np.ndarray, sums: np.ndarray
) -> None:
    """`sums` are in the order of `Terms`. `inner` becomes the weights times the derivative by the squared distance."""
    width = sources.shape[1]
    lasting = fading = fading_time = offset = group_offset = offset_time = trend = trend_time = splat(0.0, inner)
    for row in range(len(inner)):
        for at in range(0, row + 1, lanes(inner)):
            nearness, gap, in_group = _compare(inner, targets, sources, row, at)
            weight = load(weights, row * width + at)
            curve = apply_kernel(nearness, _matern_form())
            fade = _faded(gap, terms.fading_time) * terms.fading
            slope = derivative(nearness, curve, _matern_form()) / maximum(0.0 - nearness, _LEAST_SQUARE)
            store(inner, row * width + at, weight * slope * (fade + terms.lasting))
            lasting = lasting + weight * curve * terms.lasting
            fading = fading + weight * curve * fade
            fading_time = fading_time + weight * curve * fade * gap * (1 / terms.fading_time)

            drift = weight * _faded(gap, terms.offset_time)
            offset = offset + drift * terms.offset
            group_offset = group_offset + drift * in_group * terms.group_offset
            variance = in_group * terms.group_offset + terms.offset
            offset_time = offset_time + drift * variance * gap * (1 / terms.offset_time)

            steps = gap * (1 / terms.trend_time)
            smooth = weight * _faded(gap, terms.trend_time) * terms.trend
            trend = trend + smooth * (steps + 1.0)
            trend_time = trend_time + smooth * steps * steps
        inner[row, row + 1 :] = 0.0
    for at, each in enumerate((lasting, fading, fading_time, offset, group_offset, offset_time, trend, trend_time)):
        sums[at] = total(each)
