"""A kernel with its settings, and the two things asked of it: a block of entries, and a weighted sum of columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log10, sqrt
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from livesvm._queue import Queue
from livesvm._threads import Workers
from livesvm.kernels import dense, sparse
from livesvm.kernels.functions import KINDS, LOG2_E, Form
from livesvm.kernels.linear import collapse, project
from livesvm.kernels.panels import DOUBLE_NORM_LIMIT, Sources, central_point, pack_sources
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import VECTOR_BYTES, aligned
from livesvm.kernels.sink import Sink

if TYPE_CHECKING:
    from livesvm.kernels.gpu import GpuSums

OVERFLOW = "Kernel values overflow. Scale the features, or lower gamma or degree."
_FUNCTION_COST = 16  # of one entry's exponential or power, in multiply-adds
_ONE_OUTPUT = np.zeros(1, np.int64)
_NONE = np.empty(0, np.int64)


class Precision:
    """The floating-point type that entries are computed in. Totals are always float64."""

    def __init__(self, dtype: type) -> None:
        self.like: np.ndarray = np.empty(0, dtype)
        self.rounding = float(np.finfo(dtype).eps)
        self.lanes = VECTOR_BYTES // self.like.itemsize
        nothing: np.ndarray = np.empty((0, 0), dtype)
        self.no_sink = Sink(nothing, _NONE, nothing, _NONE, np.empty((0, 0), np.int64), np.empty((0, 0)))

    def padded(self, count: int) -> int:
        """`count`, rounded up to whole vectors."""
        return -(-count // self.lanes) * self.lanes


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

    def state(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "gamma": self.gamma,
            "coef0": self.coef0,
            "degree": self.degree,
            "zero_sum": self.zero_sum,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Kernel":
        return cls(
            name=state["name"],
            gamma=float(state["gamma"]),
            coef0=float(state["coef0"]),
            degree=state["degree"],
            zero_sum=state["zero_sum"],
        )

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
        return pack_sources(rows, sources, self.form, precision.like)

    def block(self, rows: Rows, targets: np.ndarray, packed: Sources, workers: Workers) -> np.ndarray:
        """K(rows[targets], packed), with columns padded to whole vectors. Linear rows are centred."""
        block = aligned(len(targets) * len(packed.slots), packed.offsets).reshape(len(targets), len(packed.slots))
        _sweep(rows, targets, packed, self.form, lambda part: _into(block[part], _NONE), 0, workers)
        return block

    def write(
        self, rows: Rows, targets: np.ndarray, packed: Sources, block: np.ndarray, lines: np.ndarray, workers: Workers
    ) -> None:
        """The same, into the start of block[lines]."""
        _sweep(rows, targets, packed, self.form, lambda part: _into(block, lines[part]), 0, workers)

    def expansion(self, rows: Rows, groups: Sequence[Group], outputs: int, precision: Precision) -> "Expansion":
        if self.name == "linear":
            return LinearExpansion(self, rows, groups, outputs)
        return PanelExpansion(self, rows, groups, outputs, precision)

    def sum_of_columns(self, rows: Rows, index: np.ndarray, coefs: np.ndarray, precision: Precision) -> "Expansion":
        """An expansion with one output."""
        return self.expansion(rows, [Group(index, coefs[None], _ONE_OUTPUT)], 1, precision)


def entry_cost(rows: Rows) -> float:
    """Roughly, in multiply-adds. A sparse entry costs about two dense ones."""
    return _FUNCTION_COST + (2 * len(rows.values) / max(len(rows.spans), 1) if rows.is_sparse else rows.width)


def _into(block: np.ndarray, lines: np.ndarray) -> Sink:
    return Sink(block, lines, *(SINGLE if block.itemsize == 4 else DOUBLE).no_sink[2:])


def _sweep(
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


class Expansion:
    """The functions x ↦ Σ coef × K(x, source), ready to be evaluated many times."""

    outputs: int

    def at(self, rows: Rows, index: np.ndarray, workers: Workers) -> np.ndarray:
        """Values at rows[index], of shape (len(index), outputs)."""
        self.add_to(out := np.zeros((len(index), self.outputs)), rows, index, workers)
        return out

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        raise NotImplementedError


class LinearExpansion(Expansion):
    def __init__(self, kernel: Kernel, rows: Rows, groups: Sequence[Group], outputs: int) -> None:
        self.outputs, self.weights = outputs, np.zeros((outputs, rows.width))
        # Centring keeps a huge common offset from multiplying the rounding error in the coefficients' sum.
        near = max((group.slots for group in groups), key=len)
        centre = central_point(rows, near if kernel.zero_sum and not rows.is_sparse else near[:0])
        for group in groups:
            collapse(rows, group.slots, np.ascontiguousarray(group.coefs), group.outputs, centre, self.weights)

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        cost = 16 * entry_cost(rows) * len(self.weights)  # bound by memory, not arithmetic
        workers.split(lambda part: project(rows, index[part], self.weights, out[part]), len(index), cost)


class PanelExpansion(Expansion):
    def __init__(self, kernel: Kernel, rows: Rows, groups: Sequence[Group], outputs: int, precision: Precision) -> None:
        self._form, self.outputs, self._groups = kernel.form, outputs, groups
        self._on_gpu: GpuSums | None = None
        sizes = [precision.padded(len(group.slots)) for group in groups]
        index, start = np.empty(sum(sizes), np.int64), 0
        coefs = np.zeros((len(groups[0].outputs), len(index)), precision.like.dtype)
        panel_groups = np.empty(len(index) // precision.lanes, np.int64)
        for number, (group, size) in enumerate(zip(groups, sizes, strict=True)):
            stop = start + len(group.slots)
            index[start:stop], index[stop : start + size], coefs[:, start:stop] = group.slots, -1, group.coefs
            panel_groups[start // precision.lanes :] = number
            start += size
        self._sink = *precision.no_sink[:2], coefs, panel_groups, np.array([group.outputs for group in groups])
        self._sources, self._terms = pack_sources(rows, index, self._form, precision.like), len(coefs)

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        sources = self._sources
        suits_gpu = not rows.is_sparse and (sources.largest_norm <= DOUBLE_NORM_LIMIT or not sources.by_distance)
        if not (suits_gpu and workers.gives_to_gpu(len(index) * len(sources.slots) * rows.width)):
            return _sweep(
                rows, index, sources, self._form, lambda part: Sink(*self._sink, out[part]), self._terms, workers
            )
        if self._on_gpu is None:
            from livesvm.kernels.gpu import GpuSums  # needs its extra

            dtype = np.float64 if sources.by_distance else sources.offsets.dtype
            self._on_gpu = GpuSums(sources.rows, self._groups, sources.centre, self._form, dtype)
        self._on_gpu.add_to(out, rows, index)
