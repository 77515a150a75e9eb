"""Weights for the members, from their errors."""

import numpy as np
from scipy.optimize import nnls

_RIDGE = 0.05  # of each member's own squared error, which spreads the weight among members that are alike


def best_weights(errors: np.ndarray, half_life: float, doubt: float = 0.0) -> np.ndarray:
    """Those of no negative sign and a sum of 1 with the least squared error. `errors` is members × rows × outputs.

    The more rows' worth of `doubt`, the less the weights go by how the errors cancel, and the more by their sizes.
    """
    members, rows, _ = errors.shape
    faded = errors * np.exp2(np.arange(-rows, 0) / (2 * half_life))[:, None]
    flat = faded.reshape(members, -1)
    moments = flat @ flat.T
    if not moments.diagonal().min() > 0:
        is_best = moments.diagonal() == moments.diagonal().min()
        return is_best / is_best.sum()
    moments.flat[:: members + 1] *= 1 + _RIDGE + doubt / rows
    # Minimising wᵀMw − 2Σw over w ≥ 0 gives the same direction.
    root = np.linalg.cholesky(moments / moments.diagonal().min())
    weights = nnls(root.T, np.linalg.solve(root, np.ones(members)))[0]
    return weights / weights.sum()
