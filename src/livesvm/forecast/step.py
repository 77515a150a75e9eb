"""What a forecaster is told: of the records, and of each change to them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from livesvm.features.layout import Layout
from livesvm.forecast.settings import Options

FIT = 1  # the number of the first change


class Log(NamedTuple):
    """One target's part of the records, by position in the series."""

    added_in: np.ndarray  # changes' numbers
    result_in: np.ndarray
    predicted: np.ndarray
    margins: np.ndarray
    is_confirmed: np.ndarray
    positions: Callable[[np.ndarray], np.ndarray]  # of those keys that are held


class Landmarks(NamedTuple):
    """What the user has pointed out in the rows and columns."""

    clocks: tuple[int, ...] = ()  # the time column, or else any columns of dates that are inputs
    group: int | None = None  # a column of categories
    changes: tuple[int, ...] = ()  # the first position after each change in the process, in order
    retuned: int = 0  # how many of the rows were there when new settings were last asked for


class Step(NamedTuple):
    number: int  # of the change
    start: int  # the first position that has changed
    layout: Layout
    reviewed: int
    options: Options
    landmarks: Landmarks = Landmarks()
    void_since: int | None = None  # something that was known from this change on has been corrected or removed
    has_new_options: bool = False
    must_erase: bool = False  # nothing of the removed rows may stay

    def rows_when_retuned(self, known: np.ndarray) -> int:
        """Of the `known` rows, but for those whose results were not due then: each would change the settings."""
        return int(known.searchsorted(self.landmarks.retuned - self.options.delay))
