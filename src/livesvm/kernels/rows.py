"""One view of dense and sparse rows for compiled code."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from livesvm._jit import jit, jit_brief, jit_sums

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix | sparse.csr_array

_NO_INDICES = np.empty(0, np.int32)
_NO_SPANS = np.empty((0, 2), np.int64)


class Rows(NamedTuple):
    """Dense row i is values[i * width:][:width]. Sparse row i is values and columns at spans[i, 0]:spans[i, 1]."""

    values: np.ndarray
    columns: np.ndarray
    spans: np.ndarray
    width: int
    is_sparse: bool


def rows_of(X: Matrix) -> Rows:
    """View a C-ordered float64 array, or a canonical float64 CSR matrix."""
    if isinstance(X, np.ndarray):
        return Rows(X.reshape(-1), _NO_INDICES, _NO_SPANS, X.shape[1], False)
    spans = np.empty((X.shape[0], 2), np.int64)
    spans[:, 0], spans[:, 1] = X.indptr[:-1], X.indptr[1:]
    return Rows(X.data, X.indices.astype(np.int32, copy=False), spans, X.shape[1], True)


def is_canonical(X: sparse.csr_matrix | sparse.csr_array) -> bool:
    """Whether compiled code can trust X as it is. SciPy's own checks take longer than a prediction."""
    parts = X.data, X.indices, X.indptr
    plain = all(part.flags.carray for part in parts) and X.indices.dtype == X.indptr.dtype == np.int32
    whole = len(X.indptr) == X.shape[0] + 1 and X.indptr[0] == 0 and len(X.data) == len(X.indices) == X.indptr[-1]
    return plain and whole and _columns_ascend(X.indices, X.indptr, X.shape[1])


@jit
def _columns_ascend(columns: np.ndarray, pointers: np.ndarray, width: int) -> bool:
    for row in range(len(pointers) - 1):
        if not pointers[row] <= pointers[row + 1] <= len(columns):
            return False
        previous = -1
        for column in columns[pointers[row] : pointers[row + 1]]:
            if not previous < column < width:
                return False
            previous = column
    return True


@jit_sums
def all_finite(values: np.ndarray) -> bool:
    zero = 0.0
    for at in range(np.uintp(len(values))):
        zero += values[at] * 0.0
    return zero == 0


@jit_brief
def take(values: np.ndarray, index: np.ndarray) -> np.ndarray:
    """values[index], unchecked. NumPy's would hand over the GIL, which is dear while class pairs run side by side."""
    taken = np.empty(len(index), values.dtype)
    for at in range(np.uintp(len(index))):
        taken[at] = values[np.uintp(index[at])]
    return taken
