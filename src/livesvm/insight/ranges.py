"""What each input usually is, in the rows that have results."""

from typing import NamedTuple

import numpy as np

from livesvm.features.layout import Layout

_SAMPLE = 20_000
_FEWEST = 20  # values, before any is called unusual
_ROWS_A_STRAY = 500  # one value in this many, and at least one, is left out at each end
_ROOM, _SHORT_ROOM = 0.3, 20.0  # of the range, beyond its ends; and the rows at which that is doubled
_BLANK_LEVEL = 0.99


class Ranges(NamedTuple):
    """By column. NaN for one that is no number, or has no values."""

    low: np.ndarray
    high: np.ndarray
    room: np.ndarray  # beyond the ends, before a value is unusual
    typical: np.ndarray  # the median, or the commonest category
    blank_shares: np.ndarray
    most_blanks: int  # that a row usually has
    readings: np.ndarray  # the inputs, less any dates

    @classmethod
    def of(cls, values: np.ndarray, layout: Layout) -> "Ranges":
        values = values[:: 1 + len(values) // _SAMPLE]
        low, high, room, typical = np.full((4, values.shape[1]), np.nan)
        for at in np.append(layout.numbers, layout.cycles[:, 0]):
            ranked = np.sort(values[:, at])
            if count := int(ranked.searchsorted(np.nan)):
                stray = 1 + count // _ROWS_A_STRAY if count >= _FEWEST else 0
                low[at], typical[at], high[at] = ranked[[stray, count // 2, count - 1 - stray]]
                span = high[at] - low[at] or abs(high[at]) or 1.0
                room[at] = span * _ROOM * (1 + _SHORT_ROOM / count) if count >= _FEWEST else np.inf
        room[layout.cycles[:, 0]] = np.inf  # every date is a new one
        for at in layout.categories:
            categories, counts = np.unique(values[~np.isnan(values[:, at]), at], return_counts=True)
            typical[at] = categories[counts.argmax()] if len(counts) else np.nan
        readings = np.sort(np.append(layout.numbers, layout.categories))
        is_blank = np.isnan(values)
        blanks = np.sort(is_blank[:, readings].sum(axis=1))
        most = int(blanks[int(_BLANK_LEVEL * len(blanks))]) if len(blanks) else 0
        blank_shares = is_blank.sum(axis=0) / max(len(values), 1)
        return cls(low, high, room, typical, blank_shares, min(most, max(len(readings) - 1, 0)), readings)

    def is_outside(self, values: np.ndarray) -> np.ndarray:
        return (values < self.low - self.room) | (values > self.high + self.room)

    def has_many_blanks(self, values: np.ndarray) -> np.ndarray:
        return np.isnan(values.take(self.readings, axis=1)).sum(axis=1) > self.most_blanks
