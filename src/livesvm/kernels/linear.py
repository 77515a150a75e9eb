"""The linear kernel's short cut: a sum over source rows is one weight vector."""

import numpy as np

from livesvm._jit import jit, jit_sums
from livesvm.kernels.rows import Rows


@jit
def collapse(
    rows: Rows, index: np.ndarray, coefs: np.ndarray, outputs: np.ndarray, centre: np.ndarray, weights: np.ndarray
) -> None:
    """Add coefs @ (rows[index] − centre) to weights[outputs]. Sparse rows are not centred."""
    for term, output in enumerate(outputs):
        for position, row in enumerate(index):
            coef = coefs[term, position]
            if rows.is_sparse:
                for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
                    weights[output, rows.columns[entry]] += coef * rows.values[entry]
            else:
                for feature in range(np.uintp(rows.width)):
                    weights[output, feature] += coef * (
                        rows.values[np.uintp(row * rows.width) + feature] - centre[feature]
                    )


@jit_sums
def project(rows: Rows, index: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add rows[index] @ weights.T to `out`."""
    for position, row in enumerate(index):
        for output in range(len(weights)):
            product = 0.0
            if rows.is_sparse:
                for entry in range(rows.spans[row, 0], rows.spans[row, 1]):
                    product += rows.values[entry] * weights[output, rows.columns[entry]]
            else:
                for feature in range(np.uintp(rows.width)):
                    product += rows.values[np.uintp(row * rows.width) + feature] * weights[output, feature]
            out[position, output] += product
