"""Finds a table's names among the rows above its data: titles, a logger's details, groups and units."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from livesvm.notes import Note, listed
from livesvm.reading import cells, dates, words
from livesvm.reading.body import shape_of
from livesvm.reading.names import folded_names

_COLUMNS = 300  # that are looked at
_MOST_DATA_ABOVE = 2  # rows that look like data, such as a logger's ranges, above the header
_MOST_BAND = 8  # rows
_FEWEST_WAVELENGTHS = 5


class Header(NamedTuple):
    skip: int  # rows before the data
    names: list[str]  # with "" for a column that has none
    first: int  # the first row that has names, or `skip`


def find_header(rows: list[list[str]], wanted: Collection[str], header_row: int | None) -> Header:
    """`rows` are the file's first. `wanted` are names that it may have, and `header_row` counts from 1."""
    sample = _Sample(rows)
    if header_row is not None:
        if header_row > len(rows):
            raise ValueError(f"The header cannot be on row {header_row}: it must be among the first {len(rows)}.")
        names = sample.rows[header_row - 1] if header_row else [""] * sample.width
        return Header(
            sample.band_end(header_row - 1, only_units=True) if header_row else 0, names, max(header_row - 1, 0)
        )
    named = sample.row_that_has(wanted)
    at = sample.last_header_row() if named is None else named
    if at is None:
        first = sample.first_full_row()
        return (
            Header(first + 1, sample.rows[first], first)
            if sample.has_names(first)
            else Header(first, [""] * sample.width, first)
        )
    band = range(sample.band_start(at), sample.band_end(at))
    at = sample.names_row(band, wanted)
    return Header(band.stop, _joined([sample.rows[each] for each in band], at - band.start), band.start)


def distinct_names(names: list[str], used: Sequence[int], wanted: Collection[str]) -> tuple[list[str], list[Note]]:
    """For the columns `used`. One with no name gets its number, and a repeated name a number after it."""
    given = [names[at] if at < len(names) else "" for at in used]
    taken = set(given)
    counts: Counter[str] = Counter()
    found = []
    for at, name in zip(used, given, strict=True):
        counts[name] += 1
        new = name if name and counts[name] == 1 else f"{name}_{counts[name]}" if name else str(at + 1)
        while new != name and new in taken:
            new += "_"
        if name and new != name and name.casefold() in wanted and new.casefold() not in wanted:
            raise ValueError(f"Two columns are named {name!r}, so it is not clear which is meant.")
        taken.add(new)
        found.append(new)
    renamed = [new for name, new in zip(given, found, strict=True) if new != name and any(given)]
    finding = f"Columns with no name or a repeated one are called {listed([*map(repr, renamed)])}."
    return found, [Note("renamed_column", finding, renamed[0])] if renamed else []


