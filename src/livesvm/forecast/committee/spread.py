"""How uncertain each row's prediction is, beside the others'. Calibration turns that into an interval."""

import numpy as np

from livesvm._threads import Workers
from livesvm._undo import Undo
from livesvm.features.layout import Series
from livesvm.forecast.committee.design import Design, Frame, Inputs
from livesvm.forecast.committee.window import first_change, window_start
from livesvm.lssvm.machine import LeastSquaresMachine

_ROWS, _JUMP = 768, 128  # fewer than a member's, since a variance costs their square
_REPLAYED = 400
_WARM_UP = 1 / 3  # of the rows, whose variances would be larger than a new row's
_FREE_EXCESS = 1.0  # deviations beyond an input's range, which do not count as odd
_MOST_ODDNESS = 9.0  # times the variance


class Spread:
    """The deviation of a Gaussian process with the first member's kernel, widened for blank or outlying inputs."""

    def __init__(self, design: Design, frame: Frame, gap: int) -> None:
        self._design = design
        self._frame = frame
        self._machine = LeastSquaresMachine(design.kernel, gap)
        self._rows = np.empty(0, np.int64)
        self._widenings = np.empty((0, 2))
        kernel = design.kernel
        curved = kernel.terms.lasting + kernel.terms.fading
        self._effects = np.minimum(curved * kernel.scales**2 + kernel.linear, 1.0)  # of an input, as a variance

    def follow(self, series: Series, ordered: np.ndarray, start: int, undo: Undo) -> None:
        if self._frame.has_classes:
            return
        undo.attributes(self)
        rows = ordered[window_start(len(ordered), _ROWS, _JUMP) :].copy()
        kept = first_change(rows, self._rows, start)
        inputs = self._frame.inputs(series, rows[kept:], 0, rows[kept:])
        self._machine.replace_from(
            kept, self._design.points(inputs, self._frame), np.empty((len(rows) - kept, 0)), undo
        )
        self._widenings = np.vstack((self._widenings[:kept], self._widening(inputs)))
        self._rows = rows

    def of(self, inputs: Inputs, workers: Workers) -> np.ndarray:
        variances = self._machine.variances(self._design.points(inputs, self._frame), workers)
        return self._widened(variances, self._widening(inputs))

    @property
    def replayable(self) -> int:
        """How many of the last rows `replayed` can take."""
        return min(int((1 - _WARM_UP) * len(self._rows)), _REPLAYED)

    def replayed(self, gaps: np.ndarray) -> np.ndarray:
        """For the last rows, each without so many of the rows just before it."""
        first = len(self._rows) - len(gaps)
        known = np.maximum(np.arange(first, len(self._rows)) - gaps, 0)
        return self._widened(self._machine.errors(known)[1], self._widenings[first:])

    def _widening(self, inputs: Inputs) -> np.ndarray:
        """A variance to add, and one to multiply by."""
        measured = self._frame.layout.measured(inputs.series.values.take(inputs.rows, axis=0))
        scaled, knots = inputs.scaled[inputs.places], self._design.warp.knots
        excess = np.maximum(knots[:, 0] - scaled, scaled - knots[:, -1]).max(axis=1, initial=0.0)
        oddness = np.minimum(1 + np.maximum(excess - _FREE_EXCESS, 0.0) ** 2 / 4, _MOST_ODDNESS)
        blanks = np.isnan(measured) @ (self._effects * (self._frame.scale.factor > 0))
        return np.column_stack((np.minimum(blanks, 1.0), oddness))

    def _widened(self, variances: np.ndarray, widenings: np.ndarray) -> np.ndarray:
        return self._frame.label_unit * np.sqrt((variances + widenings[:, 0]) * widenings[:, 1])
