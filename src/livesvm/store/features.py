"""Growing arrays of dense or sparse rows, by slot."""

from typing import Any

import numpy as np
from scipy import sparse

from livesvm._growing import with_room
from livesvm._jit import jit_sums
from livesvm._undo import Undo
from livesvm.kernels.callable_matrix import CallableMatrix
from livesvm.kernels.feature_matrix import FeatureMatrix
from livesvm.kernels.kernel import Kernel
from livesvm.kernels.matrix import KernelMatrix
from livesvm.kernels.rows import Matrix, Rows, rows_of


class Features:
    """Where a store keeps X. The defaults suit rows of numbers."""

    rows: Rows
    width: int
    is_sparse = False  # as the user sees them

    @property
    def numbers_a_query(self) -> int:
        """Those that are copied for each row that is predicted."""
        return self.width

    def append(self, start: int, X: Any, undo: Undo) -> None:
        raise NotImplementedError

    def overwrite(self, slots: np.ndarray, X: Any, undo: Undo) -> None:
        raise NotImplementedError

    def take(self, slots: np.ndarray) -> Any:
        raise NotImplementedError

    def subset(self, slots: np.ndarray) -> "Features":
        """New features with just these rows, in slots from 0."""
        subset = type(self)(self.width)  # type: ignore[call-arg]
        subset.append(0, self.take(slots), Undo())
        return subset

    def state(self, slots: np.ndarray) -> Any:
        X = self.take(slots)
        if self.is_sparse:
            return {"values": X.data, "columns": X.indices, "pointers": X.indptr, "width": X.shape[1]}
        return X

    def describe(self, slots: np.ndarray, means: np.ndarray, variances: np.ndarray, norms: np.ndarray) -> None:
        """Record, by slot, the mean, variance and squared norm of each row's entries."""
        if not _describe(self.rows, slots, means, variances, norms):
            raise ValueError("X has values so large that their squares overflow. Scale the features.")

    def matrix(self, kernel: Kernel, norms: np.ndarray, largest_norm: float) -> KernelMatrix:
        if kernel.function is not None:
            return CallableMatrix(kernel.function, self)
        return FeatureMatrix(kernel, self.rows, norms, largest_norm)

    def queries(self, X: Any, kernel: Kernel) -> Any:
        """Rows to predict, in the form that `kernel`'s expansions read."""
        if kernel.function is None:
            return rows_of(self._conform(X))
        queries = type(self)(self.width)  # type: ignore[call-arg]
        queries.append(0, X, Undo())
        return queries

    def is_wasteful(self) -> bool:
        return False

    def _conform(self, X: Matrix) -> Matrix:
        raise NotImplementedError


class DenseFeatures(Features):
    def __init__(self, width: int) -> None:
        self.width = width
        self._matrix = np.empty((0, width))
        self.rows = rows_of(self._matrix)

    def append(self, start: int, X: Matrix, undo: Undo) -> None:
        stop = start + X.shape[0]
        if stop > len(self._matrix):
            undo.attributes(self)
            self._matrix = with_room(self._matrix, start, stop)
            self.rows = rows_of(self._matrix)
        self._matrix[start:stop] = self._conform(X)

    def overwrite(self, slots: np.ndarray, X: Matrix, undo: Undo) -> None:
        undo.items(self._matrix, slots)
        self._matrix[slots] = self._conform(X)

    def take(self, slots: np.ndarray) -> Matrix:
        return self._matrix[slots]

    def _conform(self, X: Matrix) -> np.ndarray:
        return X if isinstance(X, np.ndarray) else X.toarray(order="C")


class NarrowSparseFeatures(DenseFeatures):
    """Sparse rows with few columns are kept dense. That is faster, and gives the very numbers that dense input does."""

    most_columns = 64
    is_sparse = True

    def take(self, slots: np.ndarray) -> Matrix:
        return sparse.csr_matrix(super().take(slots))


class SparseFeatures(Features):
    """Entries are only ever appended. A slot points at its own, so a row can be replaced by a longer one."""

    is_sparse = True
    numbers_a_query = 0

    def __init__(self, width: int) -> None:
        self._values, self._columns, self._spans = np.empty(0), np.empty(0, np.int32), np.empty((0, 2), np.int64)
        self.width, self._size = width, 0
        self._entries = self._abandoned = 0
        self._publish()

    def _conform(self, X: Matrix) -> sparse.csr_matrix:
        return sparse.csr_matrix(X) if isinstance(X, np.ndarray) else X

    def append(self, start: int, X: Matrix, undo: Undo) -> None:
        undo.attributes(self)
        self._size = start + X.shape[0]
        self._spans = with_room(self._spans, start, self._size)
        self._write(slice(start, self._size), X)

    def overwrite(self, slots: np.ndarray, X: Matrix, undo: Undo) -> None:
        undo.attributes(self)
        undo.items(self._spans, slots)
        self._abandoned += int(np.diff(self._spans[slots]).sum())
        self._write(slots, X)

    def take(self, slots: np.ndarray) -> sparse.csr_matrix:
        starts, stops = self._spans[slots].T
        pointers = np.concatenate(([0], np.cumsum(stops - starts)))
        entries = np.arange(pointers[-1]) + np.repeat(starts - pointers[:-1], stops - starts)
        return sparse.csr_matrix(
            (self._values[entries], self._columns[entries], pointers), shape=(len(slots), self.width)
        )

    def is_wasteful(self) -> bool:
        return self._abandoned > max(1024, self._entries // 2)

    def _write(self, slots: np.ndarray | slice, X: Matrix) -> None:
        new = rows_of(self._conform(X))
        start, stop = self._entries, self._entries + len(new.values)
        self._values, self._columns = with_room(self._values, start, stop), with_room(self._columns, start, stop)
        self._values[start:stop], self._columns[start:stop] = new.values, new.columns
        self._spans[slots], self._entries = new.spans + start, stop
        self._publish()

    def _publish(self) -> None:
        self.rows = Rows(self._values[: self._entries], self._columns, self._spans[: self._size], self.width, True)


@jit_sums
def _describe(rows: Rows, slots: np.ndarray, means: np.ndarray, variances: np.ndarray, norms: np.ndarray) -> bool:
    """Record the mean, variance and squared norm of each row's entries. False if one of them overflows."""
    finite = True
    for slot in slots:
        start, stop = slot * rows.width, (slot + 1) * rows.width
        if rows.is_sparse:
            start, stop = rows.spans[slot, 0], rows.spans[slot, 1]
        mean = 0.0
        for entry in range(np.uintp(start), np.uintp(stop)):
            mean += rows.values[entry]
        mean /= rows.width
        spread = (rows.width - (stop - start)) * mean * mean
        for entry in range(np.uintp(start), np.uintp(stop)):
            spread += (rows.values[entry] - mean) ** 2
        means[slot], variances[slot], norms[slot] = mean, spread / rows.width, spread + rows.width * mean * mean
        finite &= norms[slot] < 1e290
    return finite
