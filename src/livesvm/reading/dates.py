"""From dates and times as people write them to seconds since 1970."""

import re
import warnings
from collections.abc import Sequence
from datetime import UTC, timedelta, timezone
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from pandas.tseries.api import guess_datetime_format

from livesvm.reading.cells import place, text
from livesvm.reading.schema import Column

_DATE_LIKE = r"\d{1,4}[-/.年]\d{1,2}[-/.月]\d{1,4}|\d{1,2}[- ][A-Za-z]{3,9}[- ,]+\d{2}|[A-Za-z]{3,9} \d{1,2},? \d{4}"
_ZONE_SAMPLE = 20
_ZONE = r":\d\d[\d.]*\s*(?:Z|UTC|GMT|([-+])(\d\d):?(\d\d)?)$"


def utc_offset(column: pd.Series) -> int:
    """In seconds, of the first cell that names a zone."""
    cells = text(column.dropna()[:_ZONE_SAMPLE])
    found = next(filter(None, (re.search(_ZONE, cell) for cell in cells)), None)
    if found is None or found[1] is None:
        return 0
    return int(f"{found[1]}1") * (3600 * int(found[2]) + 60 * int(found[3] or 0))


def in_utc(seconds: np.ndarray, column: pd.Series, offset: int) -> np.ndarray:
    """`seconds` took the cells that name no zone for UTC, when they are `offset` ahead of it."""
    if offset == 0:
        return seconds
    return np.where(text(column).str.count(_ZONE).to_numpy(bool), seconds, seconds - offset)


def holds_dates(column: pd.Series, na: Sequence[str] = ()) -> bool:
    if types.is_datetime64_any_dtype(column) or types.is_numeric_dtype(column):
        return types.is_datetime64_any_dtype(column)
    cells = text(column, na)
    cells = cells[cells != ""][:: 1 + len(cells) // 200]
    if len(cells) == 0 or cells.str.match(_DATE_LIKE).mean() < 0.8:
        return False
    return max(_parsed(cells, day_first).notna().mean() for day_first in (True, False)) >= 0.8


def seconds_of(column: pd.Series, day_first: bool | None, na: Sequence[str] = ()) -> tuple[np.ndarray, bool | None]:
    """Seconds since 1970, with NaN for missing cells, and whether the day comes first. Cells decide only a None."""
    if types.is_datetime64_any_dtype(column):
        return _seconds(column), day_first
    cells = text(column, na)
    orders = (True, False) if day_first is None else (day_first,)
    readings = {order: _seconds(_parsed(cells, order)) for order in orders}
    failures = {order: np.isnan(seconds) & (cells != "").to_numpy(bool) for order, seconds in readings.items()}
    if day_first is None and failures[True].sum() != failures[False].sum():
        day_first = bool(failures[True].sum() < failures[False].sum())
    elif day_first is None and (differs := (readings[True] != readings[False]) & ~np.isnan(readings[True])).any():
        where = place(column, first := int(differs.argmax()))
        raise ValueError(f"{where}: {cells.iloc[first]!r} could be read two ways. Give --day-first or --month-first.")
    if (failed := failures[bool(day_first)]).any():
        first = int(failed.argmax())
        order = "" if day_first is None else f" with the {'day' if day_first else 'month'} first"
        raise ValueError(f"{place(column, first)}: {cells.iloc[first]!r} is not a date{order}.")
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


def as_times(seconds: np.ndarray, utc_offset: int = 0) -> pd.DatetimeIndex:
    """In the zone of the column that they came from."""
    times = pd.to_datetime((seconds * 1e6).round(), unit="us")
    return times.tz_localize(UTC).tz_convert(timezone(timedelta(seconds=utc_offset))) if utc_offset else times


def spelled_times(cells: np.ndarray, column: Column) -> list[Any]:
    """Dates as text and numbers as they are, with None for a blank."""
    times = map(str, as_times(cells, column.utc_offset)) if column.kind == "date" else cells.tolist()
    return [None if is_blank else each for each, is_blank in zip(times, np.isnan(cells), strict=True)]
