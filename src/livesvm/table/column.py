"""What one column is, and the conversion of its cells to numbers."""

import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from livesvm.reading import cells
from livesvm.reading.cells import TableWarning

FEWEST_FOR_A_CODE = 20  # values, before one of them can be taken to mean "missing"


@dataclass(frozen=True)
class Column:
    name: str
    kind: str  # "number", "date" or "category"
    categories: tuple[Any, ...] = ()  # a category's number is its position; None once it is forgotten
    day_first: bool | None = None
    missing_code: float | None = None

    def convert(
        self, table: pd.DataFrame, name: str, na: Sequence[str] | None, past: np.ndarray
    ) -> tuple[np.ndarray, "Column"]:
        """The column's numbers, and what is now known about it. `past` values help to spot a missing-value code."""
        column, codes = table[name], na or ()
        if self.kind == "date":
            values, day_first = cells.dates(column, self.day_first, codes)
            return values, replace(self, day_first=day_first)
        if self.kind == "category":
            return self._numbered(column, table.attrs.get("decimal"), codes)
        values, code = cells.numbers(column, table.attrs.get("decimal"), codes), self.missing_code
        recent = np.append(past[-2000:], values)
        if code is None and na is None and (code := _missing_code(recent)) is not None:
            finding = f"{code:g} stands {np.count_nonzero(recent == code)} times in {name!r}, far from the rest"
            advice = f"Give --na {code:g} to confirm that, or --na '' if it is a real value"
            warnings.warn(f"{finding}, and is taken as missing. {advice}.", TableWarning, 2)
        if code is None:
            return values, self
        return np.where(values == code, np.nan, values), replace(self, missing_code=code)

    def plain_number(self, cell: Any) -> float | None:
        """The number for a cell that needs no cleaning, or else None."""
        if self.kind == "number" and type(cell) in (int, float):
            return cell if abs(cell) < 1e100 and cell != self.missing_code else None
        return self.categories.index(cell) if type(cell) is str and cell in self.categories else None

    def without_orphans(self, gone: np.ndarray, left: np.ndarray) -> "Column":
        """Blank the names of categories that only the forgotten rows had."""
        if not self.categories:
            return self
        orphans = np.setdiff1d(gone, left)
        names = (None if number in orphans else name for number, name in enumerate(self.categories))
        return replace(self, categories=tuple(names))

    def _numbered(self, column: pd.Series, decimal: str | None, na: Sequence[str]) -> tuple[np.ndarray, "Column"]:
        """Text that differs only in case, width or a final stop is one category, under its first spelling."""
        if (kinds := {type(each) for each in self.categories if each is not None}) and kinds <= {int, float}:
            column = pd.Series(cells.numbers(column, decimal, na))
        elif not types.is_numeric_dtype(column):
            column = cells.text(column, na)
        positions, found = pd.factorize(column)
        categories = list(self.categories)
        known = {_folded(each): number for number, each in enumerate(categories) if each is not None} | {"": np.nan}
        for each in found.tolist():
            if known.setdefault(_folded(each), len(categories)) == len(categories):
                categories.append(int(each) if isinstance(each, float) and each.is_integer() else each)
        numbers = np.array([known[_folded(each)] for each in found.tolist()] + [np.nan])
        return numbers[positions], replace(self, categories=tuple(categories))


def _folded(value: Any) -> str:
    spelled = " ".join(unicodedata.normalize("NFKC", cells.spelled(value)).casefold().split())
    return spelled.removesuffix(".") or spelled


def _missing_code(values: np.ndarray) -> float | None:
    """A frequent lowest or highest value such as −200 or 9999, well apart from the others."""
    if len(values) < FEWEST_FOR_A_CODE or np.isnan(values).all():
        return None
    for code in (np.nanmin(values), np.nanmax(values)):
        if code != int(code) or not (code <= -9 or re.fullmatch("9{3,}", f"{code:.0f}")):
            continue
        others = values[np.abs(values - code) > 0]
        if np.count_nonzero(values == code) >= max(3, 0.005 * len(values)) and len(np.unique(others)) > 2:
            gap, (low, high) = np.abs(others - code).min(), np.quantile(others, [0.25, 0.75])
            if gap > max(abs(code) / 2, (high - low) / 4, 5 * np.median(np.diff(np.unique(others)))):
                return float(code)
    return None
