"""The matrix of a built-in kernel, computed from dense or sparse rows."""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace

import numpy as np

from livesvm._threads import Workers
from livesvm.kernels.expansion import Expansion, Group, PanelExpansion
from livesvm.kernels.functions import Form, apply_kernel_in_place
from livesvm.kernels.kernel import Kernel
from livesvm.kernels.kinds import IDENTITY, LINEAR
from livesvm.kernels.linear import linear_expansion
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.panels import Sources, pack_sources
from livesvm.kernels.precision import DOUBLE, Precision
from livesvm.kernels.rows import Rows
from livesvm.kernels.simd import aligned
from livesvm.kernels.sweep import block_sink, entry_cost, sweep

_NONE = np.empty(0, np.int64)
_FEW_SOURCES = 64  # a row then costs more to fetch than its entries do, so float64 is nearly free


class FeatureMatrix(KernelMatrix):
    """`norms` are the rows' squared norms, by slot. The linear kernel's blocks may be of centred rows."""

    rows: Rows

    def __init__(self, kernel: Kernel, rows: Rows, norms: np.ndarray, largest_norm: float) -> None:
        kind = kernel.kind
        self._kernel = kernel
        self._norms = norms
        self.rows = rows
        self.form = kernel.form
        self.runs_on_gpu = kind.runs_on_gpu and not rows.is_sparse
        self.entry_cost = 0.0 if kind.number == LINEAR else entry_cost(rows)
        self.gamma = kernel.gamma if kind.scale_per_gamma else 0.0
        self.magnitude = kernel.magnitude(largest_norm)
        self.allows_single = self.magnitude < kind.single_limit

    def block(self, targets: np.ndarray, sources: np.ndarray, precision: Precision, workers: Workers) -> np.ndarray:
        packed = self.pack(sources, precision)
        block = aligned(len(targets) * len(packed.slots), packed.offsets).reshape(len(targets), len(packed.slots))
        sweep(self.rows, targets, packed, self.form, lambda part: block_sink(block[part], _NONE), 0, workers)
        return block

    def diagonal(self, slots: np.ndarray) -> np.ndarray:
        values = np.zeros(DOUBLE.padded(len(slots)))
        if not self.form.is_radial:
            values[: len(slots)] = self._norms[slots]
        apply_kernel_in_place(values, self.form.scale**2, self.form)
        return values[: len(slots)]

    def expansion(self, groups: Sequence[Group], outputs: int, precision: Precision, passing: int = 0) -> Expansion:
        if self.form.kind == LINEAR:
            return linear_expansion(self.rows, groups, outputs, self._kernel.zero_sum, passing)
        if not passing and sum(len(group.slots) for group in groups) <= _FEW_SOURCES:
            precision = DOUBLE
        return PanelExpansion(self.form, self.rows, groups, outputs, precision, self.runs_on_gpu)

    def with_gamma(self, gamma: float) -> "FeatureMatrix":
        matrix = copy(self)
        matrix._kernel = replace(self._kernel, gamma=gamma)
        matrix.form = matrix._kernel.form
        matrix.gamma = gamma
        return matrix

    def uncentred(self) -> "FeatureMatrix":
        return self._with_form(self.form._replace(kind=IDENTITY)) if self.form.kind == LINEAR else self

    def least_accurate(self, slots: np.ndarray, count: int) -> np.ndarray:
        count = min(count, len(slots))
        return np.argpartition(self._norms[slots], -count)[-count:]

    def arguments(self, scale: float) -> "FeatureMatrix":
        """The matrix of the kernel function's arguments, for rows multiplied by `scale`."""
        return self._with_form(Form(IDENTITY, scale, 0.0, 1, self.form.is_radial, False))

    def pack(self, sources: np.ndarray, precision: Precision) -> Sources:
        return pack_sources(self.rows, sources, self.form, precision.like)

    def write(
        self, targets: np.ndarray, packed: Sources, block: np.ndarray, lines: np.ndarray, workers: Workers
    ) -> None:
        """Put K(targets, packed) at the start of block[lines]."""
        sweep(self.rows, targets, packed, self.form, lambda part: block_sink(block, lines[part]), 0, workers)

    def _with_form(self, form: Form) -> "FeatureMatrix":
        matrix = copy(self)
        matrix.form = form
        matrix.runs_on_gpu = False
        return matrix
