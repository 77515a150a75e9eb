"""Chooses a target's settings by replaying its rows. The budget counts work, so a busy machine chooses the same."""

import warnings
import zlib
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning

from livesvm._digest import row_digests
from livesvm._undo import Undo, unrecorded
from livesvm.features.encoding import Encoding
from livesvm.features.layout import Layout, Series
from livesvm.forecast.backtest import is_sorted_by
from livesvm.forecast.member import Member
from livesvm.forecast.settings import DEFAULT_SIZES, Options, Settings

_MOST_ROWS = 3000
_FEWEST_ROWS = 30
_MOST_SCORED = 500  # batches
_ORDERED_STEPS, _UNORDERED_STEPS = 125, 6  # in which the scored rows are learned
_WORTH_A_CHANGE = 0.985
_HOPELESS = 2.0  # times the best loss so far
_FINALISTS = 3
_DIRECTIONS = 7  # the most that `_neighbours` gives
# Outside a series, forgetting can win just because like rows lie together, so it must win clearly. And there a
# straight line, the safer guess on unusual rows, is kept unless a curve is clearly better.
_FORGETTING_HANDICAP, _CURVE_HANDICAP, _SERIES_FORGETTING_HANDICAP = 1.2, 1.08, 1.02
_TOL = 3e-3  # enough to rank settings
_MOST_ITERATIONS_A_ROW = 300
# Seconds of a typical core: for a step, a solver iteration, and a kernel entry's feature.
_STEP_WORK, _ITERATION_WORK, _ENTRY_WORK = 1e-3, 1e-6, 1e-10


def digest_of(series: Series, layout: Layout, has_classes: bool) -> int:
    labels = series.labels[series.known]
    # Categories' own numbers depend on what else the records have held.
    columns = [pd.factorize(series.values[:, at])[0] for at in layout.categories]
    inputs = row_digests(layout.measured(series.values), *columns)
    results = row_digests(series.known, pd.factorize(labels)[0] if has_classes else labels)
    return zlib.crc32(np.append(inputs, results).astype("<i8").tobytes())


