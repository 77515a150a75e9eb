"""Corrects for a sudden shift in the results, which a kernel that was learned on calm rows would follow slowly."""

import numpy as np

from livesvm._jit import jit_brief

_GAIN = 0.25
_THRESHOLD = 3.0  # times the mean size of the running mean
_PRIOR_ROWS = 40.0  # of belief that a correction is right, for rows with errors of the usual size


def corrections(innovations: np.ndarray) -> np.ndarray:
    """After none of the one-step errors, after one, and so on. They are zero unless the latest stand out together."""
    means = np.zeros((len(innovations) + 1, innovations.shape[1]))
    _run_means(innovations, means)
    threshold = _THRESHOLD * np.abs(means).mean()
    shrinkage = np.divide(threshold**2, means, out=means.copy(), where=np.abs(means) > threshold)
    return means - shrinkage


def trust_in(applied: np.ndarray, errors: np.ndarray) -> float:
    """The share of a correction to make, by how the earlier ones turned out."""
    prior = _PRIOR_ROWS * np.abs(errors).mean() ** 2 if len(errors) else 0.0
    total = np.vdot(applied, applied) + prior
    return float(np.clip((np.vdot(applied, errors) + prior) / total, 0.0, 1.0)) if total else 0.0


@jit_brief
def _run_means(errors: np.ndarray, means: np.ndarray) -> None:
    """Exponential, of the median of each three, so that one odd row shifts nothing."""
    for row in range(2, len(errors)):
        for output in range(errors.shape[1]):
            a, b, c = errors[row - 2, output], errors[row - 1, output], errors[row, output]
            median = max(min(a, b), min(max(a, b), c))
            means[row + 1, output] = means[row, output] + _GAIN * (median - means[row, output])
