"""Chooses a target's settings by replaying its training rows."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import monotonic
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from livesvm._undo import Undo
from livesvm.evaluate import Schedule
from livesvm.table.column import Column
from livesvm.table.design import Layout
from livesvm.table.gross import Limits
from livesvm.table.learner import Learner
from livesvm.table.settings import DEFAULT_SIZES, Settings
from livesvm.table.stream import Stream

_MOST_ROWS = 3000
_MOST_STEPS = 500
_FEWEST_ROWS = 30
_WORTH_A_CHANGE = 0.985
_HOPELESS = 2.0  # times the best loss so far


def play(
    stream: Stream, values: np.ndarray, labels: np.ndarray, schedule: Schedule, ids: list[str] | None = None
) -> Iterator[np.ndarray]:
    """Feed a stream that already has the first `schedule.start` rows. Yields each batch's positions once predicted."""
    for coming, labelled in schedule:
        positions = stream.arrive(values[coming], ids and ids[coming], Undo())
        stream.issue(positions, Undo())
        yield positions
        stream.label(positions - schedule.delay, labels[labelled], Undo())


def is_sorted_by(labels: np.ndarray, is_classification: bool) -> bool:
    labels = labels[~np.isnan(labels)]
    if is_classification:
        return bool(np.count_nonzero(np.diff(labels)) < min(3 * len(np.unique(labels)), len(labels) / 4))
    steps = np.sign(np.diff(labels))
    return abs(steps.sum()) > 0.9 * np.count_nonzero(steps)