class _Sample:
    def __init__(self, rows: list[list[str]]) -> None:
        self.width = max(map(len, rows))
        self.rows = [[cell.strip() for cell in row] + [""] * (self.width - len(row)) for row in rows]
        some = np.unique(np.linspace(0, self.width - 1, _COLUMNS).round().astype(np.int64))
        self._cells = np.array([[row[at] for at in some] for row in self.rows], object)
        places, distinct = pd.factorize(self._cells.ravel())
        texts = pd.Series(distinct, dtype="string")
        is_amount = cells.are_amounts(texts)
        is_date = np.zeros(len(texts), bool)
        is_date[~is_amount] = dates.are_dates(texts[~is_amount])
        is_word = ~(is_amount | is_date | words.is_no_reading(texts))
        is_value, self._is_date, is_word = (
            each[places].reshape(self._cells.shape) for each in (is_amount | is_date, is_date, is_word)
        )
        lower = slice(len(rows) // 2, None)
        self._is_numeric = is_value[lower].sum(axis=0) >= np.maximum(is_word[lower].sum(axis=0), 1)
        self._filled = np.array([sum(map(bool, row)) for row in self.rows])
        self._values = is_value[:, self._is_numeric].sum(axis=1)
        self._words = is_word[:, self._is_numeric].sum(axis=1)

    def row_that_has(self, wanted: Collection[str]) -> int | None:
        """The most of those names, and of such rows the fullest. A cell of data may be such a name too."""
        found = [len(folded_names(row) & set(wanted)) for row in self.rows] if wanted else [0]
        rows = [at for at, count in enumerate(found) if count and self._may_be_header(at) and self._words[at]]
        rows = [at for at in rows if 2 * self._filled[at] >= self._filled[len(self.rows) // 2 :].max()]
        return max(rows, key=lambda at: (found[at], self._filled[at]), default=None)

    def last_header_row(self) -> int | None:
        """It has words where the rows below have numbers."""
        is_wordy = (2 * self._words >= self._is_numeric.sum()) & (self._words > self._values)
        rows = [
            at
            for at in is_wordy.nonzero()[0].tolist()
            if self._may_be_header(at) and self.rows[at] not in self.rows[:at]
        ]
        if rows and self._values[rows[0] + 1 : rows[-1]].any() and self._filled[rows[0]] == self._filled.max():
            return rows[0]  # the later one is among the data
        return rows[-1] if rows else None

    def first_full_row(self) -> int:
        most = self._filled.max()
        return int((self._filled >= most - (most > 3)).argmax())

    def has_names(self, at: int) -> bool:
        """Numbers that rise evenly, such as wavelengths, are names too."""
        if self._words[at] or not (
            self._is_numeric.any() or cells.are_amounts(pd.Series(self.rows[at], dtype="string")).all()
        ):
            return True
        row, below = (
            pd.to_numeric(pd.Series(self.rows[min(each, len(self.rows) - 1)]), errors="coerce").dropna().to_numpy()
            for each in (at, at + 1)
        )
        steps, steps_below = np.diff(row), np.diff(below)
        is_even = (
            len(row) >= _FEWEST_WAVELENGTHS and np.mean(np.abs(steps / (np.median(steps) or np.inf) - 1) < 0.1) > 0.7
        )
        return bool(is_even and not (len(steps_below) and np.isclose(np.median(steps_below), np.median(steps))))

    def band_start(self, at: int) -> int:
        """A title has one cell, and a logger's details have values."""
        start = at
        while start > max(at - _MOST_BAND, 0) and not self._values[start - 1] and self._is_band(start - 1, start):
            start -= 1
        return start

    def band_end(self, at: int, only_units: bool = False) -> int:
        """After the rows under the names that have only words where the data has numbers."""
        stop = at + 1
        while stop < min(at + _MOST_BAND, len(self.rows) - 1) and self._words[stop] and not self._is_like_data(stop):
            if not self._is_units(stop) and (only_units or self._values[stop]):
                break
            stop += 1
        return stop

    def names_row(self, band: range, wanted: Collection[str]) -> int:
        """Groups above the names leave blanks, and units or kinds below them repeat."""
        is_measured = ~self._is_date[len(self.rows) // 2 :].any(axis=0)

        def rank(at: int) -> tuple[int, bool, int, int]:
            names = [cell for cell in self._cells[at, is_measured] if cell]
            return len(folded_names(names) & set(wanted)), not self._is_units(at), len(set(names)), len(names)

        return max(band, key=rank)

    def _is_band(self, at: int, below: int) -> bool:
        has_repeats = len(set(filter(None, self.rows[below]))) < self._filled[below]
        return bool(self._filled[at] > 1 or (self._filled[at] == 1 and has_repeats and not self.rows[at][0]))

    def _is_like_data(self, at: int) -> bool:
        """It has a time, or an id like those of most rows below."""
        texts = self._cells[at:, ~self._is_numeric][: _MOST_BAND * 3]
        is_alike = (
            2 * [*map(shape_of, below)].count(shape_of(cell)) > len(below) for cell, *below in texts.T.tolist() if cell
        )
        return bool((self._is_date[at] & self._is_date[-1]).any()) or any(is_alike)

    def _is_units(self, at: int) -> bool:
        given = [cell for cell in self._cells[at, self._is_numeric] if cell]
        return 2 * sum(map(words.is_unit, given)) > len(given) - given.count("1")

    def _may_be_header(self, at: int) -> bool:
        is_data = 2 * self._values[:at] > self._is_numeric.sum()
        is_full = self._filled[:at] >= np.median(self._filled[len(self.rows) // 2 :])
        return bool(
            (is_data & is_full).sum() <= _MOST_DATA_ABOVE
            and (at == self.first_full_row() or not self._is_like_data(at))
        )


def _joined(band: list[list[str]], at: int) -> list[str]:
    """The names in the band's row `at`. A blank one takes another row's, and a repeated one its group's in front."""
    others = [*band[:at][::-1], *band[at + 1 :]]
    names = [
        name or next((row[column] for row in others if row[column] and not words.is_unit(row[column])), "")
        for column, name in enumerate(band[at])
    ]
    for number, row in enumerate(others):
        counts = Counter(filter(None, names))
        is_above = number < at
        labels = pd.Series(row, dtype=object).replace("", None).ffill().fillna("").tolist() if is_above else row
        for column, (name, label) in enumerate(zip(list(names), labels, strict=True)):
            if counts[name] > 1 and label and label != name:
                names[column] = f"{label} {name}" if is_above else f"{name} {label}"
    return [re.sub(r"\s+", " ", name) for name in names]
