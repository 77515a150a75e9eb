"""Which columns become which features, and the features that look back along a series."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from livesvm.features.extremes import reach_of

DAY = 86_400.0
NO_COLUMN = -1  # as the owner of a feature that comes from no input
_CYCLES = np.array([DAY, 7 * DAY, 365.2425 * DAY])
_STRAY_DATES = (4.0, 0.05)  # for `reach_of`: a mistyped year does not make a year's cycle


class Series(NamedTuple):
    """One target's view of the rows, oldest first. A category or class is its number, and a missing cell NaN."""

    keys: np.ndarray
    values: np.ndarray  # every column
    labels: np.ndarray
    known: np.ndarray  # the positions of the rows whose labels are trusted


class Layout(NamedTuple):
    numbers: np.ndarray  # columns
    cycles: np.ndarray  # rows of (column, index into _CYCLES)
    categories: np.ndarray  # columns

    @classmethod
    def of(cls, numbers: Sequence[int], cycles: Sequence[Sequence[int]], categories: Sequence[int]) -> "Layout":
        pairs = np.array(cycles, np.int64).reshape(-1, 2)
        return cls(np.array(numbers, np.int64), pairs, np.array(categories, np.int64))

    @property
    def width(self) -> int:
        """With a column of categories counted as one feature."""
        return len(self.numbers) + 2 * len(self.cycles) + len(self.categories)

    def groupings(self, group: int | None) -> np.ndarray:
        """The columns of categories, with the `group` first."""
        return (
            self.categories if group is None else self.categories[np.argsort(self.categories != group, kind="stable")]
        )

    @property
    def owners(self) -> np.ndarray:
        """For each of the features that `measured` gives, its column."""
        return np.hstack((self.numbers, self.cycles[:, 0], self.cycles[:, 0]))

    def lagged_owners(self, lags: int) -> np.ndarray:
        """Likewise for `lagged`, in regression."""
        return np.hstack((self.owners, np.tile(self.numbers, lags), np.full(lags + 1 if lags else 0, NO_COLUMN)))

    def plain(self) -> list[list]:
        return [self.numbers.tolist(), self.cycles.tolist(), self.categories.tolist()]

    def measured(self, values: np.ndarray) -> np.ndarray:
        """The numbers, then each date's place in its cycles."""
        if len(self.cycles) == 0:
            return values.take(self.numbers, axis=1)
        angles = 2 * np.pi * (values[:, self.cycles[:, 0]] / _CYCLES[self.cycles[:, 1]] % 1)
        return np.hstack((values[:, self.numbers], np.sin(angles).round(12), np.cos(angles).round(12)))


def covered_cycles(seconds: np.ndarray) -> list[int]:
    """A date becomes its place in each cycle that the rows cover twice. The date itself would only drift away."""
    middle, reach = reach_of(seconds, *_STRAY_DATES)
    seconds = seconds[np.abs(seconds - middle) <= reach]
    span = np.ptp(seconds) if len(seconds) else 0.0
    return [cycle for cycle, period in enumerate(_CYCLES) if span >= 2 * period and np.ptp(seconds % period)]


def lagged(
    series: Series, rows: np.ndarray, lags: int, gap: np.ndarray | int, layout: Layout, classes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Unscaled features of `rows`, and the label that each one's change is measured from.

    With lags, the features also say how the inputs differ from those of the rows before, and what the last trusted
    labels were, at least `gap` rows before that. What the series does not reach back to is NaN. `classes` are those
    that the lags can quote, and None for regression.
    """
    now = layout.measured(series.values.take(rows, axis=0))
    if lags == 0:
        return now, np.zeros(len(rows))
    known = series.known
    order = known.searchsorted(rows - gap)[:, None] - 1 - np.arange(lags + 1)
    quoted = known[np.maximum(order, 0)] if len(known) else np.zeros_like(order)
    labels = np.where(order >= 0, series.labels[quoted], np.nan)
    # The first difference is from the row that gave the label, since the change is measured from there.
    earlier = np.where(order[:, :1] >= 0, quoted[:, :1], -1) - np.arange(lags)
    before = series.values[np.maximum(earlier, 0)][:, :, layout.numbers]
    steps = np.where(earlier[:, :, None] >= 0, now[:, None, : len(layout.numbers)] - before, np.nan)
    steps = steps.reshape(len(rows), lags * len(layout.numbers))
    if classes is not None:
        indicators = (labels[:, :lags, None] == classes).reshape(len(rows), lags * len(classes))
        return np.hstack((now, steps, indicators)), np.zeros(len(rows))
    return np.hstack((now, steps, labels[:, :1], labels[:, :-1] - labels[:, 1:])), labels[:, 0]
