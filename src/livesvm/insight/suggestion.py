"""Seeks the smallest change in some inputs that brings predictions to an aim.

A change's size is the length of its vector, with each input in its own standard deviations. Each round tries the line
of steepest approach, where the smallest change lies if nothing is in the way, and a shrinking cloud for when it is.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

_ROUNDS = 7
_FIRST_CLOUD, _CLOUD, _LINE = 192, 40, 25  # trials
_SHRINKING = 0.45  # of the cloud, each round
_LINE_SHRINKING = 0.3
_PROBE = 0.05  # deviations, for a slope
_LEAST_SLOPE = 0.05  # of the steepest: an input that does less is left alone
_LEAST_GAIN = 0.98  # that a cloud's trial must bring, since it moves every input
_WORTH_A_MOVE = 0.97  # of a miss, that a move which cannot reach the aim must at least get below
_FEW_VALUES = 12  # an input that has had no more is a setting, and takes no others
_DIGITS = 3  # of an input's deviation, that are suggested
_STRETCHES = np.geomspace(1, 100, 2000)  # of a step, which goes further where some inputs are at their limits
_ROUNDING = 1e-9

OfTrials = Callable[[np.ndarray], np.ndarray]


class Aims(NamedTuple):
    """An entry for each prediction that is aimed at."""

    low: np.ndarray
    high: np.ndarray
    units: np.ndarray  # in which misses are compared

    def shortfalls(self, predicted: np.ndarray) -> np.ndarray:
        return (predicted.clip(self.low, self.high) - predicted) / self.units


class Dial(NamedTuple):
    """An input that may be changed."""

    low: float
    high: float
    unit: float
    settings: np.ndarray  # the only values that it may take, or none

    @classmethod
    def of(cls, past: np.ndarray, low: float, high: float) -> "Dial":
        distinct = np.unique(past)
        settings = distinct[(distinct >= low) & (distinct <= high)] if len(distinct) <= _FEW_VALUES else distinct[:0]
        return cls(low, high, float(past.clip(*np.quantile(past, [0.005, 0.995])).std()) or 1.0, settings)

    def nearest(self, values: np.ndarray) -> np.ndarray:
        if len(self.settings):
            return self.settings[np.abs(values[:, None] - self.settings).argmin(axis=1)]
        return values.round(_DIGITS - 1 - int(np.floor(np.log10(self.unit)))).clip(self.low, self.high)


class Suggestion(NamedTuple):
    values: np.ndarray  # that reach the aim, or else that come nearest
    is_reached: bool


class Search:
    """`predict` and `is_allowed` take a row of the dials' values for each trial."""

    def __init__(
        self, start: np.ndarray, dials: list[Dial], aims: Aims, predict: OfTrials, is_allowed: OfTrials
    ) -> None:
        self._start = start
        self._dials = dials
        self._aims = aims
        self._predict = predict
        self._is_allowed = is_allowed
        self._low, self._high, self._units = np.array([dial[:3] for dial in dials]).T
        self._best = start.clip(self._low, self._high)
        self._rank = np.inf, np.inf  # how far the best trial misses, and its size

    def run(self) -> Suggestion | None:
        """None if no trial is allowed."""
        start = self._start
        random = np.random.default_rng(0)
        self._consider(start[None], 1.0)
        unchanged = self._best, self._rank[0]
        for number in range(0 if self._rank == (0, 0) else _ROUNDS):
            self._consider(self._line(_LINE_SHRINKING**number), 1.0)
            if number == 0:
                cloud = random.uniform(self._low, self._high, (_FIRST_CLOUD, len(start)))
            else:
                cloud = random.normal(self._best, self._units * _SHRINKING ** (number - 1), (_CLOUD, len(start)))
            is_kept = random.random(cloud.shape) < 1 / (1 + len(start))
            self._consider(np.where(is_kept, start, cloud), _LEAST_GAIN)
        if self._rank[0] > _WORTH_A_MOVE * unchanged[1]:
            return Suggestion(unchanged[0], False)
        return Suggestion(self._best, bool(self._rank[0] == 0)) if np.isfinite(self._rank[0]) else None

    def _consider(self, trials: np.ndarray, gain: float) -> None:
        start = self._start
        rounded = np.column_stack([dial.nearest(each) for dial, each in zip(self._dials, trials.T, strict=True)])
        trials = np.where((trials == start) & (start >= self._low) & (start <= self._high), start, rounded)
        trials = trials[self._is_allowed(trials)]
        if len(trials) == 0:
            return
        misses = np.abs(self._aims.shortfalls(self._predict(trials))).sum(axis=1)
        sizes = np.linalg.norm((trials - start) / self._units, axis=1)
        at = np.lexsort((sizes, misses))[0]
        if (misses[at] / gain, sizes[at] / gain) < self._rank:
            self._best = trials[at]
            self._rank = misses[at], sizes[at]

    def _line(self, spread: float) -> np.ndarray:
        """Trials about the smallest change that would do, if the model were flat through the best trial so far."""
        start, units = self._start, self._units
        probes = self._predict(self._best + _PROBE * units * np.eye(1 + len(start), len(start), -1))
        slopes = (probes[1:] - probes[0]) / _PROBE
        slopes[np.abs(slopes) < _LEAST_SLOPE * np.abs(slopes).max(axis=0)] = 0.0

        def flat(trials: np.ndarray) -> np.ndarray:
            return self._aims.shortfalls(probes[0] + (trials - self._best) / units @ slopes)

        wanted = flat(start)
        step = np.linalg.lstsq(slopes.T / self._aims.units[:, None], wanted)[0]
        alone = np.linalg.lstsq((slopes.T / self._aims.units[:, None])[wanted != 0], wanted[wanted != 0])[0]
        if np.abs(flat(start + units * alone)).sum() <= _ROUNDING:  # the aims that are met stay so
            step = alone
        step = units * np.where(slopes.any(axis=1), step, 0.0)
        misses = np.abs(flat((start + _STRETCHES[:, None] * step).clip(self._low, self._high))).sum(axis=1)
        stretch = _STRETCHES[(misses <= misses.min() + _ROUNDING).argmax()]
        return start + stretch * (1 + spread * np.linspace(-1, 1, _LINE))[:, None] * step