class Search:
    """On the first `count` known rows of `series`. `target` is the column of the classes, or None for regression."""

    def __init__(self, series: Series, count: int, layout: Layout, target: int | None, options: Options) -> None:
        self._layout = layout
        self._target = target
        self._options = options
        known = series.known[:count]
        self.is_sorted = not options.ordered and is_sorted_by(series.labels[known], target is not None)
        known = (np.random.default_rng(0).permutation(known) if self.is_sorted else known)[-_MOST_ROWS:]
        rows = np.arange(known[0], known[-1] + 1) if options.ordered and count else known
        places = rows.searchsorted(known) if options.ordered else np.arange(len(rows))
        self._series = Series(np.arange(len(rows)), series.values[rows], series.labels[rows], places)
        self._encodings: dict[int, Encoding] = {}
        self._losses: dict[Settings, float] = {}
        self._work = 0.0

    def digest(self) -> int:
        """Of the rows that the choice depends on."""
        return digest_of(self._series, self._layout, self._target is not None)

    def choose(self) -> Settings:
        starts = list(dict.fromkeys(map(self._complete, self._structures())))
        has_choice = len(starts) > 1 or any(self._neighbours(starts[0]))
        known = self._series.known
        if len(known) < _FEWEST_ROWS or known[len(known) // 2] <= 2 * self._options.delay:
            return starts[0]
        if self._options.work == 0 or not has_choice:
            return starts[0]
        # Each family's best start is tuned, since a family that starts behind may end ahead.
        finalists: dict[tuple[bool, bool], Settings] = {}
        for start in (ranked := sorted(starts, key=self._loss)):
            if self._loss(start) <= _HOPELESS * self._loss(ranked[0]):
                finalists.setdefault((start.kernel == "linear", start.lags > 0), start)
        return min(map(self._climb, list(finalists.values())[:_FINALISTS]), key=self._loss)

    def _structures(self) -> Iterator[dict[str, Any]]:
        """The plainest comes first, and the likeliest to win next, in case the budget runs out."""
        options = self._options
        yield {}
        if options.ordered and not options.exportable and "lags" not in options.fixed:
            yield {"lags": 1, "C": 1.0}
            if self._target is None:
                yield from ({"lags": lags, "C": 0.1, "kernel": "linear"} for lags in (2, 5))
        yield {"C": 0.1, "kernel": "linear"}
        if "method" in options.fixed or self.is_sorted:
            return
        sizes = [size for size in (50, 200, 1000) if 2 * size < len(self._series.known)]
        yield from ({"method": "decay", "size": size} for size in sizes)
        yield from ({"method": "window", "size": size} for size in sizes if size > 50)

    def _complete(self, partial: dict[str, Any]) -> Settings:
        fixed = self._options.fixed
        settings = Settings(**partial | fixed)
        features = max(self._layout.width, 1) + settings.lags * (len(self._layout.numbers) + 1)
        size = settings.size or DEFAULT_SIZES.get(settings.method)
        return settings._replace(gamma=fixed.get("gamma", 1 / features), size=size)

    def _neighbours(self, at: Settings) -> Iterator[list[Settings]]:
        """Directions to walk in, each for as long as it pays."""
        fixed = self._options.fixed
        unit = self._complete({"lags": at.lags}).gamma
        ranges = {"gamma": (unit / 30, unit * 30), "C": (0.01, 10 if at.kernel == "linear" else 100)}
        if self._target is None:
            ranges["epsilon"] = 0.01, 0.31
        for name, (low, high) in ranges.items():
            if name in fixed or (name, at.kernel) == ("gamma", "linear"):
                continue
            for factor in (1 / 3, 3):
                values: list[Any] = [float(f"{getattr(at, name) * factor**steps:.3g}") for steps in (1, 2, 3)]
                yield [at._replace(**{name: value}) for value in values if low <= value <= high]
        if "kernel" not in fixed and at.kernel == "rbf":
            yield [at._replace(kernel="linear", C=fixed.get("C", 0.1))]

    def _climb(self, best: Settings) -> Settings:
        for _ in range(2):
            for direction in range(_DIRECTIONS):
                for candidate in [*self._neighbours(best), *[[]] * _DIRECTIONS][direction]:
                    if self._loss(candidate) >= _WORTH_A_CHANGE * self._loss(best):
                        break
                    best = candidate
        return best

    def _loss(self, settings: Settings) -> float:
        if settings not in self._losses:
            self._losses[settings] = self._guarded_replay(settings) if self._work < self._options.work else np.inf
        if self._options.ordered:
            return self._losses[settings] * (1.0 if settings.size is None else _SERIES_FORGETTING_HANDICAP)
        forgetting = 1.0 if settings.size is None else _FORGETTING_HANDICAP
        return self._losses[settings] * forgetting * (1.0 if settings.kernel == "linear" else _CURVE_HANDICAP)

    def _guarded_replay(self, settings: Settings) -> float:
        most_iterations = _MOST_ITERATIONS_A_ROW * len(self._series.known)
        member = Member(settings, self._target, self._options.delay, tol=_TOL, max_iter=most_iterations)
        try:
            with unrecorded(), warnings.catch_warnings(action="error", category=ConvergenceWarning):
                return self._replay(member)
        except ConvergenceWarning:
            self._work += most_iterations * _ITERATION_WORK
            return np.inf

    def _replay(self, member: Member) -> float:
        """The mean error on the newest rows, each predicted before it is learned."""
        series, options = self._series, self._options
        known = series.known
        count = min(len(known) // 2, _MOST_SCORED * options.batch) if options.ordered else len(known) // 2
        scored = known[-count:]
        gaps = options.delay + np.arange(count) % options.batch
        steps = (
            min(_ORDERED_STEPS, max(count // options.batch, _UNORDERED_STEPS)) if options.ordered else _UNORDERED_STEPS
        )
        member.encoding = self._encoding(member.settings.lags, scored[0])
        hopeless = _HOPELESS * count * min(self._losses.values(), default=np.inf)
        self._work += min(len(known), member.settings.reach or len(known)) ** 2 * member.encoding.width * _ENTRY_WORK
        errors, start = 0.0, 0
        for step in np.array_split(np.arange(count), steps):
            end = max(scored[step[0]] - options.delay, known[0] + 1)
            member.feed(series, known[: known.searchsorted(end)], start, Undo())
            start = end
            misses = member.guess(series, scored[step], gaps[step]).value - series.labels[scored[step]]
            errors += np.nansum(misses**2) if self._target is None else np.count_nonzero(misses)
            self._work += _STEP_WORK + np.sum(member.estimator.n_iter_) * _ITERATION_WORK
            if errors > hopeless:
                return np.inf
        return float(errors / count)

    def _encoding(self, lags: int, training_rows: int) -> Encoding:
        if lags not in self._encodings:
            member = Member(Settings(lags=lags), self._target, self._options.delay)
            member.measure(self._series, self._layout, training_rows, 0, Undo())
            self._encodings[lags] = member.encoding
        return self._encodings[lags]
