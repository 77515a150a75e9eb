"""Finds how long ago, and over how long, each input acts on a sampled result.

It is forward selection among every input's moving averages at every lag, in a straight-line fit. After each choice
the earlier ones are made again, given the others.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from livesvm.features.filters import window_means

LONGEST = 720  # rows back: half a day of minutes

_WIDTHS = np.array([1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 24, 30, 40, 48, 60, 80, 96, 120, 180, 240, 360])
_NEWEST = 500  # samples
_LEAST_SPANS = 8  # the samples must span this many times the farthest lag
_DRIFT_SAMPLES = 15  # whose mean is taken off each, so that a drift is not put down to a slow input
_SAMPLES_A_WINDOW, _MOST_WINDOWS = 8, 12
_TRIED = 6  # inputs, whose likeliest windows are fitted exactly
_FAR_PENALTY = 2.0  # in the log-likelihood ratio, by the logarithm of the lag: there are more far windows than near


def windows_of(values: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For `window_means`, in the order in which they were found. `targets` are those of values[rows]."""
    search = _Search(values, rows[-_NEWEST:], targets[-_NEWEST:])
    chosen = np.empty((0, 3), np.int64)
    for _ in range(min(len(rows) // _SAMPLES_A_WINDOW, _MOST_WINDOWS) if values.shape[1] else 0):
        longer = search.with_another(chosen)
        if search.cost(longer) >= search.cost(chosen):
            break
        chosen = longer
        for _ in range(len(chosen)):  # each goes to the back in turn
            options = np.roll(chosen, -1, axis=0), search.with_another(chosen[1:])
            chosen = min(options, key=search.cost)
    return chosen


class _Search:
    def __init__(self, values: np.ndarray, rows: np.ndarray, targets: np.ndarray) -> None:
        self._values = values
        self._rows = rows
        self._targets = _without_drift(targets)
        self._reach = int(np.clip(np.ptp(rows) // _LEAST_SPANS, 1, LONGEST))
        self._widths = _WIDTHS[self._reach >= _WIDTHS]
        # By lag, column and sample. A window's mean is the difference of two of these sums.
        lagged = values[np.maximum(rows[:, None] - np.arange(self._reach), 0)]
        lagged = _without_drift(lagged.astype(np.float32)).transpose(1, 2, 0)
        self._sums = np.concatenate((np.zeros_like(lagged[:1]), lagged.cumsum(axis=0)))
        self._squares = [((self._sums[width:] - self._sums[:-width]) ** 2).sum(axis=2) for width in self._widths]

    def cost(self, windows: np.ndarray) -> float:
        """Minus twice the log-likelihood, plus a penalty for the number of windows that each was picked from."""
        squares = (self._residuals(windows) ** 2).sum() + np.finfo(float).eps * len(self._rows)
        return float(len(self._rows) * np.log(squares) + self._penalty(windows[:, 2]).sum())

    def with_another(self, windows: np.ndarray) -> np.ndarray:
        residuals = self._residuals(windows).astype(np.float32)
        products = self._sums @ residuals
        unit = (residuals**2).mean(axis=0).sum() + np.finfo(np.float32).tiny
        columns = np.arange(self._values.shape[1])
        gains, found = [], []
        for width, squares in zip(self._widths, self._squares, strict=True):
            explained = ((products[width:] - products[:-width]) ** 2).sum(axis=2) / np.maximum(squares, 1e-12)
            gain = explained / unit - self._penalty(np.arange(len(explained)) + width - 1)[:, None]
            nearest = gain.argmax(axis=0)
            gains.append(gain[nearest, columns])
            found.append(np.column_stack((columns, nearest, nearest + width - 1)))
        likeliest = np.argsort(-np.max(gains, axis=0), kind="stable")[:_TRIED]
        tried = np.array(found)[:, likeliest].reshape(-1, 3)
        return min((np.vstack((windows, each)) for each in self._best_few(windows, tried)), key=self.cost)

    def _best_few(self, windows: np.ndarray, tried: np.ndarray) -> np.ndarray:
        """By what each adds to those chosen, which may overlap with it."""
        added = _left_by(self._means(windows), self._means(tried))
        explained = ((added.T @ self._residuals(windows)) ** 2).sum(axis=1) / np.maximum((added**2).sum(axis=0), 1e-9)
        return tried[np.argsort(-explained, kind="stable")[:_TRIED]]

    def _penalty(self, farthest: np.ndarray) -> np.ndarray:
        return 2 * np.log(len(self._rows) * self._values.shape[1]) + _FAR_PENALTY * np.log1p(farthest)

    def _means(self, windows: np.ndarray) -> np.ndarray:
        return _without_drift(window_means(self._values, self._rows, windows))

    def _residuals(self, windows: np.ndarray) -> np.ndarray:
        return _left_by(self._means(windows), self._targets)


def _left_by(inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return outputs - inputs @ np.linalg.lstsq(inputs, outputs)[0] if inputs.shape[1] else outputs


def _without_drift(by_sample: np.ndarray) -> np.ndarray:
    return by_sample - uniform_filter1d(by_sample, _DRIFT_SAMPLES, axis=0, mode="reflect")
