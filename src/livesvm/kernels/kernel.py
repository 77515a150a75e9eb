"""A kernel with its settings, and the two things asked of it: a block of entries, and a weighted sum of columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log10, sqrt
from typing import NamedTuple

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.functions import KINDS, LOG2_E, Form
from livesvm.kernels.linear import collapse, project
from livesvm.kernels.panels import Sources, central_point, pack
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import VECTOR_BYTES
from livesvm.kernels.sweep import Terms, new_block, sweep

OVERFLOW = "Kernel values overflow. Scale the features, or lower gamma or degree."
_FUNCTION_COST = 16  # of one entry's exponential or power, in multiply-adds
_ONE_OUTPUT = np.zeros(1, np.int64)
_NO_SUMS = np.empty((0, 0))
_NO_COLUMNS = np.empty(0, np.int32)


class Precision:
    """The floating-point type that entries are computed in. Totals are always float64."""

    def __init__(self, dtype: type) -> None:
        self.like: np.ndarray = np.empty(0, dtype)
        self.rounding = float(np.finfo(dtype).eps)
        self.lanes = VECTOR_BYTES // self.like.itemsize
        self.no_block: np.ndarray = np.empty((0, 0), dtype)
        self.no_terms = Terms(self.no_block, np.empty(0, np.int64), np.empty((0, 0), np.int64))


SINGLE, DOUBLE = Precision(np.float32), Precision(np.float64)


class Group(NamedTuple):
    """Source rows whose coefs[t] add to column outputs[t] of an expansion."""

    slots: np.ndarray
    coefs: np.ndarray
    outputs: np.ndarray


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float
    coef0: float
    degree: int
    zero_sum: bool  # coefficients always sum to zero, so linear rows may be measured from any point

    @cached_property
    def form(self) -> Form:
        scale = {"linear": 1.0, "rbf": sqrt(2 * self.gamma * LOG2_E)}.get(self.name, sqrt(self.gamma))
        return Form(KINDS.index(self.name), scale, self.coef0, self.degree)

    def magnitude(self, largest_norm: float) -> float:
        """How many units of rounding an entry may be off by, among rows with at most this squared norm."""
        reach = largest_norm * self.form.scale**2
        base, power = {"rbf": (reach, 0.5), "poly": (reach + abs(self.coef0), self.degree)}.get(self.name, (reach, 1))
        if base > 1 and power * log10(base) > 200:
            raise ValueError(OVERFLOW)
        return 1 + max(power, 1) * base**power

    def diagonal(self, norms: np.ndarray) -> np.ndarray:
        """K(x, x) for rows with these squared norms."""
        if self.name in ("rbf", "linear"):
            return np.ones(len(norms)) if self.name == "rbf" else norms
        inner = self.gamma * norms + self.coef0
        return inner**self.degree if self.name == "poly" else np.tanh(inner)

    def pack(self, rows: Rows, sources: np.ndarray, precision: Precision) -> Sources:
        return pack(rows, sources, self.form, precision.like)

    def block(self, rows: Rows, targets: np.ndarray, packed: Sources, workers: Workers) -> np.ndarray:
        """K(rows[targets], packed), with columns padded to whole vectors. Linear rows are centred."""
        block, precision = new_block(len(targets), packed), SINGLE if packed.offsets.itemsize == 4 else DOUBLE

        def fill(part: slice) -> None:
            sweep(rows, targets[part], packed, self.form, precision.no_terms, _column_map(rows), block[part], _NO_SUMS)

        workers.split(fill, len(targets), len(packed.slots) * entry_cost(rows))
        return block

    def expansion(self, rows: Rows, groups: Sequence[Group], outputs: int, precision: Precision) -> "Expansion":
        """The functions x ↦ Σ coef × K(x, source), ready to be evaluated many times."""
        if self.name == "linear":
            return LinearExpansion(self, rows, groups, outputs)
        return PanelExpansion(self, rows, groups, outputs, precision)

    def sum_of_columns(self, rows: Rows, index: np.ndarray, coefs: np.ndarray, precision: Precision) -> "Expansion":
        """An expansion with one output."""
        return self.expansion(rows, [Group(index, coefs[None], _ONE_OUTPUT)], 1, precision)


def entry_cost(rows: Rows) -> float:
    """Roughly, in multiply-adds. A sparse entry costs about three dense ones."""
    return _FUNCTION_COST + (3 * len(rows.values) / max(len(rows.spans), 1) if rows.is_sparse else rows.width)


def _column_map(rows: Rows) -> np.ndarray:
    return np.zeros(rows.width, np.int32) if rows.is_sparse else _NO_COLUMNS


class LinearExpansion:
    def __init__(self, kernel: Kernel, rows: Rows, groups: Sequence[Group], outputs: int) -> None:
        self.weights = np.zeros((outputs, rows.width))
        # Centring keeps a huge common offset from multiplying the rounding error in the coefficients' sum.
        near = max((group.slots for group in groups), key=len)
        centre = central_point(rows, near if kernel.zero_sum and not rows.is_sparse else near[:0])
        for group in groups:
            collapse(rows, group.slots, np.ascontiguousarray(group.coefs), group.outputs, centre, self.weights)

    def at(self, rows: Rows, index: np.ndarray, workers: Workers) -> np.ndarray:
        out = np.empty((len(index), len(self.weights)))
        cost = 16 * entry_cost(rows) * len(self.weights)  # bound by memory, not arithmetic
        workers.split(lambda part: project(rows, index[part], self.weights, out[part]), len(index), cost)
        return out


class PanelExpansion:
    def __init__(self, kernel: Kernel, rows: Rows, groups: Sequence[Group], outputs: int, precision: Precision) -> None:
        self._form, self._outputs, self._precision = kernel.form, outputs, precision
        lanes = precision.lanes
        n_panels = sum(-(-len(group.slots) // lanes) for group in groups)
        index = np.full(n_panels * lanes, -1)
        self._terms = Terms(
            np.zeros((len(groups[0].outputs), len(index)), precision.like.dtype),
            np.empty(n_panels, np.int64),
            np.array([group.outputs for group in groups]),
        )
        panel = 0
        for number, group in enumerate(groups):
            filled = slice(panel * lanes, panel * lanes + len(group.slots))
            index[filled], self._terms.coefs[:, filled] = group.slots, group.coefs
            self._terms.groups[panel:] = number
            panel += -(-len(group.slots) // lanes)
        self.sources: Sources = pack(rows, index, self._form, precision.like)

    def at(self, rows: Rows, index: np.ndarray, workers: Workers) -> np.ndarray:
        """Values at rows[index], of shape (len(index), outputs)."""
        out = np.zeros((len(index), self._outputs))
        sources, no_block = self.sources, self._precision.no_block

        def fill(part: slice) -> None:
            sweep(rows, index[part], sources, self._form, self._terms, _column_map(rows), no_block, out[part])

        workers.split(fill, len(index), len(sources.slots) * (entry_cost(rows) + len(self._terms.coefs)))
        return out


Expansion = LinearExpansion | PanelExpansion
