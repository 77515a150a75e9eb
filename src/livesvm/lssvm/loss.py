"""How well a kernel predicts each of some rows from those before it, and the gradient of that.

With results known at once and `squared_share` 0, the loss is the Gaussian marginal likelihood's. But a plant's
results come late, and are judged by their squared error. The gradient goes back through the Cholesky factor as in
Murray, "Differentiation of the Cholesky decomposition" (2016).
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from livesvm._jit import jit
from livesvm.kernels.precision import DOUBLE
from livesvm.lssvm.kernel import Composite, Pairs, Points

_MATRICES = 5
_WARM_UP = 0.15  # of the rows: errors this early would outweigh all the others' squares
_LEAST_SQUARES = 1e-12  # keeps the logarithm finite on exact data


class Block(NamedTuple):
    points: Points
    targets: np.ndarray  # with a column for each output
    known: np.ndarray  # for each row, how many rows have their results when it is predicted


def room_for(rows: int) -> np.ndarray:
    """For `loss_and_gradient` to work in, on up to so many rows. Fresh memory would double its time."""
    return np.empty(_MATRICES * rows * DOUBLE.padded(rows))


def loss_and_gradient(
    kernel: Composite, block: Block, squared_share: float, room: np.ndarray
) -> tuple[float, Composite]:
    """The gradient is by the logarithm of each setting."""
    points, known = block.points, block.known
    count = len(points)
    padded_size = 2 * count * DOUBLE.padded(count)
    pairs = Pairs(kernel, points, points, room[:padded_size].reshape(2, count, -1))
    factor, inverse, by_entry = room[padded_size : padded_size + 3 * count**2].reshape(3, count, count)
    padded = pairs.entries(is_lower=True)
    factor[:] = padded[:, :count]
    factor.flat[:: count + 1] += kernel.ridge(points)
    # LAPACK reads columns, so our lower triangles are its upper ones.
    lapack.dpotrf(factor.T, overwrite_a=True)
    inverse[:] = factor
    lapack.dtrtri(inverse.T, overwrite_c=True)
    whitened = inverse @ block.targets

    errors, variances = np.zeros_like(whitened), np.zeros(count)
    _predict(factor, whitened, known, errors, variances)
    loss, by_error, by_variance = _loss(errors, variances, squared_share)

    by_whitened = np.zeros_like(whitened)
    by_entry[:] = 0.0
    _back_to_factor(factor, whitened, known, by_error, by_variance, by_whitened, by_entry)
    _back_through_solve(by_whitened, np.ascontiguousarray(whitened.T), by_entry)
    blas.dtrmm(1.0, inverse.T, by_entry.T, overwrite_b=True)
    blas.dtrmm(1.0, inverse.T, by_entry.T, side=1, trans_a=True, overwrite_b=True)
    _fold_to_lower(by_entry, padded)
    return loss, pairs.gradient(padded)


def _loss(errors: np.ndarray, variances: np.ndarray, squared_share: float) -> tuple[float, np.ndarray, np.ndarray]:
    """With its derivatives. Both parts are in the units of a log-likelihood, and all outputs count as one."""
    count, outputs = errors.shape
    squares = (errors**2).mean(axis=1)
    likelihood = (1 - squared_share) / 2
    is_warm = np.arange(count) >= int(_WARM_UP * count)
    total = squares[is_warm].sum() + _LEAST_SQUARES
    squared = squared_share * is_warm.sum() / 2
    loss = likelihood * (np.log(variances) + squares / variances).sum() + squared * np.log(total)
    by_square = likelihood / variances + squared * is_warm / total
    return loss, 2 * errors * by_square[:, None] / outputs, likelihood * (1 - squares / variances) / variances


@jit
def _predict(
    factor: np.ndarray, whitened: np.ndarray, known: np.ndarray, errors: np.ndarray, variances: np.ndarray
) -> None:
    for row in range(len(factor)):
        for at in range(known[row], row + 1):
            variances[row] += factor[row, at] ** 2
            for output in range(whitened.shape[1]):
                errors[row, output] += factor[row, at] * whitened[at, output]


@jit
def _back_to_factor(
    factor: np.ndarray,
    whitened: np.ndarray,
    known: np.ndarray,
    by_error: np.ndarray,
    by_variance: np.ndarray,
    by_whitened: np.ndarray,
    product: np.ndarray,
) -> None:
    """`product` gets the lower triangle of Lᵀ × the derivative by L."""
    for row in range(len(factor)):
        for at in range(known[row], row + 1):
            by_factor = 2 * by_variance[row] * factor[row, at]
            for output in range(whitened.shape[1]):
                by_factor += by_error[row, output] * whitened[at, output]
                by_whitened[at, output] += by_error[row, output] * factor[row, at]
            for later in range(at, row + 1):
                product[later, at] += factor[row, later] * by_factor


@jit
def _back_through_solve(by_whitened: np.ndarray, whitened_columns: np.ndarray, product: np.ndarray) -> None:
    """Add the part that comes through L⁻¹y, and halve the diagonal."""
    for row in range(len(product)):
        for output in range(len(whitened_columns)):
            by_output = by_whitened[row, output]
            for at in range(np.uintp(row + 1)):
                product[row, at] -= by_output * whitened_columns[output, at]
        product[row, row] /= 2


@jit
def _fold_to_lower(square: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(square)):
        for at in range(row):
            out[row, at] = square[row, at] + square[at, row]
        out[row, row] = square[row, row]
        out[row, row + 1 :] = 0.0
