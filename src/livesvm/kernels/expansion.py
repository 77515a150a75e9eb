"""Weighted sums of kernel columns, ready to be evaluated many times."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.functions import Form
from livesvm.kernels.panels import DOUBLE_NORM_LIMIT, pack_sources
from livesvm.kernels.precision import Precision
from livesvm.kernels.rows import Rows
from livesvm.kernels.sink import Sink
from livesvm.kernels.sweep import sweep

if TYPE_CHECKING:
    from livesvm.kernels.gpu import GpuSums


class Group(NamedTuple):
    """Source rows whose coefs[t] add to column outputs[t] of an expansion."""

    slots: np.ndarray
    coefs: np.ndarray
    outputs: np.ndarray


class Expansion:
    """The functions x ↦ Σ coef × K(x, source). `rows` is a kernel matrix's `rows`, or new ones of the same kind."""

    outputs: int

    def at(self, rows: Any, index: np.ndarray, workers: Workers) -> np.ndarray:
        """Values at rows[index], of shape (len(index), outputs)."""
        self.add_to(out := np.zeros((len(index), self.outputs)), rows, index, workers)
        return out

    def add_to(self, out: np.ndarray, rows: Any, index: np.ndarray, workers: Workers) -> None:
        raise NotImplementedError

    def with_derivative(self) -> "Expansion":
        """For one output, and a kernel that has a gamma: a twin whose second output is the derivative by ln(gamma)."""
        raise NotImplementedError


class PanelExpansion(Expansion):
    def __init__(
        self, form: Form, rows: Rows, groups: Sequence[Group], outputs: int, precision: Precision, runs_on_gpu: bool
    ) -> None:
        self._form = form
        self._groups = groups
        self._runs_on_gpu = runs_on_gpu
        self._on_gpu: GpuSums | None = None
        self.outputs = outputs
        sizes = [precision.padded(len(group.slots)) for group in groups]
        index = np.empty(sum(sizes), np.int64)
        coefs = np.zeros((len(groups[0].outputs), len(index)), precision.like.dtype)
        panel_groups = np.empty(len(index) // precision.lanes, np.int64)
        start = 0
        for number, (group, size) in enumerate(zip(groups, sizes, strict=True)):
            stop = start + len(group.slots)
            index[start:stop] = group.slots
            index[stop : start + size] = -1
            coefs[:, start:stop] = group.coefs
            panel_groups[start // precision.lanes :] = number
            start += size
        self._sink = *precision.no_sink[:2], coefs, panel_groups, np.array([group.outputs for group in groups])
        self._sources = pack_sources(rows, index, form, precision.like)
        self._terms = len(coefs)

    def add_to(self, out: np.ndarray, rows: Rows, index: np.ndarray, workers: Workers) -> None:
        sources = self._sources
        keeps_its_digits = sources.largest_norm <= DOUBLE_NORM_LIMIT or not sources.by_distance
        suits_gpu = self._runs_on_gpu and not rows.is_sparse and keeps_its_digits
        if not (suits_gpu and workers.gives_to_gpu(len(index) * len(sources.slots) * rows.width)):
            return sweep(
                rows, index, sources, self._form, lambda part: Sink(*self._sink, out[part]), self._terms, workers
            )
        if self._on_gpu is None:
            from livesvm.kernels.gpu import GpuSums  # needs its extra

            dtype = np.float64 if sources.by_distance else sources.offsets.dtype
            self._on_gpu = GpuSums(sources.rows, self._groups, sources.centre, self._form, dtype)
        self._on_gpu.add_to(out, rows, index)

    def with_derivative(self) -> "PanelExpansion":
        twin = copy(self)
        twin.outputs = 2
        twin._form = self._form._replace(with_derivative=True)
        twin._runs_on_gpu = False
        return twin
