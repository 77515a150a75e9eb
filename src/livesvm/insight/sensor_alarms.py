"""Tests on the newest rows' inputs, each against that input's own past: stuck, missing or drifting."""

from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from livesvm.features.encoding import for_distances
from livesvm.features.layout import Layout
from livesvm.insight.neighbourhood import precision_of

_ROWS = 20_000  # that are looked at
_FEWEST_BEFORE = 30
_CHANCE = 1e-7  # of such a run in a sound sensor
_FEWEST_STUCK, _FEWEST_MISSING = 8, 5
_MISSING_WINDOWS = (20, 100)  # rows, of which half must be blank
_BACK_AGAIN = 5  # readings in succession

_DRIFT_ROWS = 2000
_BLOCK = 25  # rows, whose median is the sensor's level
_FEWEST_BLOCKS = 3
_DRIFT_LIMIT = 6.0  # deviations of the earlier levels
_LEAST_DRIFT = 1.25  # deviations of the earlier readings
_MEDIAN_ERROR = 1.25  # times a mean's
_WIDEST_COMPARED, _ROWS_A_FEATURE = 300, 5


class Fault(NamedTuple):
    kind: str
    column: int
    rows: int  # the last so many show it
    now: float  # the reading, the share of blanks, or the level
    usual: float = np.nan  # the level before, or that the other inputs point to


def sensor_faults(values: np.ndarray, layout: Layout) -> list[Fault]:
    values = values[-_ROWS:]
    found = [_missing(values[:, at], at) or _stuck(values[:, at], at) for at in layout.numbers.tolist()]
    found += [_missing(values[:, at], at) for at in layout.categories.tolist()]
    faults = [each for each in found if each]
    sound = np.setdiff1d(layout.numbers, [each.column for each in faults]).tolist()
    return faults + _drifting(values[-_DRIFT_ROWS:], Layout.of(sound, [], layout.categories.tolist()))


def _last_run(flags: np.ndarray) -> int:
    return int(np.append(flags[::-1], False).argmin())


def _missing(cells: np.ndarray, column: int) -> Fault | None:
    is_blank = np.isnan(cells)
    if not is_blank[-_BACK_AGAIN:].any():
        return None
    for window in (_last_run(is_blank), *_MISSING_WINDOWS):
        before, blanks = is_blank[: max(len(cells) - window, 0)], int(is_blank[-window:].sum())
        if window == 0 or len(before) < _FEWEST_BEFORE or blanks < max(_FEWEST_MISSING, window / 2):
            continue
        if bdtrc(blanks - 1, window, (before.sum() + 1) / (len(before) + 1)) < _CHANCE:
            return Fault("missing_sensor", column, window, blanks / window)
    return None


def _stuck(cells: np.ndarray, column: int) -> Fault | None:
    """A setting that seldom changes, or a reading that rests at zero, must stay much longer than a noisy one."""
    (places,) = (~np.isnan(cells)).nonzero()
    if len(places) == 0:
        return None
    readings = cells[places]
    run = _last_run(readings == readings[-1])
    before = readings[:-run]
    if run < _FEWEST_STUCK or len(before) < _FEWEST_BEFORE:
        return None
    is_repeat = before[1:] == before[:-1]
    at_this = is_repeat[before[:-1] == readings[-1]]
    chance = max(
        (is_repeat.sum() + 1) / len(before), at_this.sum() / (len(at_this) + 1), np.mean(before == readings[-1])
    )
    return (
        Fault("stuck_sensor", column, len(cells) - int(places[-run]), readings[-1]) if chance**run < _CHANCE else None
    )


def _drifting(values: np.ndarray, layout: Layout) -> list[Fault]:
    """From its own earlier levels, or else from what the other inputs point to. The older half is the reference."""
    count = len(values) // 2 // _BLOCK * _BLOCK
    if count < _FEWEST_BLOCKS * _BLOCK or len(layout.numbers) == 0:
        return []
    encoding = for_distances(values[:count], layout)
    before, now = encoding.points(values[:count]), encoding.points(values[-_BLOCK:])
    numbers = len(layout.numbers)
    shift, factor = encoding.scale

    def faults(places: np.ndarray, departures: np.ndarray) -> list[Fault]:
        levels = np.median(now[:, places], axis=0) / factor[places] + shift[places]
        found = zip(layout.numbers[places].tolist(), levels, departures[places] / factor[places], strict=True)
        return [Fault("drifting_sensor", column, _BLOCK, level, level - away) for column, level, away in found]

    is_read = np.isnan(values[-_BLOCK:, layout.numbers]).mean(axis=0) < 0.5
    is_read &= np.isnan(values[:count, layout.numbers]).mean(axis=0) < 0.5
    departures, strengths = _departures(before[:, :numbers], now[:, :numbers])
    if (is_drifting := is_read & (strengths > 0)).any():
        return faults(is_drifting.nonzero()[0], departures)
    if before.shape[1] > min(_WIDEST_COMPARED, count / _ROWS_A_FEATURE):
        return []
    centre = before.mean(axis=0)
    precision = precision_of(before - centre)
    weights = (precision / precision.diagonal())[:, :numbers]
    departures, strengths = _departures((before - centre) @ weights, (now - centre) @ weights)
    # One that drifts makes those that go with it seem to, but less.
    return faults(np.array([(strengths * is_read).argmax()]), departures) if (strengths * is_read).any() else []


def _departures(before: np.ndarray, now: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of each column's level from the earlier ones; and its size in their deviations, or 0 if it is no drift."""
    levels = np.median(before.reshape(-1, _BLOCK, before.shape[1]), axis=1)
    level, deviations = np.median(now, axis=0), before.std(axis=0)
    departures = level - levels.mean(axis=0)
    errors = np.maximum(levels.std(axis=0, ddof=1), _MEDIAN_ERROR * deviations / np.sqrt(_BLOCK))
    low, high = np.quantile(before, [0.1, 0.9], axis=0)  # the median of a two-valued input jumps between them
    is_drift = (np.abs(departures) > np.maximum(_DRIFT_LIMIT * errors, _LEAST_DRIFT * deviations)) & (deviations > 1e-9)
    is_drift &= (level < low) | (level > high)
    return departures, np.divide(np.abs(departures), errors, out=np.zeros(len(errors)), where=is_drift)
