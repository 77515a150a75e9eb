"""One view of dense and sparse rows for compiled code."""

from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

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
    spans = np.column_stack((X.indptr[:-1], X.indptr[1:])).astype(np.int64)
    return Rows(X.data, X.indices.astype(np.int32, copy=False), spans, X.shape[1], True)
