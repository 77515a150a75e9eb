"""One column's categories, spelled as they were given."""

from collections.abc import Iterable

import numpy as np

from livesvm._undo import Undo
from livesvm.reading.cells import folded


class Spellings:
    """A cell holds a spelling's number. Spellings that fold to the same text share a category's number.

    The numbers mean nothing outside this process, and are never saved.
    """

    def __init__(self) -> None:
        self._texts: list[str | None] = []  # None once forgotten
        self._number_of: dict[str, int] = {}
        # Folding is slow, and columns of free text never need it, so these lag behind until they are asked for.
        self._categories = np.empty(0)
        self._category_of: dict[str, int] = {}
        self._names: list[str | None] = []

    def numbers(self, texts: Iterable[str | None]) -> np.ndarray:
        """New spellings are taken in. An empty one is NaN."""
        known = self._number_of
        numbers = []
        for text in texts:
            if text and text not in known:
                known[text] = len(self._texts)
                self._texts.append(text)
            numbers.append(known[text] if text else np.nan)
        return np.array(numbers, np.float64)

    def texts(self, numbers: np.ndarray) -> list[str | None]:
        return [None if number < 0 else self._texts[number] for number in _positions(numbers).tolist()]

    def categories(self, numbers: np.ndarray) -> np.ndarray:
        self._fold()
        return pointed_to(self._categories, numbers)

    def known_categories(self, texts: Iterable[str | None]) -> np.ndarray:
        """Nothing is taken in: an unknown text is −1, and an empty one NaN."""
        self._fold()
        return np.array([self._category_of.get(folded(text), -1) if text else np.nan for text in texts], np.float64)

    def names(self, categories: np.ndarray) -> list[str | None]:
        """Each category under its first spelling."""
        self._fold()
        return [None if number < 0 else self._names[number] for number in _positions(categories).tolist()]

    def keep_only(self, numbers: np.ndarray, categories: np.ndarray, undo: Undo) -> None:
        """Erase every spelling but these, and those of these categories. No number changes."""
        self._fold()
        undo.attributes(self)
        is_kept = np.isin(np.arange(len(self._texts)), numbers) | np.isin(self._categories, categories)
        self._texts = [text if kept else None for text, kept in zip(self._texts, is_kept.tolist(), strict=True)]
        self._number_of = {text: number for number, text in enumerate(self._texts) if text}
        self._names = [None] * len(self._names)
        for number in is_kept.nonzero()[0][::-1].tolist():
            if self._texts[number]:
                self._names[int(self._categories[number])] = self._texts[number]
        self._category_of = {text: number for text, number in self._category_of.items() if self._names[number]}

    def _fold(self) -> None:
        added = []
        for text in self._texts[len(self._categories) :]:
            category = self._category_of.setdefault(folded(text or ""), len(self._names))
            if category == len(self._names):
                self._names.append(text)
            added.append(category)
        if added:
            self._categories = np.append(self._categories, added)


def pointed_to(table: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """table[cell] for each cell, and NaN for a missing one."""
    if len(table) == 0:
        return np.full(len(cells), np.nan)
    return table[_positions(cells)] + 0 * cells  # NaN stays NaN


def _positions(cells: np.ndarray) -> np.ndarray:
    return np.fmax(cells, -1).astype(np.int64)