@dataclass
class Search:
    """`fixed` holds the settings that the user gave."""

    columns: Sequence[Column]
    layout: Layout
    classes: int
    fixed: dict[str, Any]
    ordered: bool
    delay: int
    batch: int
    exportable: bool
    seconds: float

    def choose(self, values: np.ndarray, labels: np.ndarray) -> Settings:
        self._width = len(self.layout.measured(values[:1])[0]) + sum(each.kind == "category" for each in self.columns)
        shuffle = not self.ordered and is_sorted_by(labels, self.classes > 0)
        rows = np.arange(len(labels)) if self.ordered else (~np.isnan(labels)).nonzero()[0]
        rows = (np.random.default_rng(0).permutation(rows) if shuffle else rows)[-_MOST_ROWS:]
        self._values, self._labels = values[rows], labels[rows, None]
        self._losses: dict[Settings, float] = {}
        starts = list(dict.fromkeys(map(self._complete, self._structures(len(rows), may_forget=not shuffle))))
        if np.count_nonzero(~np.isnan(self._labels)) < _FEWEST_ROWS + 2 * self.delay or self.seconds == 0:
            return starts[0]
        if len(starts) == 1 and not any(self._neighbours(starts[0])):
            return starts[0]
        self._deadline = monotonic() + self.seconds
        known = (~np.isnan(self._labels[:, 0])).nonzero()[0]
        self._counted = np.zeros(len(rows), bool)
        self._counted[known] = self.classes or ~Limits.of(labels[rows[known]], self.ordered).doubts(labels[rows[known]])
        # Each family's best start is tuned, since a family that starts behind may end ahead.
        finalists: dict[tuple[bool, ...], Settings] = {}
        for start in (ranked := sorted(starts, key=self._loss)):
            if self._loss(start) <= _HOPELESS * self._loss(ranked[0]):
                family = start.kernel == "linear", start.lags > 0, start.method == "clustered"
                finalists.setdefault(family, start)
        return min(map(self._climb, list(finalists.values())[:3]), key=self._loss)

    def _structures(self, rows: int, may_forget: bool) -> Iterator[dict[str, Any]]:
        """The plainest comes first, and the likeliest to win next, in case time runs out."""
        yield {}
        if self.ordered and not self.exportable and "lags" not in self.fixed:
            yield {"lags": 1, "C": 1.0}
            if not self.classes:
                yield from ({"lags": lags, "C": 0.1, "kernel": "linear"} for lags in (2, 5))
        yield {"C": 0.1, "kernel": "linear"}
        if "method" in self.fixed:
            return
        sizes = [size for size in (50, 200, 1000) if may_forget and 2 * size < rows]
        yield from ({"method": "decay", "size": size} for size in sizes)
        yield from ({"method": "window", "size": size} for size in sizes if size > 50)
        if not (self.classes or self.exportable):
            yield from ({"method": "clustered", "size": size} for size in (None, *sizes[:2]))

    def _complete(self, partial: dict[str, Any]) -> Settings:
        settings = Settings(**partial | self.fixed)
        features = max(self._width, 1) + settings.lags * (len(self.layout.numbers) + 1)
        gamma, size = self.fixed.get("gamma", 1 / features), settings.size or DEFAULT_SIZES.get(settings.method)
        return settings._replace(gamma=gamma, size=size)

    def _neighbours(self, at: Settings) -> Iterator[list[Settings]]:
        """Directions to walk in, each for as long as it pays."""
        unit = self._complete({"lags": at.lags}).gamma
        ranges = {
            "gamma": (unit / 30, unit * 30),
            "C": (0.01, 10 if at.kernel == "linear" else 100),
            "epsilon": (0.01, 0.31),
        }
        for name, (low, high) in ranges.items():
            if name in self.fixed or (name, at.kernel) == ("gamma", "linear") or (name == "epsilon" and self.classes):
                continue
            for factor in (1 / 3, 3):
                values: list[Any] = [float(f"{getattr(at, name) * factor**steps:.3g}") for steps in (1, 2, 3)]
                yield [at._replace(**{name: value}) for value in values if low <= value <= high]
        if "kernel" not in self.fixed and at.kernel == "rbf":
            yield [at._replace(kernel="linear", C=self.fixed.get("C", 0.1))]

    def _climb(self, best: Settings) -> Settings:
        for _ in range(2):
            for direction in range(7):
                for candidate in [*self._neighbours(best), *[[]] * 7][direction]:
                    if self._loss(candidate) >= _WORTH_A_CHANGE * self._loss(best):
                        break
                    best = candidate
        return best

    def _loss(self, settings: Settings) -> float:
        if settings not in self._losses:
            has_time = monotonic() < self._deadline or not self._losses
            self._losses[settings] = self._replay(settings) if has_time else np.inf
        # Outside a series, forgetting can win just because like rows lie together, so it must win clearly.
        forgets = settings.size is not None and not self.ordered
        # And there a straight line, the safer guess on unusual rows, is kept unless a curve is clearly better.
        curves = 1.0 if settings.kernel == "linear" or self.ordered else 1.08
        return self._losses[settings] * curves * (1.2 if forgets else 1.0 if settings.method == "exact" else 1.02)

    def _replay(self, settings: Settings) -> float:
        count = len(self._labels)
        scored = min(count // 2, _MOST_STEPS * self.batch) if self.ordered else count // 2
        batch = min(self.batch, max(scored // 4, 1)) if self.ordered else -(-scored // 6)
        schedule = Schedule(count, count - scored, batch, self.delay)
        stream = Stream(self.columns, self.layout, [Learner(settings, self.classes, self.delay)], self.ordered, 0.9)
        counted, errors = max(int(self._counted[schedule.start :].sum()), 1), 0.0
        hopeless = _HOPELESS * counted * min(self._losses.values(), default=np.inf)
        try:
            with warnings.catch_warnings(action="error", category=ConvergenceWarning):
                first = stream.arrive(self._values[: schedule.start], None, Undo())[schedule.training]
                stream.label(first, self._labels[schedule.training], Undo())
                batches = play(stream, self._values, self._labels, schedule)
                for (rows, _), positions in zip(schedule, batches, strict=True):
                    misses = (stream.rows.issued[positions, 0] - self._labels[rows, 0])[self._counted[rows]]
                    errors += np.count_nonzero(misses) if self.classes else np.nansum(misses**2)
                    if errors > hopeless or (monotonic() > self._deadline and self._losses):
                        return np.inf
        except ConvergenceWarning:
            return np.inf
        return float(errors / counted)
