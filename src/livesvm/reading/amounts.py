"""A column's cells without their status words, limits' signs and units, and notes on what was taken off."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from livesvm.notes import Note, counted, listed
from livesvm.reading import words


class Amounts:
    def __init__(self, cells: pd.Series, is_number: np.ndarray, unit: str | None, place: Callable[[int], str]) -> None:
        """`unit` is the one that the column has had."""
        self.cells = cells
        self.unit = unit
        self.is_below = np.zeros(len(cells), bool)
        self.notes: list[Note] = []
        self._name = str(cells.name)
        (odd,) = (~is_number & (cells != "").to_numpy(bool)).nonzero()
        if len(odd) == 0:
            return
        places, distinct = pd.factorize(cells.iloc[odd])
        signs, texts, units = np.array([*map(self._parts, distinct)], object).T
        self.cells = cells.copy()
        self.cells.iloc[odd] = texts[places]
        self.is_below[odd] = (signs == "<")[places]
        counts = np.bincount(places)
        self._say("status_word", "missing", distinct, counts, signs == "status")
        self._say("detection_limit", "0", distinct, counts, signs == "undetected")
        self._say("detection_limit", "half the limit", distinct, counts, signs == "<")
        self._say("detection_limit", "the limit", distinct, counts, signs == ">")
        for at in (units != "").nonzero()[0]:
            self.unit = self.unit or units[at]
            if not _is_same_unit(units[at], self.unit):
                where = place(int(odd[(places == at).argmax()]))
                raise ValueError(
                    f"{where}: {distinct[at]!r} is in {units[at]}, but the column is in {self.unit}. Use one unit."
                )
        if unit is None and self.unit is not None:
            how = "seconds" if self.unit == words.DURATION else f"numbers in {self.unit}"
            self.notes.append(
                Note(
                    "unit",
                    f"{self._name!r} is read as {how}, from cells such as {distinct[(units != '').argmax()]!r}.",
                    self._name,
                )
            )

    @staticmethod
    def _parts(word: str) -> tuple[str, str, str]:
        """What kind of cell it is, the text of its number, and its unit."""
        if words.is_undetected(word):
            return "undetected", "0", ""
        if words.is_status(word):
            return "status", "", ""
        sign, rest = words.without_limit(word)
        amount = words.without_unit(rest)
        return ("", word, "") if amount is None else (sign, *amount)

    def _say(self, kind: str, outcome: str, distinct: pd.Index, counts: np.ndarray, is_such: np.ndarray) -> None:
        if is_such.any():
            which = (
                f"{listed([*map(repr, distinct[is_such])])} {'is' if is_such.sum() == 1 else 'are'} taken as {outcome}"
            )
            self.notes.append(
                Note(kind, f"In {self._name!r}, {which}, in {counted(int(counts[is_such].sum()), 'row')}.", self._name)
            )


def _is_same_unit(one: str, other: str) -> bool:
    """Case is ignored, unless it is all that tells milli from mega."""
    return one.casefold() == other.casefold() and not (one[1:] == other[1:] and {one[0], other[0]} == {"m", "M"})
