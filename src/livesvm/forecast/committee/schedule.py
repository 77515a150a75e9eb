"""On how many of the known rows the kernels are learned. That follows from the records, and not from how they came."""

import numpy as np

from livesvm._undo import Undo
from livesvm.features.checkpoints import rounded_down
from livesvm.features.encoding import firsts
from livesvm.features.layout import Layout, Series
from livesvm.forecast.committee.order import is_sorted
from livesvm.forecast.step import Step

FEWEST_TO_LEARN = 32
# The newest rows are left out, so that some predictions owe nothing to their own results, and late ones change little.
_UNSETTLED_SHARE, _MOST_UNSETTLED, _UNSETTLED_AFTER_CHANGE = 8, 128, 24
_FINE_UP_TO = 1024  # rows. Until then there are four points for each doubling, and then two
_LONGEST_INTERVAL = 2048
_SORTED_BITS = 5  # a sorted table's last rows are unlike the others, so few may be left out
_AFTER_DECLARED = (32, 128)  # rows
_AFTER_FOUND = 64

# A change is a block that a straight line through the rows before predicts far worse than it did any recent block.
_BLOCK = 32
_LINE_ROWS = 128
_LINE_COLUMNS = 48
_COMPARED_BLOCKS, _FEWEST_COMPARED = 12, 3
_SURPRISE = 3.0
_QUIET_BLOCKS = 16  # after a change, before another is looked for

# An input wakes when it was blank or all but still in the rows learned from, and now has values far outside theirs.
_STILL_ROWS = 512
_WAKING_RANGES = 5.0
_WAKING_STEP = 8
_AFTER_WAKING = np.array([12, 32, 96, 288])  # such rows


class Schedule:
    """It only caches: a new one gives the same answers."""

    def __init__(self, has_classes: bool) -> None:
        self._has_classes = has_classes
        self._errors: dict[int, float] = {}  # by the known rows up to a block's end
        self._sorted = 0, False  # of so many known rows
        self._change = (0, 0), 0  # for a regular point and so many blocks
        self._waking = (0, 0), 0  # likewise

    @property
    def is_sorted(self) -> bool:
        return self._sorted[1]

    def follow(self, series: Series, step: Step, undo: Undo) -> int:
        undo.attributes(self)
        known = series.known
        unchanged = int(known.searchsorted(step.start))
        if unchanged < max(self._errors, default=0):
            self._errors = {stop: error for stop, error in self._errors.items() if stop <= unchanged}
            self._change = (0, 0), 0
        most = rounded_down(len(known), _SORTED_BITS)
        if most != self._sorted[0] or unchanged < most:
            self._sorted = most, not step.options.ordered and is_sorted(series.labels[known[:most]], self._has_classes)
        if len(known) <= FEWEST_TO_LEARN:
            return len(known)
        points = [step.rows_when_retuned(known)]
        if self.is_sorted:
            return max(most, *points)
        points.append(regular := regular_point(len(known)))
        settled = len(known) - _UNSETTLED_AFTER_CHANGE
        declared = [
            int(known.searchsorted(change)) + rows for change in step.landmarks.changes for rows in _AFTER_DECLARED
        ]
        points += [point for point in declared if point <= settled]
        wanted = regular, settled // _BLOCK
        if wanted != self._change[0]:
            self._change = wanted, self._point_after_change(series, step.layout, regular, settled)
        wanted = regular, len(known) // _WAKING_STEP
        if wanted != self._waking[0] or unchanged < wanted[1] * _WAKING_STEP:
            self._waking = wanted, _point_after_waking(series, step.layout, regular, wanted[1] * _WAKING_STEP)
        return max(*points, self._change[1], self._waking[1])

    def _point_after_change(self, series: Series, layout: Layout, regular: int, settled: int) -> int:
        point = 0
        stop = max((regular - _AFTER_FOUND) // _BLOCK * _BLOCK + _BLOCK, _LINE_ROWS + (_FEWEST_COMPARED + 1) * _BLOCK)
        self._errors = {at: error for at, error in self._errors.items() if at >= stop - _COMPARED_BLOCKS * _BLOCK}
        while stop + _AFTER_FOUND <= settled:
            stops = range(max(stop - _COMPARED_BLOCKS * _BLOCK, _LINE_ROWS + _BLOCK), stop + 1, _BLOCK)
            *before, latest = (self._error(series, layout, each) for each in stops)
            if latest > _SURPRISE * max(before):
                point = stop + _AFTER_FOUND
                stop += _QUIET_BLOCKS * _BLOCK
            stop += _BLOCK
        return point

    def _error(self, series: Series, layout: Layout, stop: int) -> float:
        if stop not in self._errors:
            rows = series.known[stop - _BLOCK - _LINE_ROWS : stop]
            self._errors[stop] = _line_error(
                layout.measured(series.values[rows]), series.labels[rows], self._has_classes
            )
        return self._errors[stop]


def regular_point(known: int) -> int:
    settled = max(known - min(known // _UNSETTLED_SHARE, _MOST_UNSETTLED), FEWEST_TO_LEARN)
    return max(rounded_down(settled, 3 if settled < _FINE_UP_TO else 2), settled - settled % _LONGEST_INTERVAL)


def _point_after_waking(series: Series, layout: Layout, regular: int, count: int) -> int:
    """Among the first `count` known rows. An input that woke just before the regular point counts too."""
    first = max(regular - _AFTER_WAKING[-2], regular // 2)
    oldest = max(first - _STILL_ROWS, 0)
    values = series.values.take(series.known[oldest : count - _WAKING_STEP], axis=0).take(layout.numbers, axis=1)
    before, after = np.split(values, [first - oldest])
    low = np.fmin.reduce(before, axis=0, initial=np.inf)
    high = np.fmax.reduce(before, axis=0, initial=-np.inf)
    room = _WAKING_RANGES * np.maximum(high - low, 0.0)
    is_outside = (after < low - room) | (after > high + room)
    point = 0
    for column in is_outside[:, is_outside.sum(axis=0) >= _AFTER_WAKING[0]].T:
        places = column.nonzero()[0]
        point = max(point, first + int(places[_AFTER_WAKING[len(places) >= _AFTER_WAKING][-1] - 1]) + 1)
    return point


def _line_error(numbers: np.ndarray, labels: np.ndarray, has_classes: bool) -> float:
    """Of ridge regression, on the last block. The upper quartile ignores a few bad results."""
    numbers = numbers[:, :: 1 + numbers.shape[1] // _LINE_COLUMNS]
    is_given = ~np.isnan(numbers)
    means = np.nansum(numbers[:_LINE_ROWS], axis=0) / np.maximum(is_given[:_LINE_ROWS].sum(axis=0), 1)
    X = np.where(is_given, numbers - means, 0.0)
    X /= np.where(X.any(axis=0), np.sqrt((X**2).mean(axis=0)), 1.0)
    Y = labels[:, None] == labels[firsts(labels)] if has_classes else labels[:, None]
    Y = Y - Y[:_LINE_ROWS].mean(axis=0)
    past = X[:_LINE_ROWS]
    weights = np.linalg.solve(past.T @ past + np.eye(X.shape[1]), past.T @ Y[:_LINE_ROWS])
    return float(np.quantile(((Y - X @ weights)[_LINE_ROWS:] ** 2).sum(axis=1), 0.75))
