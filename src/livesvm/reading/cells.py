"""From cells as people write them to numbers, dates and text."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

_NUMERIC_OBJECTS = ("floating", "integer", "mixed-integer-float")
_NO_NUMBER = ["", "na", "n/a", "nan", "null", "none", "#n/a", "-", "--", "?", "\N{EM DASH}", "\N{EN DASH}"]
_GROUP_GAP = "(\\d)[ '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}](\\d\\d\\d)"
_DATE_LIKE = r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2}|[A-Za-z]{3,9} \d{1,2},? \d{4}"


def _written_with(mark: str) -> str:
    group, mark = re.escape(",."[mark == ","]), re.escape(mark)
    return rf"[-+]?(?:(?:[1-9]\d{{0,2}}(?:{group}\d{{3}})+|\d+)(?:{mark}\d*)?|{mark}\d+)(?:[eE][-+]?\d+)?"


_NUMBER = {mark: _written_with(mark) for mark in ".,"}


class TableWarning(UserWarning):
    """Something in the data was not taken at face value."""


def place(column: pd.Series, position: int) -> str:
    """Where a cell is, for messages. Tables read from files are indexed by line."""
    return f"{column.index.name or 'row'} {column.index[position]}, column {column.name!r}"


def text(column: pd.Series, na: Sequence[str] = ()) -> pd.Series:
    """Stripped text, with "" for missing cells. Whole numbers are spelled without a point."""
    if not isinstance(column.dtype, pd.StringDtype):
        column = column.astype(object).map(spelled, na_action="ignore").astype("string")
    column = column.fillna("").str.strip()
    return column.mask(column.isin(list(na)), "") if na else column


def spelled(value: object) -> str:
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def _number_text(column: pd.Series, na: Sequence[str]) -> pd.Series:
    cells = (
        text(column, na)
        .str.normalize("NFKC")
        .str.replace("\N{MINUS SIGN}", "-")
        .str.replace(_GROUP_GAP, r"\1\2", regex=True)
    )
    cells = cells.str.replace(_GROUP_GAP, r"\1\2", regex=True)  # matches cannot overlap, so every other gap is left
    return cells.mask(cells.str.lower().isin(_NO_NUMBER), "")


def decimal_mark(cells: pd.Series) -> str | None:
    """The mark, if some cells can be read only with it."""
    point, comma = (cells.str.fullmatch(_NUMBER[mark]).to_numpy(bool) for mark in ".,")
    only_point, only_comma = np.count_nonzero(point & ~comma), np.count_nonzero(comma & ~point)
    return None if only_point == only_comma == 0 else "." if only_point >= only_comma else ","


def share_of_numbers(column: pd.Series, na: Sequence[str] = ()) -> float:
    """Among the cells that are not missing; NaN if all are."""
    if types.is_numeric_dtype(column):
        return 1.0 if column.notna().any() else np.nan
    cells = _number_text(column, na)
    cells = cells[cells != ""]
    return float(cells.str.fullmatch("|".join(_NUMBER.values())).mean()) if len(cells) else np.nan


def numbers(column: pd.Series, decimal: str | None, na: Sequence[str] = ()) -> np.ndarray:
    """Floats, with NaN for missing cells. `decimal` settles cells such as 1,234 if the column itself does not."""
    if types.is_numeric_dtype(column) or types.infer_dtype(column) in _NUMERIC_OBJECTS:
        values = column.to_numpy(np.float64, na_value=np.nan)
    else:
        values = _plain_numbers(column) if decimal != "," else None
        values = _written_numbers(column, decimal, na) if values is None else values
    if (huge := np.abs(values) > 1e100).any():
        raise ValueError(f"{place(column, int(huge.argmax()))}: {values[huge][0]} is not a usable number.")
    codes = [float(code.replace(",", ".")) for code in na if re.fullmatch(r"[-+]?\d+([.,]\d+)?", code)]
    return np.where(np.isin(values, codes), np.nan, values) if codes else values


def _plain_numbers(column: pd.Series) -> np.ndarray | None:
    """The quick way, for a column that needs no cleaning."""
    if not isinstance(column.dtype, pd.StringDtype):
        return None
    try:
        return column.mask(column == "").astype("float64[pyarrow]").to_numpy(np.float64, na_value=np.nan)
    except ValueError:
        return None


def _written_numbers(column: pd.Series, decimal: str | None, na: Sequence[str]) -> np.ndarray:
    cells = _number_text(column, na)
    mark = decimal_mark(cells) or decimal
    if mark is None and (unclear := cells.str.fullmatch(r"[-+]?\d+,\d{3}").to_numpy(bool)).any():
        where = place(column, first := int(unclear.argmax()))
        raise ValueError(
            f"{where}: the comma in {cells.iloc[first]!r} could mark decimals or thousands. Give --decimal."
        )
    mark = mark or "."
    if (stray := ((cells != "") & ~cells.str.fullmatch(_NUMBER[mark])).to_numpy(bool)).any():
        where, word = place(column, first := int(stray.argmax())), str(column.iloc[first]).strip()
        raise ValueError(f"{where}: {word!r} is not a number. Correct it, or give it to --na if it means missing.")
    cells = cells.str.replace(",."[mark == ","], "", regex=False).str.replace(",", ".", regex=False)
    return cells.mask(cells == "").astype("Float64").to_numpy(np.float64, na_value=np.nan)


def holds_dates(column: pd.Series, na: Sequence[str] = ()) -> bool:
    if types.is_datetime64_any_dtype(column) or types.is_numeric_dtype(column):
        return types.is_datetime64_any_dtype(column)
    cells = text(column, na)
    cells = cells[cells != ""][:: 1 + len(cells) // 200]
    if len(cells) == 0 or cells.str.match(_DATE_LIKE).mean() < 0.8:
        return False
    return max(_parsed(cells, day_first).notna().mean() for day_first in (True, False)) >= 0.8


def dates(column: pd.Series, day_first: bool | None, na: Sequence[str] = ()) -> tuple[np.ndarray, bool | None]:
    """Seconds since 1970, with NaN for missing cells, and whether the day comes first if the cells show that."""
    if types.is_datetime64_any_dtype(column):
        return _seconds(column), day_first
    cells = text(column, na)
    readings = {order: _seconds(_parsed(cells, order)) for order in (True, False)}
    failures = {order: np.isnan(seconds) & (cells != "").to_numpy(bool) for order, seconds in readings.items()}
    if failures[True].sum() != failures[False].sum():
        day_first = bool(failures[True].sum() < failures[False].sum())
    elif day_first is None and (differs := (readings[True] != readings[False]) & ~np.isnan(readings[True])).any():
        where = place(column, first := int(differs.argmax()))
        raise ValueError(f"{where}: {cells.iloc[first]!r} could be read two ways. Give --day-first or --month-first.")
    if (failed := failures[bool(day_first)]).any():
        raise ValueError(f"{place(column, int(failed.argmax()))}: {cells.iloc[failed.argmax()]!r} is not a date.")
    return readings[bool(day_first)], day_first


def _parsed(cells: pd.Series, day_first: bool) -> pd.Series:
    """Each spelling in turn. A date that starts with its year has its month next."""
    cells = cells.str.replace("[年月]", "-", regex=True).str.replace("日", "")
    result, left = pd.Series(pd.NaT, range(len(cells)), "datetime64[us, UTC]"), cells.reset_index(drop=True)
    left = left[left != ""]
    for _ in range(8):
        if len(left) == 0:
            break
        found = pd.to_datetime(left, format=_format_of(left.iloc[0], day_first), errors="coerce", utc=True).dropna()
        result[found.index] = found
        left = left.drop(found.index.union(left.index[:1]))
    return result


def _format_of(cell: str, day_first: bool) -> str:
    if not (start := re.match(r"\d{1,2}([-/.])\d{1,2}\1(\d{4}|\d\d)", cell)):
        with warnings.catch_warnings(action="ignore"):
            return guess_datetime_format(cell) or "%d-%b-%y"
    clock = (guess_datetime_format("2001-02-03" + cell[start.end() :]) or "").removeprefix("%Y-%m-%d")
    return start[1].join([*["%d", "%m"][:: 1 if day_first else -1], "%Y" if len(start[2]) == 4 else "%y"]) + clock


def _seconds(column: pd.Series) -> np.ndarray:
    since = pd.to_datetime(column, utc=True) - pd.Timestamp("1970-01-01", tz="UTC").as_unit("s")
    return since.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)
