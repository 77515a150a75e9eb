"""How many of the first rows a measurement covers.

A scale or a setting that followed every row would change the whole model at every update. So each is measured on
the rows up to a checkpoint, which depends on the records alone, and not on how they came.
"""

import numpy as np

from livesvm._undo import Undo

_ALL_UP_TO = 32  # rows
_REVIEW_BITS = 5  # a review for each 3 to 6% of growth
_REVIEW_LAG = 1  # steps, so that late results seldom fall among the rows reviewed
_RANGE_LAG = 3  # steps, so that a new range is a surprise until regular reviews have seen enough of it
_SURPRISE_BITS = 3
_SURPRISE = 0.1  # of a column's range, beyond its ends


def rounded_down(count: int, bits: int) -> int:
    """To its leading `bits` binary digits."""
    spare = max(count.bit_length() - bits, 0)
    return count >> spare << spare


def _steps_back(count: int, steps: int) -> int:
    step = 1 << max(count.bit_length() - _REVIEW_BITS, 0)
    return max(min(count, _ALL_UP_TO), rounded_down(count, _REVIEW_BITS) - steps * step)


def regular_checkpoint(count: int) -> int:
    return _steps_back(count, _REVIEW_LAG)


class Checkpoint:
    """The regular one, moved on past later rows that leave a column's range: the first eight, then ever fewer."""

    def __init__(self) -> None:
        self._ranged = -1  # how many rows the ranges are of
        self._low = self._high = np.empty(0)
        self._surprises = np.empty(0, np.int64)

    def follow(self, cells: np.ndarray, numbers: list[int], start: int, undo: Undo) -> int:
        """The rows from `start` on have changed. Outside the columns `numbers`, only a first cell is a surprise."""
        undo.attributes(self)
        regular = regular_checkpoint(len(cells))
        ranged = _steps_back(len(cells), _RANGE_LAG)
        if ranged != self._ranged or start < ranged or start == 0:
            self._ranged = start = ranged
            self._measure(cells[:ranged], numbers)
        tail = cells[start:]
        found = start + np.flatnonzero(((tail < self._low) | (tail > self._high)).any(axis=1))
        earlier = self._surprises[(self._surprises >= ranged) & (self._surprises < start)]
        self._surprises = np.append(earlier, found)
        if len(self._surprises) == 0:
            return regular
        return max(regular, int(self._surprises[rounded_down(len(self._surprises), _SURPRISE_BITS) - 1]) + 1)

    def _measure(self, cells: np.ndarray, numbers: list[int]) -> None:
        low = np.fmin.reduce(cells, axis=0, initial=np.inf)
        high = np.fmax.reduce(cells, axis=0, initial=-np.inf)
        room = np.full(len(low), np.inf)
        room[numbers] = _SURPRISE * (high - low)[numbers]
        room[high < low] = 0.0
        self._low = low - room
        self._high = high + room
